"""The data of a conjugate update, and its checks for each family."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from core.arrays import Array
from core.errors import InputError, TooLargeError, suggest

MAX_COUNT = 1e15  # floats hold every whole number up to 9e15
MAX_MAGNITUDE = 1e50

# One number stays a float, as NumPy would take longer over it than the whole update does.
Values = float | Array


def total(values: Values) -> float:
    return float(values if isinstance(values, float) else np.add.reduce(values))


@dataclass  # not frozen, which would slow the smallest requests
class Sample:
    """`observations`, or the sufficient statistics of one family. An empty sample is no data."""

    observations: Sequence[float | str] | None = None
    successes: float | None = None
    trials: float | Sequence[float] | None = None
    events: float | None = None
    exposure: float | Sequence[float] | None = None
    n: float | None = None
    mean: float | None = None
    sd: float | None = None
    sigma: float | None = None
    counts: Sequence[float] | Mapping[str, float] | None = None
    categories: Sequence[str | float] | None = None

    def require(self, usage: str, needed: str, optional: str = "") -> None:
        """Refuse a field that would be ignored, and the lack of one that is needed."""
        sent = [name for name, value in vars(self).items() if value is not None]
        allowed = f"{needed} {optional}".split()
        for name in sent:
            if name not in allowed:
                raise InputError("unused_field", f"`{name}` does not apply here. {usage}", (name,))
        for name in needed.split():
            # `sigma` and `categories` describe the model, not the data.
            if name not in sent and set(sent) - {"sigma", "categories"}:
                raise InputError("missing_field", f"`{name}` is missing. {usage}", (name,))

    def _values(self, name: str, default: float) -> Values:
        sent = getattr(self, name)
        if sent is None or isinstance(sent, float):
            return float(default if sent is None else sent)
        if (array := np.asarray(sent)).dtype.kind == "U":
            is_text = np.array([isinstance(value, str) for value in sent])
            raise _refusal(is_text, name, "is text, but this family takes numbers")
        return array.astype(float, copy=False) if array.ndim else float(array)

    def numbers(self, name: str, default: float = 0) -> Values:
        values = self._values(name, default)
        _refuse_past(MAX_MAGNITUDE, values, name)
        return values

    def amounts(self, name: str, default: float = 0) -> Values:
        values = self.numbers(name, default)
        refuse_where(values < 0, name, "cannot be negative")
        refuse_where(
            (values > 0) & (values < 1 / MAX_MAGNITUDE), name, "is too small; change its units"
        )
        return values

    def whole_numbers(self, name: str) -> Values:
        return _whole(self._values(name, 0), name)


def refuse_where(wrong: bool | np.ndarray, name: str, fault: str) -> None:
    if wrong is not False and np.count_nonzero(wrong):
        raise _refusal(np.asarray(wrong), name, fault)


def _refusal(
    wrong: np.ndarray, name: str, fault: str, kind: type[InputError] = InputError
) -> InputError:
    """Of the first wrong entry of a field, by its place."""
    code = "too_large" if kind is TooLargeError else "invalid_data"
    if wrong.ndim == 0:
        return kind(code, f"`{name}` {fault}.", (name,))
    index = int(wrong.argmax())
    return kind(code, f"Entry {index + 1} of `{name}` {fault}.", (name, index), row=index + 1)


def _refuse_past(limit: float, values: Values, name: str) -> None:
    if not _all(within := (values <= limit) & (values >= -limit)):
        raise _refusal(~np.asarray(within), name, f"is past the limit of {limit:g}", TooLargeError)


def _whole(values: Values, name: str) -> Values:
    # For an array, one test stands for the three below.
    if isinstance(values, float) or not _all(np.floor(np.fmin(abs(values), MAX_COUNT)) == values):
        _refuse_past(MAX_MAGNITUDE, values, name)
        refuse_where((values < 0) | (values % 1 != 0), name, "must be a whole number, 0 or more")
        _refuse_past(MAX_COUNT, values, name)
    return values


def _all(holds: Any) -> bool:
    """Five times as quick as NumPy's own on a few values."""
    return holds if isinstance(holds, bool) else bool(np.count_nonzero(holds) == holds.size)


def _paired(values: Values, sizes: Values, name: str) -> Values:
    """Trials or exposures, one for each value."""
    if isinstance(sizes, float):
        return sizes if isinstance(values, float) else np.full(values.shape, sizes)
    if sizes.shape != np.shape(values):
        detail = f"`{name}` must be one number, or a list with one entry for each observation."
        raise InputError("invalid_data", detail, (name,))
    return sizes


