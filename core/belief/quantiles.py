"""A prior from quantiles that someone believes in."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np
from scipy import special
from scipy.optimize import least_squares

from core.arrays import Array
from core.belief.matching import FAMILIES, FAMILIES_WITH_NU, Arguments, Family
from core.errors import InputError, Notice, TooLargeError, suggest
from core.language.constants import write_call

MAX_QUANTILES = 100
SMALLEST_TAIL = 1e-9
POOR_MATCH = 0.02  # in probability


@dataclass(frozen=True)
class Match:
    """A stated quantile beside the prior's value at that probability, and the reverse."""

    probability: float
    value: float
    fitted_probability: float
    fitted_value: float


@dataclass(frozen=True)
class Prior:
    prior: str
    quantiles: list[Match]
    largest_error: float
    warnings: list[Notice]


def from_quantiles(
    distribution: str, quantiles: Sequence[tuple[float, float]], nu: float | None = None
) -> Prior:
    """The prior through pairs of (probability, value), or nearest in squared probability."""
    family = _family(distribution, nu)
    p, x = _read(quantiles, distribution, family)
    with np.errstate(all="ignore"):  # a fit that overflows is refused below
        arguments = tuple(map(float, _fit(family, p, x)))
        fitted = family.cdf(arguments, x)
        errors = np.abs(fitted - p)
        allowed = 1e-5 * np.minimum(p, 1 - p) if p.size == family.size else 1
        if not (np.isfinite(arguments).all() and (errors <= allowed).all()):
            raise InputError(
                "no_match",
                f"No {distribution} distribution with these quantiles fits in floating point: "
                "the values are too close together or too far apart. Try another distribution.",
                ("quantiles",),
            )
        matches = [
            Match(probability, value, at_value, family.quantile(arguments, probability))
            for probability, value, at_value in np.column_stack([p, x, fitted]).tolist()
        ]
    worst = matches[int(errors.argmax())]
    warnings = []
    if errors.max() > POOR_MATCH:
        message = (
            f"The nearest {distribution} puts {worst.fitted_probability:.3g} below "
            f"{worst.value:g}, where you put {worst.probability:g}. Try another distribution."
        )
        warnings.append(Notice("poor_match", message))
    if not all(np.isfinite(match.fitted_value) for match in matches):
        warnings.append(Notice("out_of_range", "A fitted value is too large for floating point."))
    return Prior(write_call(distribution, arguments), matches, float(errors.max()), warnings)


def _family(name: str, nu: float | None) -> Family:
    known = [*FAMILIES, *FAMILIES_WITH_NU]
    if name not in known:
        detail = f"'{name}' is not one of {', '.join(known)}.{suggest(name, known)}"
        raise InputError("unknown_distribution", detail, ("distribution",))
    if name in FAMILIES:
        if nu is not None:
            raise InputError("unused_field", f"`nu` does not apply to {name}.", ("nu",))
        return FAMILIES[name]
    if nu is None or not nu >= 0.1:
        detail = f"{name} needs `nu`, its degrees of freedom, of 0.1 or more; 3 to 7 are usual."
        raise InputError("missing_field", detail, ("nu",))
    return FAMILIES_WITH_NU[name](nu)


def _read(
    quantiles: Sequence[tuple[float, float]], name: str, family: Family
) -> tuple[Array, Array]:
    def refusal(detail: str) -> InputError:
        return InputError("invalid_quantiles", detail, ("quantiles",))

    if len(quantiles) > MAX_QUANTILES:
        detail = f"{len(quantiles):,} quantiles is over the limit of {MAX_QUANTILES}."
        raise TooLargeError("too_many_quantiles", detail, ("quantiles",))
    if len(quantiles) < family.size:
        raise refusal(f"{name} needs at least {family.size} quantile(s), one for each parameter.")
    lowest, highest = family.support
    for probability, value in quantiles:
        if not SMALLEST_TAIL <= probability <= 1 - SMALLEST_TAIL:
            raise refusal(
                f"The probability {probability:g} must be between 0 and 1, at least "
                f"{SMALLEST_TAIL:g} from each; write 5% as 0.05."
            )
        if not lowest < value < highest:
            raise refusal(f"{value:g} is outside {name}'s range, ({lowest:g}, {highest:g}).")
    ordered = sorted(quantiles)
    for (p1, x1), (p2, x2) in pairwise(ordered):
        if p1 == p2 or x1 >= x2:
            raise refusal(
                f"Values must rise with their probabilities, but {p1:g} has {x1:g} "
                f"and {p2:g} has {x2:g}."
            )
    p, x = np.array(ordered, dtype=float).T
    return p, x


def _fit(family: Family, p: Array, x: Array) -> Arguments:
    """Least squares over the probabilities at one or two of the values, which have no units."""
    if p.size == family.size:
        return family.through(p, x)

    def misses(probabilities: Array, anchors: list[int]) -> Array:
        fitted = family.cdf(family.through(probabilities, x[anchors]), x)
        return np.nan_to_num(fitted - p, nan=1)

    def rising(free: Array) -> Array:
        return special.expit(np.cumsum([free[0], *np.exp(free[1:])]))

    # Wild quantiles leave local minima, so start from the best exact fit to a few of them.
    spread = np.unique(np.linspace(0, p.size - 1, 7).round().astype(int)).tolist()
    starts = [list(anchors) for anchors in combinations(spread, family.size)]
    anchors = min(starts, key=lambda anchors: np.square(misses(p[anchors], anchors)).sum())
    logits = special.logit(p[anchors])
    start = np.array([logits[0], *np.log(np.diff(logits))])
    found = least_squares(lambda free: misses(rising(free), anchors), start, ftol=1e-12, gtol=1e-12)
    return family.through(rising(found.x), x[anchors])
