"""Corrects Laplace's approximation by adaptive Gauss-Hermite quadrature, at some of the draws.

Sampling the approximation and reweighting costs far less than sampling the exact integral.
"""

from collections.abc import Collection

import numpy as np
from scipy.special import logsumexp, softmax

from core.criteria.criterion import series_error
from core.criteria.names import EVIDENCE
from core.deadline import Deadline
from core.description import laplace_notice
from core.errors import Notice
from core.groups.marginal import Integrated, Marginal, integrated
from core.groups.quadrature import gains, is_correctable
from core.model import Model
from core.sample.run import Run

_FEWEST_DRAWS, _DRAWS_IF_LATE = 200, 25


def correction(
    integrated: Integrated, run: Run, tolerance: float, deadline: Deadline
) -> tuple[float, float]:
    """What to add, in nats, and its Monte Carlo error: to the log of the mass of a run at β = 1,
    or to the mean log-likelihood of a tempered one. `tolerance` is that of the corrected figure."""
    if not is_correctable(integrated.joint):
        return 0.0, 0.0
    assert isinstance(integrated.likelihood, Marginal)
    modes = integrated.likelihood.modes.unhurried()
    draws, beta = np.concatenate(run.points), run.target.beta
    stride = -(-len(draws) // (_DRAWS_IF_LATE if deadline.passed else _FEWEST_DRAWS))
    while True:
        points = draws[::stride]
        gain = gains(integrated.joint, points, modes).sum(axis=0)
        series = ratios = len(gain) * softmax(beta * gain)
        if beta == 1:
            shift = logsumexp(gain) - np.log(len(gain))
        else:
            heights = run.target.log_likelihood(points, np.concatenate(run.log_prob)[::stride])
            heights -= heights.mean()
            shift = np.mean(ratios * (heights + gain))
            series = ratios * (heights + gain - shift) - heights
        error = series_error(series[None])
        if error <= tolerance / 2 or stride == 1 or deadline.passed:
            return float(shift), error
        stride = -(-stride // 4)


def laplace_warning(model: Model, criteria: Collection[str], by_group: bool) -> list[Notice]:
    """Of the sampled criteria that are left with the approximation's error."""
    names = {*EVIDENCE, *(("waic", "loo") if by_group else ())}.intersection(criteria)
    joint = integrated(model).joint if names else None
    rough = joint and not joint.exact and not is_correctable(joint)
    return [laplace_notice(", ".join(sorted(names)))] if rough else []
