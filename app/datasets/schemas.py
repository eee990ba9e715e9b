"""What the service says about an upload."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from app.schemas import ResponseSchema, Warning

ColumnType = Literal["number", "integer", "boolean", "text"]


class DatasetColumn(ResponseSchema):
    name: str
    type: ColumnType
    missing: int = Field(description="How many of its cells are null.")


class Dataset(ResponseSchema):
    id: str = Field(description="Send it as `dataset`, in place of `data`.")
    created_at: datetime
    rows: int
    columns: list[DatasetColumn]
    read_as: dict[str, str] = Field(description="The format, encoding and so on that were used.")
    warnings: list[Warning]


class DatasetList(ResponseSchema):
    datasets: list[Dataset] = Field(description="Newest first.")
