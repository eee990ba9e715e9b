"""What a sender may say about a file, and what the operator allows of one."""

from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict


class ReadOptions(BaseModel):
    """The query parameters of an upload."""

    model_config = ConfigDict(extra="forbid")


@dataclass(frozen=True)
class ReadLimits:
    rows: int = 20_000_000
    columns: int = 10_000
    cells: int = 200_000_000
    expanded_bytes: int = 4 * 2**30  # of a compressed file or a workbook, once unpacked
