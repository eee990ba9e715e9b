"""How `core` refuses an input, and how it warns about a result."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher, get_close_matches
from heapq import nlargest
from typing import Any, get_args

Path = tuple[str | int, ...]

_LONGEST_COMPARED, _LETTERS_COMPARED = 64, 512


@dataclass(eq=False)
class InputError(ValueError):
    """The input cannot be used. `detail` names the cause and the cure; the rest is the place."""

    code: str
    detail: str
    field: Path = ()
    row: int | None = None  # counted from 1
    text: str | None = None  # the model text at fault
    character: int | None = None  # in `text`, counted from 1

    def __str__(self) -> str:
        return self.detail


class TooLargeError(InputError):
    """The input is past a stated limit."""


@dataclass(frozen=True)
class Notice:
    """A warning that travels with a result."""

    code: str
    message: str


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence offering the known name nearest to a misspelt one, or nothing."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    matcher = SequenceMatcher(b=name.casefold())

    def shared_letters(candidate: str) -> float:
        matcher.set_seq1(candidate)
        return matcher.quick_ratio()

    # A full comparison can take cubic time, and some refusals are made on the server's event loop.
    shortlist = nlargest(1 + _LETTERS_COMPARED // (1 + len(name)), by_folded, key=shared_letters)
    if len(name) > _LONGEST_COMPARED:
        nearest = [candidate for candidate in shortlist if shared_letters(candidate) > 0.9]
    else:
        nearest = get_close_matches(name.casefold(), shortlist, n=1, cutoff=0.5)
    return f" Did you mean '{by_folded[nearest[0]]}'?" if nearest else ""


def require_choice(given: str, choices: Any, field: Path) -> None:
    """`choices` is a `Literal`."""
    if given not in (known := get_args(choices)):
        detail = f"'{given}' is not a choice of '{field[-1]}'.{suggest(str(given), known)}"
        raise InputError("bad_option", f"{detail} Known: {', '.join(known)}.", field)


def check_level(level: float) -> None:
    if not 0 < level <= 1 - 1e-9:
        detail = f"`level` is {level:g}; it must be above 0 and at most 0.999999999, such as 0.95."
        raise InputError("invalid_level", detail, ("level",))


def listed(items: Sequence[Any], most: int = 5, word: Callable[[Any], str] = str) -> str:
    """As in "a, b and 3 more". Only the items that are shown are put into words."""
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(word, items[:most])) + rest
