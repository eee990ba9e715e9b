"""Whether a lead in evidence survives wider and narrower priors."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from core.comparison.leads import Lead
from core.comparison.lineup import own_seed
from core.comparison.widths import widened
from core.criteria.criterion import Criterion
from core.deadline import Deadline, OutOfTimeError
from core.errors import InputError, Notice
from core.evaluate import Evaluation
from core.evaluation.evidence import free_energy
from core.floors import with_floors
from core.model import Model, ModelSpec, build_model
from core.model.shape import single_peaked
from core.sample.options import SamplerOptions
from core.sample.propriety import ImproperPosteriorError
from core.sample.sampler import Sampler

WIDTHS = (4.0, 0.25)

Source = Literal["sampled", "unchanged", "bound", "bic"]
_NO_TIME = Notice("time_limit", "No time was left for it. Raise sampler.max_seconds.")


@dataclass(frozen=True)
class Rescored:
    """One model's evidence under changed priors, on the deviance scale."""

    source: Source
    deviance: float | None
    mcse: float | None
    reliable: bool
    reasons: list[Notice]
    priors: dict[str, str] | None = None


@dataclass(frozen=True)
class Trial:
    """All models' priors, `width` times as wide."""

    width: float
    survives: bool | None  # None where some model's evidence could not be had
    rival: str | None  # the one over which the lead is least sure
    lead: float | None
    models: dict[str, Rescored]


@dataclass(frozen=True)
class Sensitivity:
    models: Mapping[str, Model]
    evaluations: Mapping[str, Evaluation]
    options: SamplerOptions
    seed: int
    deadline: Deadline
    _floored: dict[str, Model] = field(default_factory=dict)  # which may each have taken a fit

    def trials(self, criterion: str, best: str, leads: Sequence[Lead]) -> list[Trial]:
        """Up to the first that the lead does not survive, which settles the answer."""
        done: list[Trial] = []
        for width in WIDTHS:
            if criterion == "bic":
                scores = {name: self._shifted_bic(name, width) for name in self.models}
            else:
                deadline = self.deadline.share(1 / (len(WIDTHS) - len(done)))
                scores = self._free_energies(best, leads, width, deadline)
            done.append(_judge(width, best, leads, scores))
            if not done[-1].survives:
                break
        return done

    def _shifted_bic(self, name: str, width: float) -> Rescored:
        """BIC stands for a wide prior of its own, whose density falls by `width` per parameter."""
        bic = self.evaluations[name].criteria["bic"]
        assert bic.deviance is not None
        deviance = bic.deviance + 2 * self.models[name].d * math.log(width)
        return _rescored("bic", replace(bic, deviance=deviance))

    def _free_energies(
        self, best: str, leads: Sequence[Lead], width: float, deadline: Deadline
    ) -> dict[str, Rescored]:
        # Half the time is for the leader, since rivals that are far behind will need none.
        scores = {best: (own := self._free_energy(best, width, deadline.share(0.5)))}
        if not own.reliable:
            return scores
        for lead in leads:
            if (floor := self._floor(lead.rival)) and _moved(lead, own, floor).margin > 0:
                scores[lead.rival] = floor
        close = [lead for lead in leads if lead.rival not in scores]
        for done, lead in enumerate(close):
            share = deadline.share(1 / (len(close) - done))
            scores[lead.rival] = score = self._free_energy(lead.rival, width, share)
            if not (score.reliable and _moved(lead, own, score).margin > 0):
                break
        return scores

    def _floor(self, name: str) -> Rescored | None:
        """No prior makes the data more probable than the maximum of the likelihood does."""
        model, mle = self.models[name], self.evaluations[name].mle
        if not (mle and mle.converged and mle.log_likelihood is not None):
            return None
        floor = Criterion.of_evidence(-2 * mle.log_likelihood)
        is_global = single_peaked(model) and model.fixed and not model.effects
        return _rescored("bound", floor) if is_global else None

    def _free_energy(self, name: str, width: float, deadline: Deadline) -> Rescored:
        model, known = self.models[name], self.evaluations[name].criteria.get("free_energy")
        if name not in self._floored:
            self._floored[name] = with_floors(model)
        spec = widened(self._floored[name], width)
        if known and (spec.priors == model.priors.texts or model.priors.improper):
            return _rescored("unchanged", known, model.priors.texts)
        found = Criterion.absent(_NO_TIME) if deadline.passed else self._run(model, spec, deadline)
        return _rescored("sampled", found, dict(spec.priors))

    def _run(self, original: Model, spec: ModelSpec, deadline: Deadline) -> Criterion:
        table, rng = original.frame.table, np.random.default_rng(own_seed(spec, self.seed))
        rows = np.isin(np.arange(table.rows), original.frame.positions)
        try:
            model = build_model(spec, table, original.path, rows)
            sampler = Sampler(model, self.options, rng, deadline)
            return free_energy(sampler, sampler.warm_up(ess=self.options.min_ess), deadline)
        except (ImproperPosteriorError, OutOfTimeError) as error:
            return Criterion.absent(error.notice)
        except InputError as error:  # a narrower uniform may leave no value that the data allows
            return Criterion.absent(Notice(error.code, error.detail))


def _rescored(source: Source, found: Criterion, priors: dict[str, str] | None = None) -> Rescored:
    return Rescored(source, found.deviance, found.mcse, found.reliable, found.reasons, priors)


def _moved(lead: Lead, own: Rescored, rival: Rescored) -> Lead:
    assert own.deviance is not None
    assert rival.deviance is not None
    mcse = None if own.mcse is None or rival.mcse is None else math.hypot(own.mcse, rival.mcse)
    return replace(lead, delta=rival.deviance - own.deviance, mcse=mcse)


def _judge(width: float, best: str, leads: Sequence[Lead], scores: dict[str, Rescored]) -> Trial:
    if not all(score.reliable for score in scores.values()):
        return Trial(width, None, None, None, scores)
    moved = [
        _moved(each, scores[best], scores[each.rival]) for each in leads if each.rival in scores
    ]
    least = min(moved, key=lambda lead: lead.margin)
    return Trial(width, least.margin > 0, least.rival, least.delta, scores)
