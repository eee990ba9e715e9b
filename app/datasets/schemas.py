"""What the service says about an upload."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from app.schemas import ResponseSchema, Warning

ColumnType = Literal["number", "integer", "boolean", "text"]


class DatasetColumn(ResponseSchema):
    name: str
    type: ColumnType
    missing: int = Field(description="How many of its cells are null.")


class Source(ResponseSchema):
    """What it takes to upload the same table again."""

    name: str | None = Field(description="Of the file, if the upload gave one.")
    sha256: str = Field(description="Of the file.")
    options: dict[str, Any] = Field(description="Those with which it was read, defaults apart.")


class Dataset(ResponseSchema):
    id: str = Field(description="Send it as `dataset`, in place of `data`.")
    created_at: datetime
    rows: int
    columns: list[DatasetColumn]
    read_as: dict[str, str] = Field(description="The format, encoding and so on that were used.")
    warnings: list[Warning]
    source: Source | None = Field(default=None, description="Null if it was not recorded.")


class DatasetList(ResponseSchema):
    datasets: list[Dataset] = Field(description="Newest first.")
