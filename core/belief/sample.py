"""The data of a conjugate update, and its checks for each family."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from core.arrays import Array
from core.errors import InputError, TooLargeError, suggest

MAX_COUNT = 1e15  # floats hold every whole number up to 9e15
MAX_MAGNITUDE = 1e50


@dataclass(frozen=True)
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
        sent = [field.name for field in fields(self) if getattr(self, field.name) is not None]
        for name in sent:
            if name not in f"{needed} {optional}".split():
                raise InputError("unused_field", f"`{name}` does not apply here. {usage}", (name,))
        if set(sent) - {"sigma", "categories"}:  # these two describe the model, not the data
            for name in needed.split():
                if name not in sent:
                    raise InputError("missing_field", f"`{name}` is missing. {usage}", (name,))

    def numbers(self, name: str, default: float = 0) -> Array:
        """A field as an array, which has no dimensions if the field is one number."""
        sent = getattr(self, name)
        values = np.asarray(default if sent is None else sent)
        if values.dtype.kind == "U":
            is_text = np.array([isinstance(value, str) for value in sent])
            refuse_where(is_text, name, "is text, but this family takes numbers")
        values = values.astype(float)
        _refuse_past(MAX_MAGNITUDE, values, name)
        return values

    def amounts(self, name: str, default: float = 0) -> Array:
        values = self.numbers(name, default)
        refuse_where(values < 0, name, "cannot be negative")
        refuse_where(
            (values > 0) & (values < 1 / MAX_MAGNITUDE), name, "is too small; change its units"
        )
        return values

    def whole_numbers(self, name: str, default: float = 0) -> Array:
        return _whole(self.numbers(name, default), name)


def refuse_where(
    wrong: np.ndarray, name: str, fault: str, kind: type[InputError] = InputError
) -> None:
    """Refuse the first wrong entry of a field, by its place."""
    if wrong.any():
        code = "too_large" if kind is TooLargeError else "invalid_data"
        if wrong.ndim == 0:
            raise kind(code, f"`{name}` {fault}.", (name,))
        index = int(wrong.argmax())
        raise kind(code, f"Entry {index + 1} of `{name}` {fault}.", (name, index), row=index + 1)


def _refuse_past(limit: float, values: Array, name: str) -> None:
    refuse_where(~(np.abs(values) <= limit), name, f"is past the limit of {limit:g}", TooLargeError)


def _whole(values: Array, name: str) -> Array:
    refuse_where((values < 0) | (values % 1 != 0), name, "must be a whole number, 0 or more")
    _refuse_past(MAX_COUNT, values, name)
    return values


def _paired(values: Array, sizes: Array, name: str) -> Array:
    """Trials or exposures, one for each value."""
    if sizes.ndim and sizes.shape != values.shape:
        detail = f"`{name}` must be one number, or a list with one entry for each observation."
        raise InputError("invalid_data", detail, (name,))
    return np.broadcast_to(sizes, values.shape)


def read_trials(sample: Sample, family: str) -> Array:
    """Rows of successes and failures."""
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
    trials = _paired(successes, sample.whole_numbers("trials", name == "observations"), "trials")
    fault = "must be 0 or 1" if sample.trials is None else "is more than its `trials`"
    refuse_where(successes > trials, name, f"{fault}. {usage[:-1]}")
    return np.column_stack([successes, trials - successes])


def read_events(sample: Sample) -> tuple[Array, Array]:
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
    refuse_where((events > 0) & (exposure == 0), name, "must be 0 where `exposure` is 0")
    return np.atleast_1d(events), np.atleast_1d(exposure)


def read_waits(sample: Sample) -> tuple[float, float]:
    """The number of events and the total time waited."""
    usage = (
        "The exponential family takes `events` and `exposure` (the total time), "
        "or `observations` of waiting times."
    )
    if sample.observations is None:
        sample.require(usage, "events exposure")
        events, exposure = read_events(sample)
        return float(events[0]), float(exposure[0])
    sample.require(usage, "observations")
    return len(sample.observations), float(sample.amounts("observations").sum())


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
        values = sample.numbers("observations")
        mean = float(values.mean()) if values.size else 0.0
        return values.size, mean, float(np.square(values - mean).sum())
    n = float(sample.whole_numbers("n"))
    needed = "n" + " mean" * (n > 0) + " sd" * (n > 1 and not known_sigma)
    sample.require(usage, needed, f"mean sd {sigma}")
    sd = math.nan if sample.sd is None else float(sample.amounts("sd"))
    return n, float(sample.numbers("mean")), (n - 1) * sd**2 if n > 1 else 0.0


def label(value: float | str) -> str:
    """The name of a category or state, the same for 2, 2.0 and "2"."""
    return value if isinstance(value, str) else str(value).lower().removesuffix(".0")


def read_categories(sample: Sample, prior: Array) -> tuple[list[str], Array]:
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
        if len(sample.counts) != prior.size:
            detail = (
                f"The prior has {prior.size} categories, but `counts` has {len(sample.counts)}."
            )
            raise InputError("invalid_data", detail, (name,))
        return names, sample.whole_numbers(name)
    try:
        _whole(np.array(list(tally.values()), dtype=float), name)
    except InputError as error:
        raise replace(error, field=(name, list(tally)[int(error.field[1])]), row=None) from None
    return names, np.array([tally.get(category, 0) for category in names], dtype=float)


def _category_names(sample: Sample, seen: list[str], prior: Array) -> list[str]:
    if sample.categories is not None:
        names = [label(category) for category in sample.categories]
        if len(names) == len(set(names)) == prior.size:
            return names
    elif not seen:
        return [str(position + 1) for position in range(prior.size)]
    elif len(seen) == prior.size and np.ptp(prior) == 0:  # then no order can be the wrong one
        return seen
    raise InputError(
        "invalid_categories",
        f"`categories` must list {prior.size} different names, one for each argument of the prior "
        "and in the same order.",
        ("categories",),
    )
