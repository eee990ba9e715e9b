"""Families of counts and of levels. The levels of a response are numbered from 1."""

import math
from functools import reduce

import numpy as np

from core.algebra import Expr, add, apply, evaluate, symbol
from core.algebra.expression import ONE
from core.algebra.functions import (
    barrier,
    exp,
    lgamma,
    log,
    log1mexp,
    log1p,
    logaddexp,
    softplus,
    weigh,
    where,
)
from core.algebra.rising import log_rising
from core.arrays import Array
from core.distributions.family import (
    BINARY,
    COUNT,
    LEVEL,
    NON_NEGATIVE,
    POSITIVE,
    PROBABILITY,
    REAL,
    Argument,
    Family,
)
from core.distributions.links import LINKS

P = Argument("p", PROBABILITY, "probability")
_LARGEST_RATE = 1e18  # NumPy's Poisson generator refuses more


def _trials(y: Expr, n: Expr, p: Expr) -> Expr:
    """y log p + (n − y) log(1 − p)."""
    if p.op == "logistic":
        eta = p.args[0]
        if eta.op == "symbol":  # always finite, so the term linear in it can be summed once
            return y * eta - n * softplus(eta)
        if n == ONE:
            return -softplus((1 - 2 * y) * eta)
    return weigh(y, log(p)) + weigh(n - y, log1p(-p))


def _binomial_above(y: Expr, n: Expr, p: Expr) -> Expr:
    return where(apply("<", y, n), apply("log_beta_below", y + 1, n - y, p), -math.inf)


def _binomial_below(y: Expr, n: Expr, p: Expr) -> Expr:
    return where(apply("<", y, n), apply("log_beta_below", n - y, y + 1, exp(log1p(-p))), 0)


def _negative_binomial(y: Expr, mu: Expr, phi: Expr) -> Expr:
    # Arranged to reach the Poisson as phi grows, where the textbook form cancels to noise.
    return log_rising(y, phi) - lgamma(y + 1) + weigh(y, log(mu)) - (y + phi) * log1p(mu / phi)


def _draw_poisson(rng: np.random.Generator, rate: Array) -> Array:
    return np.where(rate < _LARGEST_RATE, rng.poisson(np.fmin(rate, _LARGEST_RATE)), rate)


POISSON = Family(
    "poisson",
    (Argument("rate", NON_NEGATIVE, "magnitude"),),
    COUNT,
    lambda y, rate: weigh(y, log(rate)) - rate - lgamma(y + 1),
    below=lambda y, rate: apply("log_gamma_above", y + 1, rate),
    above=lambda y, rate: apply("log_gamma_below", y + 1, rate),
    mean=lambda rate: rate,
    draw=_draw_poisson,
)
NEGATIVE_BINOMIAL = Family(
    "negative_binomial",
    (Argument("mu", NON_NEGATIVE, "magnitude"), Argument("phi", POSITIVE, "shape")),
    COUNT,
    _negative_binomial,
    below=lambda y, mu, phi: apply("log_beta_below", phi, y + 1, phi / (mu + phi)),
    above=lambda y, mu, phi: apply("log_beta_below", y + 1, phi, mu / (mu + phi)),
    mean=lambda mu, phi: mu,
    draw=lambda rng, mu, phi: _draw_poisson(rng, rng.standard_gamma(phi) * mu / phi),
)


def _zero_inflated(counts: Family) -> Family:
    """`counts`, replaced by 0 with the probability of one more argument."""
    mean, draw = counts.mean, counts.draw
    assert mean
    assert draw
    return Family(
        f"zero_inflated_{counts.name}",
        (*counts.arguments, Argument("zero", PROBABILITY, "probability")),
        COUNT,
        lambda y, *a: logaddexp(
            log(a[-1]) + barrier(apply("==", y, 0)), log1p(-a[-1]) + counts.log_density(y, *a[:-1])
        ),
        above=lambda y, *a: log1p(-a[-1]) + counts.log_survival(y, *a[:-1]),
        mean=lambda *a: (1 - a[-1]) * mean(*a[:-1]),
        draw=lambda rng, *a: draw(rng, *a[:-1]) * (rng.random(a[-1].shape) >= a[-1]),
    )


def _choose(y: Expr, values: tuple[Expr, ...], first: int = 1) -> Expr:
    return add(*(apply("==", y, level) * value for level, value in enumerate(values, first)))


def _ordinal(name: str, link: str) -> Family:
    cdf = LINKS[link].inverse

    def below(y: Expr, eta: Expr, *cuts: Expr) -> Expr:
        return where(apply(">", y, len(cuts)), 0, log(cdf(_choose(y, cuts) - eta)))

    def log_density(y: Expr, eta: Expr, *cuts: Expr) -> Expr:
        upper = below(y, eta, *cuts)
        if link == "logit":  # σ(u) − σ(l) = σ(u) σ(−l) (1 − eˡ⁻ᵘ), whose last factor is free of η
            first, last = apply("==", y, 1), apply(">", y, len(cuts))
            high, low = _choose(y, cuts), _choose(y, cuts, 2)
            gap = where(first + last, 0, log1mexp(low - high))
            return upper + where(first, 0, -softplus(low - eta)) + gap
        lower = where(apply("==", y, 1), -math.inf, log(cdf(_choose(y, cuts, 2) - eta)))
        return upper + log1mexp(lower - upper)

    def draw(rng: np.random.Generator, eta: Array, *cuts: Array) -> Array:
        (cumulative,) = evaluate([cdf(symbol("x"))], {"x": np.array(cuts) - eta})
        return 1 + (rng.random(eta.shape) > cumulative).sum(axis=0)

    return Family(
        name,
        (Argument("eta", REAL, "score"), Argument("cut", REAL, "cut")),
        LEVEL,
        log_density,
        below=below,
        mean=lambda eta, *cuts: add(len(cuts) + 1, *(-cdf(cut - eta) for cut in cuts)),
        draw=draw,
        variadic=True,
    )


DISCRETE = (
    Family(
        "bernoulli",
        (P,),
        BINARY,
        lambda y, p: _trials(y, ONE, p),
        mean=lambda p: p,
        draw=lambda rng, p: 1.0 * (rng.random(p.shape) < p),
    ),
    Family(
        "binomial",
        (Argument("n", COUNT, "trials"), P),
        COUNT,
        lambda y, n, p: _trials(y, n, p) + lgamma(n + 1) - lgamma(y + 1) - lgamma(n - y + 1),
        below=_binomial_below,
        above=_binomial_above,
        mean=lambda n, p: n * p,
        draw=lambda rng, n, p: rng.binomial(n.astype(np.int64), p),
        within=lambda y, n, p: apply("<=", y, n),
    ),
    POISSON,
    NEGATIVE_BINOMIAL,
    _zero_inflated(POISSON),
    _zero_inflated(NEGATIVE_BINOMIAL),
    _ordinal("ordinal", "logit"),
    _ordinal("ordinal_probit", "probit"),
    _ordinal("ordinal_cloglog", "cloglog"),
    Family(
        "categorical",
        (Argument("score", REAL, "score"),),
        LEVEL,
        lambda y, *scores: _choose(y, scores) - reduce(logaddexp, scores),
        draw=lambda rng, *scores: 1 + (scores + rng.gumbel(size=np.shape(scores))).argmax(axis=0),
        variadic=True,
    ),
)
