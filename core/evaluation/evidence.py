"""WBIC, the learning coefficient and the free energy, with any group effects integrated out."""

import math
from dataclasses import replace

import numpy as np

from core.arrays import Array
from core.criteria.controls import control_count, has_room, stein_controls
from core.criteria.criterion import Criterion
from core.criteria.tempered import FEWEST_ROWS, TOO_FEW_ROWS, Tempered, tempered
from core.deadline import Deadline, OutOfTimeError
from core.errors import Notice
from core.evaluation.mass import log_mass, unmixed
from core.evaluation.precision import shortfall
from core.evaluation.quadrature import correction
from core.kernel.pointwise import pointwise_blocks
from core.kernel.tiles import KERNEL_CELLS, cut, spread
from core.sample.census import LOG_DENSITY
from core.sample.propriety import ImproperPosteriorError, logged_coordinates
from core.sample.run import CHAINS, Run, as_chains
from core.sample.sampler import Sampler, Warm
from core.sample.stopping import sample_until

_RLCT_PRECISION = 0.05  # of its size
_DRAWS_FOR_ROW_MEANS = 256


def tempered_criteria(sampler: Sampler, deadline: Deadline) -> tuple[Tempered, Array | None]:
    """With the draws that they come from, as draws × fixed coordinates."""
    if sampler.model.n < FEWEST_ROWS:
        return Tempered.absent(TOO_FEW_ROWS), None
    try:
        return _tempered_criteria(sampler, deadline)
    except (ImproperPosteriorError, OutOfTimeError) as error:
        return Tempered.absent(error.notice), None


def _tempered_criteria(sampler: Sampler, deadline: Deadline) -> tuple[Tempered, Array]:
    model, options = sampler.model, sampler.options
    scales = logged_coordinates(model).tolist() if model.effects else []
    # Where each draw needs a search for modes, the full set of controls makes up for half of them.
    steady = model.smooth and has_room(options.min_ess, control_count(model.fixed, len(scales)))
    ess = options.min_ess / (2 if steady and not sampler.integrated.exact else 1)
    warm = sampler.warm_up(1 / math.log(model.n), ess)
    warm.reach_far(LOG_DENSITY)
    run, rounds = warm.run, []
    controls = _Controls(run, scales)
    smooth = model.smooth and model.fixed and not run.target.inside  # with no jump or wall
    row_means = None if model.effects else _row_means(sampler, run.points)

    def measure() -> float:
        needed = unmixed(run, ess)
        late = sampler.deadline.passed and not sampler.integrated.exact  # no time for gradients
        log_likelihood = run.target.log_likelihood(np.concatenate(run.points), run.log_prob.ravel())
        found = tempered(
            log_likelihood.reshape(CHAINS, -1),
            model.n,
            controls=controls() if smooth and not late else None,
            row_means=row_means,
            weights=model.rows.weights,
        )
        rounds.append(found)
        if found.rlct.mcse and found.rlct.estimate and found.rlct.estimate > 1e-6:
            needed = max(needed, (found.rlct.mcse / (_RLCT_PRECISION * found.rlct.estimate)) ** 2)
        return max(needed, shortfall([found.wbic], options))

    faults = sample_until(run, measure, deadline) or list(warm.faults)
    wbic = rounds[-1].wbic
    if warm.census and warm.annealed and wbic.mcse is not None:
        # The controls leave little error but that of a plateau, which a run may not have visited.
        rare = 2 * warm.census.rare_error(run.log_prob.size) / run.target.beta
        wbic = replace(wbic, mcse=max(wbic.mcse, rare))
    if model.effects and wbic.deviance is not None:
        gain, doubt = correction(sampler.integrated, run, options.tolerance(None) / 2, deadline)
        mcse = None if wbic.mcse is None else math.hypot(wbic.mcse, 2 * doubt)
        wbic = Criterion.of_evidence(wbic.deviance - 2 * gain, mcse=mcse, conditional=False)
    found = Tempered(wbic.doubted(*faults), rounds[-1].rlct.doubted(*faults))
    return found, np.concatenate(run.points)


class _Controls:
    """Control variates for a run as it grows, with each draw's gradient found once."""

    def __init__(self, run: Run, scales: list[int]) -> None:
        self._run, self._scales = run, scales
        self._points = self._gradients = run.points[:, :0]

    def __call__(self) -> Array:
        run, done = self._run, self._points.shape[1]
        done *= np.array_equal(run.points[:, :done], self._points)  # unless steps were dropped
        walkers, _, size = run.points.shape
        new = run.points[:, done:].reshape(-1, size)
        moved = np.append(True, (new[1:] != new[:-1]).any(axis=1))  # a rejection repeats a draw
        found = run.target.surface.gradient(new[moved])[1][moved.cumsum() - 1]
        self._gradients = np.hstack([self._gradients[:, :done], found.reshape(walkers, -1, size)])
        self._points = run.points
        assert run.proposal
        points, log_prob, gradients = map(as_chains, (run.points, run.log_prob, self._gradients))
        return stein_controls(points, log_prob, gradients, run.proposal.centre, self._scales)


def _row_means(sampler: Sampler, points: Array) -> Array:
    """Each row's mean log-likelihood, which serves only WBIC's sampling error."""
    rows, flat = sampler.model.rows, points.reshape(math.prod(points.shape[:2]), points.shape[2])
    theta = sampler.model.space.constrain(flat[:: max(1, len(flat) // _DRAWS_FOR_ROW_MEANS)])
    block, blocks = pointwise_blocks(rows, theta), cut(rows.rows, KERNEL_CELLS // len(theta))
    return np.concatenate(spread(lambda share: [block(at).mean(axis=0) for at in share], blocks))


def free_energy(sampler: Sampler, warm: Warm, deadline: Deadline) -> Criterion:
    """From a run over the fixed coordinates at β = 1, which it extends as needed."""
    model = sampler.model
    if model.priors.improper:
        message = (
            f"The prior of {', '.join(model.priors.improper)} is improper, so the data has no"
            " marginal probability. Give proper priors, or use loo."
        )
        return Criterion.absent(Notice("improper_prior", message))
    try:
        mass = log_mass(sampler, warm, sampler.options.tolerance(None) / 2, deadline)
    except OutOfTimeError as error:
        return Criterion.absent(error.notice)
    if not math.isfinite(mass.log):
        message = "The draws and their fitted proposal do not overlap enough to weigh. Use wbic."
        return Criterion.absent(Notice("no_overlap", message)).doubted(*mass.faults)
    conditional = False if model.effects else None
    found = Criterion.of_evidence(-2 * mass.log, mcse=2 * mass.mcse, conditional=conditional)
    return found.doubted(*mass.faults)
