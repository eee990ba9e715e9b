"""How well one model predicts, and how probable it makes the data."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from core.criteria.criterion import Criterion
from core.criteria.tempered import LearningCoefficient
from core.description import Description, describe
from core.evaluation.evidence import free_energy, tempered_criteria
from core.evaluation.prediction import PREDICTIVE, predictive_criteria
from core.mle import MleResult, fit_mle
from core.model import Model
from core.posterior import PosteriorSummary, no_posterior, summarise_posterior
from core.sample.chains import Chains
from core.sample.options import Deadline, SamplerOptions
from core.sample.propriety import ImproperPosteriorError
from core.sample.sampler import Sampler

CRITERIA = ("aic", "bic", "dic", "waic", "wbic", "loo", "free_energy")
USUAL_CRITERIA = CRITERIA[:5]
_HINTS = 4  # the best posterior draws, from which the search for the MLE also starts


@dataclass(frozen=True, kw_only=True)
class Evaluation(Description):
    criteria: dict[str, Criterion]
    training_loss: float | None
    rlct: LearningCoefficient | None
    mle: MleResult | None
    posterior: PosteriorSummary | None


def evaluate(
    model: Model,
    criteria: Collection[str] = USUAL_CRITERIA,
    options: SamplerOptions = SamplerOptions(),  # noqa: B008 - it is frozen
    *,
    level: float = 0.95,
    seed: int = 0,
    leave_out: str | None = None,
    pointwise: bool = False,
) -> Evaluation:
    """Does only the work that the wanted criteria need: AIC and BIC alone need no prior."""
    found: dict[str, Criterion] = {}
    training_loss = rlct = mle = posterior = hints = None
    if set(criteria) - {"aic", "bic"}:
        deadline = Deadline(options.max_seconds)
        sampler = Sampler(model, options, np.random.default_rng(seed), deadline)
        if "wbic" in criteria:
            tempered = tempered_criteria(sampler, deadline.share(0.45))
            found["wbic"], rlct = tempered.wbic, tempered.rlct
        try:
            chains = Chains(sampler, level=level)
        except ImproperPosteriorError as error:
            posterior = no_posterior(model, error.notice)
            found |= dict.fromkeys([*PREDICTIVE, "free_energy"], Criterion.absent(error.notice))
        else:
            own_deadline = deadline.share(0.8 if "free_energy" in criteria else 1)
            measured, predictive = predictive_criteria(chains, criteria, own_deadline)
            found, training_loss = found | measured, predictive.training_loss
            posterior = summarise_posterior(chains)
            if "free_energy" in criteria:
                found["free_energy"] = free_energy(sampler, chains.warm, deadline).doubted(
                    *chains.faults
                )
            if chains.warm.annealed:
                last = chains.warm.run.points[:, -1]
                hints = last[np.argsort(-sampler.integrated.likelihood.value(last))[:_HINTS]]
    if {"aic", "bic"} & set(criteria):
        mle = fit_mle(model, level=level, seed=seed, hints=hints)
        found |= mle.criteria
    warnings = [notice for part in (mle, posterior) if part for notice in part.warnings]
    return Evaluation(
        **vars(describe(model, *warnings)),
        criteria={name: found[name] for name in CRITERIA if name in criteria},
        training_loss=training_loss,
        rlct=rlct,
        mle=mle,
        posterior=posterior,
    )