def read_trials(sample: Sample, family: str) -> tuple[Values, Values]:
    """Successes and failures."""
    usage = (
        f"The {family} family takes `successes` and `trials`, or `observations`"
        f"{' with the `trials` of each' if family == 'binomial' else ' of 0 and 1'}."
    )
    if sample.observations is None:
        name = "successes"
        sample.require(usage, "successes trials")
    else:
        name = "observations"
        sample.require(usage, name, "trials" if family == "binomial" else "")
    successes = sample.whole_numbers(name)
    if sample.observations is not None and sample.trials is None:  # only their tally matters
        refuse_where(successes > 1.0, name, f"must be 0 or 1. {usage[:-1]}")
        ones = float(np.count_nonzero(successes))
        return ones, len(sample.observations) - ones
    trials = _paired(successes, sample.whole_numbers("trials"), "trials")
    refuse_where(successes > trials, name, f"is more than its `trials`. {usage[:-1]}")
    return successes, trials - successes


def read_events(sample: Sample) -> tuple[Values, Values]:
    """Poisson counts and the exposure of each."""
    usage = "The poisson family takes `events` and `exposure`, or `observations` of counts."
    if sample.observations is None:
        name = "events"
        sample.require(usage, "events exposure")
    else:
        name = "observations"
        sample.require(usage, name, "exposure")
    events = sample.whole_numbers(name)
    exposure = _paired(events, sample.amounts("exposure", name == "observations"), "exposure")
    if sample.exposure is not None:
        refuse_where((events > 0) & (exposure == 0), name, "must be 0 where `exposure` is 0")
    return events, exposure


def read_waits(sample: Sample) -> tuple[float, float]:
    """The number of events and the total time waited."""
    usage = (
        "The exponential family takes `events` and `exposure` (the total time), "
        "or `observations` of waiting times."
    )
    if sample.observations is None:
        sample.require(usage, "events exposure")
        events, exposure = read_events(sample)
        return total(events), total(exposure)
    sample.require(usage, "observations")
    return len(sample.observations), total(sample.amounts("observations"))


def read_moments(sample: Sample, known_sigma: bool) -> tuple[float, float, float]:
    """The count, the mean, and the sum of squares about the mean (NaN if `sd` was left out)."""
    usage = "The normal family takes `n`, `mean` and `sd`, or `observations`; " + (
        "a normal prior also needs the known `sigma`."
        if known_sigma
        else "a normal_inverse_gamma prior takes no `sigma`."
    )
    sigma = "sigma" if known_sigma else ""
    if sample.observations is not None:
        sample.require(usage, "observations", sigma)
        values, size = sample.numbers("observations"), len(sample.observations)
        mean = total(values) / size if size else 0.0
        return size, mean, total((values - mean) ** 2)
    n = float(sample.whole_numbers("n"))
    needed = "n" + " mean" * (n > 0) + " sd" * (n > 1 and not known_sigma)
    sample.require(usage, needed, f"mean sd {sigma}")
    sd = math.nan if sample.sd is None else float(sample.amounts("sd"))
    return n, float(sample.numbers("mean")), (n - 1) * sd**2 if n > 1 else 0.0


def label(value: float | str) -> str:
    """The name of a category or state, the same for 2, 2.0 and "2"."""
    return value if isinstance(value, str) else str(value).lower().removesuffix(".0")


def read_categories(sample: Sample, prior: Sequence[float]) -> tuple[list[str], list[float]]:
    """The names of the categories and their counts, in the order of the prior's arguments."""
    name = "counts" if sample.observations is None else "observations"
    usage = "The categorical family takes `counts`, or `observations` of category names."
    sample.require(usage, name, "categories")
    if sample.observations is not None:
        tally: Mapping[str, float] = dict(sorted(Counter(map(label, sample.observations)).items()))
    elif isinstance(sample.counts, Mapping):
        tally = sample.counts
    else:
        tally = {}
    names = _category_names(sample, list(tally), prior)
    known = set(names)
    for category in tally:
        if category not in known:
            detail = f"'{category}' is not one of `categories`.{suggest(category, names)}"
            raise InputError("unknown_category", detail, (name,))
    if isinstance(sample.counts, Sequence | np.ndarray):
        if len(sample.counts) != len(prior):
            detail = (
                f"The prior has {len(prior)} categories, but `counts` has {len(sample.counts)}."
            )
            raise InputError("invalid_data", detail, (name,))
        return names, np.asarray(sample.whole_numbers(name)).tolist()
    try:
        _whole(np.array(list(tally.values()), dtype=float), name)
    except InputError as error:
        raise replace(error, field=(name, list(tally)[int(error.field[1])]), row=None) from None
    return names, [float(tally.get(category, 0)) for category in names]


def _category_names(sample: Sample, seen: list[str], prior: Sequence[float]) -> list[str]:
    if sample.categories is not None:
        names = [label(category) for category in sample.categories]
        if len(names) == len(set(names)) == len(prior):
            return names
    elif not seen:
        return [str(position + 1) for position in range(len(prior))]
    elif len(seen) == len(prior) and len(set(prior)) == 1:  # then no order can be the wrong one
        return seen
    raise InputError(
        "invalid_categories",
        f"`categories` must list {len(prior)} different names, one for each argument of the prior "
        "and in the same order.",
        ("categories",),
    )
