"""An A/B test with any number of arms: which is best, at what risk, and by how much."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from core.abreast import abreast
from core.belief.contrast import Contrast, Gap
from core.belief.curves import StudentT
from core.belief.pairs import Updated, update_pair
from core.belief.panels import Curve
from core.belief.priors import read_prior
from core.belief.ranking import rank
from core.belief.sample import Sample
from core.belief.summary import Summary, explain_nulls, summarise
from core.errors import InputError, Notice, TooLargeError, check_level

MAX_ARMS = 1000


@dataclass(frozen=True)
class Arm:
    """`lift` and `difference` are against the first arm, for which they are exactly zero."""

    posterior: Summary
    probability_best: float
    expected_loss: float
    probability_beats_first: float
    lift: Gap
    difference: Gap


@dataclass(frozen=True)
class Arms:
    parameter: str
    best: str
    arms: dict[str, Arm]
    warnings: list[Notice]


def compare_arms(
    prior: str,
    family: str,
    arms: Mapping[str, Sample],
    better: str = "higher",
    level: float = 0.95,
    priors: Mapping[str, str] | None = None,
) -> Arms:
    """Compare the arms' parameters. `priors` replaces `prior` for the arms that it names."""
    check_level(level)
    if better not in ("higher", "lower"):
        raise InputError("invalid_choice", "`better` must be 'higher' or 'lower'.", ("better",))
    lower = better == "lower"
    updates = _update_arms(prior, family, arms, priors or {})
    curves = _on_one_axis([update.curve for update in updates.values()])
    best, losses = rank(curves, lower)
    if not abs(best.sum() - 1) < 1e-7:
        raise InputError(
            "beyond_precision",
            "These posteriors cannot be compared in floating point: one is too heavy-tailed, or "
            "too narrow for its distance from the rest. Add data, or use a less extreme prior.",
            ("arms",),
        )
    best /= best.sum()

    names = list(updates)

    def describe(index: int) -> Arm:
        beats_first, lift = 0.0, Gap(0, 0, (0, 0))
        difference, update = lift, updates[names[index]]
        if index:
            pair = best if len(curves) == 2 else rank([curves[0], curves[index]], lower)[0]
            contrast = Contrast(curves[index], curves[0])
            beats_first = float(pair[1] / pair.sum())
            lift, difference = contrast.lift(level), contrast.difference(level)
        posterior = summarise(update.distribution, update.curve, level)
        return Arm(
            posterior, float(best[index]), float(losses[index]), beats_first, lift, difference
        )

    with abreast(describe, range(len(names))) as found:
        results = dict(zip(names, found, strict=True))
    parameter = updates[names[0]].parameter
    return Arms(parameter, names[int(best.argmax())], results, _explain(results, parameter))


def _update_arms(
    prior: str, family: str, arms: Mapping[str, Sample], priors: Mapping[str, str]
) -> dict[str, Updated]:
    if len(arms) < 2:
        raise InputError("too_few_arms", "A comparison needs at least two arms.", ("arms",))
    if len(arms) > MAX_ARMS:
        detail = f"{len(arms):,} arms is over the limit of {MAX_ARMS:,}. Drop the hopeless ones."
        raise TooLargeError("too_many_arms", detail, ("arms",))
    shared = read_prior(prior, family)
    if shared[0] == "dirichlet":
        detail = "Categories have no order to rank. Compare one category's share as a binomial."
        raise InputError("unknown_family", detail, ("family",))
    updates = {}
    for name, sample in arms.items():
        try:
            own = read_prior(priors[name], family) if name in priors else shared
            updates[name] = update_pair(*own, family, sample)
        except InputError as error:
            detail, field = f"Arm '{name}': {error.detail}", ("arms", name, *error.field)
            raise replace(error, detail=detail, field=field) from None
    return updates


def _on_one_axis(curves: list[Curve]) -> list[Curve]:
    """Count means from the narrowest one, where the finest panels are needed."""
    means = [curve for curve in curves if isinstance(curve, StudentT)]
    if not means:
        return curves
    origin = min(means, key=lambda curve: curve.sigma).mu
    return [replace(curve, origin=origin) for curve in means]


def _explain(arms: dict[str, Arm], parameter: str) -> list[Notice]:
    first, *others = arms
    notices = []
    for name, arm in arms.items():
        notices += explain_nulls(arm.posterior, f"The posterior of arm '{name}'")
        for kind, gap in (("lift", arm.lift), ("difference", arm.difference)):
            if not all(map(math.isfinite, (gap.median, *gap.interval))):
                message = f"The {kind} of arm '{name}' has a tail too long for floating point."
                notices.append(Notice("out_of_range", message))
    if not all(math.isfinite(arms[name].lift.mean) for name in others):
        message = (
            f"Lift has no mean, because it divides by the {parameter} of arm '{first}', whose "
            f"posterior, {arms[first].posterior.distribution}, does not fall away fast enough "
            "at zero. Use lift's median and interval, or the difference."
        )
        notices.append(Notice("no_mean_lift", message))
    if not math.isfinite(arms[first].expected_loss):
        message = "Expected losses and mean differences need every arm's posterior to have a mean."
        notices.append(Notice("no_expected_loss", message))
    return notices
