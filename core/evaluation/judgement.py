"""Weighs the evidence against each criterion's assumptions, and says what to use instead."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

from core.arrays import Array
from core.criteria.criterion import Criterion
from core.criteria.tempered import LearningCoefficient
from core.errors import Notice
from core.evaluation.regularity import Regularity, advised, objections
from core.evaluation.size import lumped_trials, small_sample
from core.evaluation.walls import has_walls
from core.mle import MleResult
from core.model import Model

NEED_REGULARITY = ("aic", "bic", "dic")
_LOW, _HIGH = 2 / 3, 4 / 3  # times d/2: the λ that a regular model shows at usual sizes
_WIDE_GAP = 6  # in deviance, a Bayes factor of 20; and each parameter may add 1


def judge(
    model: Model,
    criteria: Mapping[str, Criterion],
    mle: MleResult | None,
    rlct: LearningCoefficient | None,
    tempered_points: Array | None,
) -> tuple[dict[str, Criterion], LearningCoefficient | None]:
    """Adds what only the model can show to the doubts that the criteria already carry."""
    small, lumped = list(small_sample(model)), list(lumped_trials(model))
    regularity = mle.regularity if mle else None
    if rlct and rlct.estimate is not None:
        singular, biased = _learning(model, rlct, regularity, tempered_points)
        rlct = rlct.doubted(*advised([*small, *biased], "free_energy to weigh models"), *lumped)
        if regularity and rlct.reliable:
            regularity = replace(regularity, singular=regularity.singular + singular)

    judged = dict(criteria)
    for name, each in criteria.items():
        if name in ("wbic", "waic", "loo"):
            judged[name] = each.doubted(*lumped_trials(model, predictive=name != "wbic"))
        elif name in NEED_REGULARITY and regularity:
            judged[name] = each.doubted(*objections(model, regularity, name))
    return judged, rlct


def evidence_gap(criteria: Mapping[str, Criterion], d: int) -> Iterator[Notice]:
    """Only a warning: the theory lets WBIC differ from the free energy by Oₚ(√log n)."""
    wbic, exact = criteria.get("wbic"), criteria.get("free_energy")
    if not (wbic and exact) or wbic.deviance is None or exact.deviance is None:
        return
    gap = wbic.deviance - exact.deviance
    if abs(gap) > _WIDE_GAP + d + 2 * math.hypot(wbic.mcse or 0, exact.mcse or 0):
        yield Notice(
            "wbic_gap",
            f"WBIC is {abs(gap):.3g} {'above' if gap > 0 else 'below'} the free energy that it"
            " approximates, as wide priors or few rows can make it. Prefer free_energy.",
        )


def _learning(
    model: Model, rlct: LearningCoefficient, regularity: Regularity | None, points: Array | None
) -> tuple[list[Notice], list[Notice]]:
    """What λ says against the model's regularity, and against its own estimate."""
    assert rlct.estimate is not None
    half, slack = model.d / 2, 2 * (rlct.mcse or 0) + 1e-9
    found = f"λ is estimated at {rlct.estimate:.3g}, where a regular model has d/2 = {half:g}"
    if not has_walls(model) and rlct.estimate - slack > _HIGH * half:
        message = (
            f"{found} and none has more: the tempered posterior straddles modes or has heavy"
            " tails, or the prior pulls against the data."
        )
        return [], [Notice("above_half_d", message)]
    if rlct.estimate + slack >= _LOW * half:
        return [], []
    if regularity and not regularity.singular and points is not None:
        # A firm prior lowers the estimate too, even where the likelihood is exactly Gaussian.
        gaussian = regularity.gaussian_variance(points) / math.log(model.n) ** 2
        if math.isnan(gaussian):  # the two causes cannot be told apart
            return [], []
        if rlct.estimate >= _LOW**2 * gaussian:
            message = f"{found}, but only because the prior outweighs the tempered likelihood."
            return [], [Notice("strong_prior", message)]
    return [Notice("singular_model", f"{found}: the model is singular for these data.")], []
