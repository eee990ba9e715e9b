"""Starts and default priors, scaled to the data so that its units and origin do not matter."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from core.arrays import Array
from core.distributions import FAMILIES
from core.distributions.family import Domain, Role
from core.language.constants import read_written, write_call
from core.model.frame import Frame

WIDTH = 2.5  # a default prior's sd, in sds of the response
_LONGEST_PLAIN = 100  # characters


class Guess(NamedTuple):
    start: float
    prior: str


def tidy(value: float, scale: float | None = None) -> float:
    """Rounded to six digits of `scale`, so that a prior's text is short and is the prior."""
    size = abs(value if scale is None else scale)
    return round(float(value), 5 - math.floor(math.log10(size))) if 0 < size < math.inf else value


def normal_prior(centre: float, sd: float) -> str:
    return write_call("normal", (tidy(centre, sd), tidy(sd)))


def spans(prior: str, domain: Domain) -> bool:
    """Whether a user's prior is as harmless as a default: written as one, without a fault, and
    over just that domain."""
    return len(prior) < _LONGEST_PLAIN and _spans(prior, domain)


@lru_cache(maxsize=256)
def _spans(prior: str, domain: Domain) -> bool:
    try:
        name, numbers = read_written(prior)
        family = FAMILIES[name]
        pairs = list(zip(family.arguments, np.array(numbers), strict=True))
    except (KeyError, ValueError):
        return False
    return (
        prior.replace(" ", "") == write_call(name, numbers).replace(" ", "")
        and (family.support.lower, family.support.upper) == (domain.lower, domain.upper)
        and not (family.discrete or family.within)
        and all(argument.domain.contains(number) for argument, number in pairs)
    )


def centre_and_scale(values: Array, frame: Frame) -> tuple[float, float]:
    """The mean and sd. A constant has no sd, and lends its size instead."""
    mean, spread = frame.moments(values)
    return mean, spread or abs(mean) or 1.0


def guess(role: Role, y: Array, frame: Frame, component: tuple[int, int] = (0, 1)) -> Guess:
    """For an argument that is a parameter by itself, in component (or cut point) k of K."""
    k, count = component
    match role:
        case "probability":
            return Guess((k + 0.5) / count, "beta(1, 1)")
        case "shape":
            return Guess(1.0, "lognormal(1, 2)")
        case "cut":
            return Guess(k - (count - 1) / 2, normal_prior(0, WIDTH))
        case "degrees_of_freedom":
            return Guess(8.0, "gamma(2, 0.1)")
        case "score" | "trials":
            return Guess(0.0, normal_prior(0, WIDTH))
    return _scaled_guess(role, y, frame, k, count)


@np.errstate(all="ignore")
def _scaled_guess(role: Role, y: Array, frame: Frame, k: int, count: int) -> Guess:
    if role.startswith("log_"):
        y = np.log(np.where(y > 0, y, 1))
    mean, sd = centre_and_scale(y, frame)
    match role:
        case "scale" | "log_scale" if count > 1:  # its density vanishes where a component collapses
            return Guess(sd / count, write_call("lognormal", (tidy(math.log(sd / 2), 1), 1)))
        case "scale" | "log_scale":
            return Guess(sd, write_call("exponential", (tidy(1 / sd),)))
        case "lower":
            return Guess(y[frame.fitted].min() - sd, normal_prior(mean, 2 * WIDTH * sd))
        case "upper":
            return Guess(y[frame.fitted].max() + sd, normal_prior(mean, 2 * WIDTH * sd))
    typical = mean if count == 1 else frame.quantile(y, (k + 0.5) / count)
    size = abs(mean) or 1 / frame.n
    positive = typical if typical > 0 else size / count
    match role:
        case "magnitude":
            return Guess(positive, write_call("exponential", (tidy(1 / (WIDTH * max(size, sd))),)))
        case "rate":  # a gamma's rate is its shape over its mean
            prior = write_call("lognormal", (tidy(1 - math.log(size), 1), WIDTH))
            return Guess(1 / positive, prior)
    return Guess(typical, normal_prior(mean, WIDTH * sd))  # a location
