"""What a sender may say about a file, and what the operator allows of one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from app.settings import Settings
from core.errors import TooLargeError

SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}
_DEFAULTS = Settings.model_construct(data_dir=Path())  # with no look for a home folder


class ReadOptions(BaseModel):
    """The query parameters of an upload. None is needed until a message names it."""

    model_config = ConfigDict(extra="forbid")

    separator: Literal["comma", "semicolon", "tab", "pipe", "space"] | None = Field(
        None, description="What stands between the cells of a text file."
    )
    decimal: Literal["point", "comma"] | None = Field(
        None, description="The decimal mark. The other one may separate thousands."
    )
    encoding: str | None = Field(
        None, max_length=40, description="Of a text file, such as `cp1252` or `shift_jis`."
    )
    sheet: str | None = Field(None, description="The name of a workbook's sheet.")
    header_row: int | None = Field(
        None, ge=0, le=2**31, description="The line that names the columns, or 0 if none does."
    )
    last_row: int | None = Field(None, ge=1, le=2**31, description="The last line of data.")
    skip_rows: list[int] = Field([], description="Lines to leave out, such as a row of units.")
    pad_rows: bool = Field(False, description="Read cells absent from a line's end as missing.")
    date_order: Literal["dmy", "mdy", "ymd"] | None = Field(
        None, description="The order of day, month and year in a date such as 01/02/2024."
    )
    missing: list[str] = Field([], description="Further spellings of a missing value.")
    text: list[str] = Field([], description="Columns to keep as text, as they are written.")
    numbers: list[str] = Field([], description="Columns to read as numbers, even 007.")


@dataclass(frozen=True)
class ReadLimits:
    rows: int = _DEFAULTS.max_rows
    columns: int = _DEFAULTS.max_columns
    cells: int = _DEFAULTS.max_cells
    expanded_bytes: int = _DEFAULTS.max_expanded_bytes  # of an archive or a workbook, unpacked

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(
            settings.max_rows, settings.max_columns, settings.max_cells, settings.max_expanded_bytes
        )

    def require_shape(self, rows: int, columns: int, spare_rows: int = 0) -> None:
        """`spare_rows` of the rows may yet turn out to be titles and notes."""
        rows -= spare_rows
        for what, count, limit in (
            ("rows", rows, self.rows),
            ("columns", columns, self.columns),
            ("cells", rows * columns, self.cells),
        ):
            if count > limit:
                detail = (
                    f"The file has more than {limit:,} {what}, the limit for a dataset."
                    f" Send a part of it, or raise CREDENCE_MAX_{what.upper()}."
                )
                raise TooLargeError("dataset_too_large", detail)

    def require_expanded(self, size: int) -> None:
        if size > self.expanded_bytes:
            detail = (
                f"Unpacked, the file takes more than {self.expanded_bytes:,} bytes, the limit."
                " Send a part of it, or raise CREDENCE_MAX_EXPANDED_BYTES."
            )
            raise TooLargeError("dataset_too_large", detail)
