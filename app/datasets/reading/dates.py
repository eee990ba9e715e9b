"""Dates as people write them, read as days since 1970-01-01."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.datasets.reading.strings import as_numpy, narrowed
from core.arrays import Array

MICROSECONDS_A_DAY = 86_400_000_000
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    spelling: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for spelling in (name, name[:3], name[:4], str(number), f"{number:02}")
}
_DAY, _MONTH, _NAME = r"(?P<d>\d\d?)", r"(?P<m>\d\d?)", r"(?P<m>[a-z]{3,9})\.?"
_YEAR, _BREAK = r"(?P<y>\d{4}|\d\d)", r"(?:[-/]|\. ?)"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_TIME = (
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))?"
    r" ?(?P<half>am|pm)? ?(?:z|utc|gmt)?(?:(?P<east>[-+]\d\d):?(?P<east_minute>\d\d)?)?)?"
)
_UNAMBIGUOUS = (
    rf"(?P<y>\d{{4}})[-/.年]{_MONTH}[-/.月]{_DAY}日?",
    rf"{_DAY}(?:st|nd|rd|th|\.)?[- /]?{_NAME}[- /,]*{_YEAR}",
    rf"{_NAME}[- ]{_DAY}(?:st|nd|rd|th)?(?:, ?|[- ]){_YEAR}",
)
ORDERS = {
    "dmy": f"{_DAY}{_BREAK}{_MONTH}{_BREAK}{_YEAR}",
    "mdy": f"{_MONTH}{_BREAK}{_DAY}{_BREAK}{_YEAR}",
    "ymd": rf"(?P<y>\d\d){_BREAK}{_MONTH}{_BREAK}{_DAY}",
}
# Loose, and quick to test. It leaves out versions such as 1.2.10.
DATE_LIKE = (
    r"(?i)(?:\pN+[-/年／－]\pN+[-/月／－]\pN+|\d{4}\.\d+\.\d+|\d+\. ?\d+\. ?\d{4}|\d\d\.\d\d\.\d\d"
    r"|.*(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec).*\d\d).*"
)


def parse_dates(cells: pa.Array, order: str) -> pa.Array:
    """Null where a cell is no date. A time is a fraction of a day, in UTC if it has a zone."""
    encoded = cells.dictionary_encode()
    distinct = pc.ascii_lower(narrowed(encoded.dictionary))
    days = np.full(len(distinct), np.nan)
    for pattern in (*_UNAMBIGUOUS, ORDERS[order]):
        if (unread := np.flatnonzero(np.isnan(days))).size:
            parts = pc.extract_regex(distinct.take(unread), f"^{_WEEKDAY}{pattern}{_TIME}$")
            if parts.null_count < len(parts):
                days[unread[as_numpy(parts.is_valid())]] = _days(parts.drop_null())
    return pa.array(days, from_pandas=True).take(encoded.indices)


def _days(parts: pa.StructArray) -> Array:
    def number(name: str) -> Array:
        digits = pc.utf8_lpad(parts.field(name), 1, "0")
        return as_numpy(digits.cast(pa.float64()))

    def reads(name: str, start: str) -> Array:
        return as_numpy(pc.starts_with(parts.field(name), start))

    spelling = pc.index_in(parts.field("m"), pa.array(list(_MONTH_NUMBERS)))
    month = np.array([*_MONTH_NUMBERS.values(), 0])[as_numpy(spelling.fill_null(-1))]
    year, day, hour = number("y"), number("d"), number("hour")
    short = as_numpy(pc.binary_length(parts.field("y"))) == 2
    year = year + short * np.where(year < 69, 2000, 1900)  # as POSIX has it
    months = ((year - 1970) * 12 + month - 1).astype(int)
    first, following = (
        (months + ahead).astype("datetime64[M]").astype("datetime64[D]").astype(int)
        for ahead in (0, 1)
    )
    valid = (month > 0) & (day >= 1) & (day <= following - first) & (hour <= 24)
    hour = np.where(
        reads("half", "p"), hour % 12 + 12, np.where(reads("half", "a"), hour % 12, hour)
    )
    east = 60 * number("east") + np.where(reads("east", "-"), -1, 1) * number("east_minute")
    minutes = ((first + day - 1) * 24 + hour) * 60 + number("minute") - east
    microseconds = minutes.astype(int) * 60_000_000 + np.rint(number("second") * 1e6).astype(int)
    return np.where(valid, microseconds / MICROSECONDS_A_DAY, np.nan)
