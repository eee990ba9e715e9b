"""Requests and responses for comparing models."""

from functools import partial
from typing import get_args

from pydantic import Field

from app.evaluation.schemas import CriterionName, EvaluateResponse
from app.examples import CARS
from app.modelling import DataRequest, ModelSchema
from app.posterior.schemas import SamplerSchema
from app.reports.keeping import being_kept
from app.schemas import ResponseSchema, Warning, example
from core.compare import Comparison, compare
from core.comparison.lineup import MOST_MODELS
from core.comparison.sensitivity import Source
from core.evaluate import Evaluation
from core.exhibits.fitted import Fitted
from core.model import Model

_MOST_PLOTTED = 6


class CompareRequest(DataRequest):
    model_config = example(
        models=[
            {"name": "constant", "formula": "dist ~ 1"},
            {"name": "line", "formula": "dist ~ speed"},
            {"name": "root", "formula": "sqrt(dist) ~ speed"},
        ],
        data=CARS,
    )

    models: list[ModelSchema] = Field(
        description=f"From 2 to {MOST_MODELS}. One without a `name` goes by its text."
    )
    criteria: list[CriterionName] = Field(default=list(get_args(CriterionName)), min_length=1)
    sampler: SamplerSchema = Field(
        default=SamplerSchema(), description="`max_seconds` is for all the models together."
    )
    leave_out: str | None = Field(
        default=None, description="A column. WAIC and LOO then predict its groups, not rows."
    )
    pointwise: bool = Field(default=False, description="Whether to return each row's share.")

    def answer(self) -> "CompareResponse":
        kept = being_kept()

        def keep(name: str, model: Model, found: Evaluation) -> None:
            assert kept
            make = partial(Fitted.of_evaluation, by_group=self.leave_out is not None, traced=False)
            kept.add(name, make, model, self.level, found)

        result = compare(
            [model.spec() for model in self.models],
            self.table(),
            self.criteria,
            self.sampler.options(),
            level=self.level,
            seed=self.seed,
            leave_out=self.leave_out,
            pointwise=self.pointwise,
            on_evaluated=keep if kept else None,
        )
        if kept:
            kept.fits = {name: kept.fits[name] for name in _leaders(result) if name in kept.fits}
        return CompareResponse.model_validate(result)


def _leaders(result: Comparison) -> list[str]:
    """The two winners, then the next best."""
    verdicts = (result.verdict.prediction, result.verdict.evidence)
    names = [each.model for each in verdicts if each.model]
    names += [
        rank.model for each in verdicts for rank in result.rankings.get(each.criterion or "", [])
    ]
    return list(dict.fromkeys([*names, *result.models]))[:_MOST_PLOTTED]


class Rank(ResponseSchema):
    """A model against the best. Null where the criterion does not exist for it."""

    model: str
    delta: float | None = Field(description="Its deviance less the lowest.")
    se: float | None = Field(description="Sampling error of `delta`, paired over rows.")
    mcse: float | None = Field(description="Monte Carlo error of `delta`.")
    weight: float | None = Field(description="Proportional to exp(−delta / 2); they add up to 1.")
    reliable: bool


class Lead(ResponseSchema):
    """Of the winner, on the deviance scale."""

    rival: str
    delta: float
    se: float = Field(description="Paired over rows where that is possible, and else from theory.")
    mcse: float | None


class Rescored(ResponseSchema):
    """One model's evidence under changed priors."""

    source: Source = Field(
        description="`sampled`: the free energy, run again. `unchanged`: the model has no prior to "
        "change. `bound`: the least that any prior could give. `bic`: BIC + 2 d log(width)."
    )
    deviance: float | None
    mcse: float | None
    reliable: bool
    reasons: list[Warning]
    priors: dict[str, str] | None = Field(description="As changed; they can be sent back.")


class PriorTrial(ResponseSchema):
    width: float = Field(description="How many times as wide every prior was made.")
    survives: bool | None = Field(description="Null where some model's evidence could not be had.")
    rival: str | None = Field(description="The model over which the lead is then least sure.")
    lead: float | None = Field(description="Over `rival`; negative where that is ahead.")
    models: dict[str, Rescored] = Field(description="Up to the first that settles the answer.")


class Verdict(ResponseSchema):
    model: str | None = Field(description="Null where no criterion of this kind ranks two models.")
    criterion: CriterionName | None
    decisive: bool = Field(description="Whether the lead over every other model can be trusted.")
    summary: str
    reliable: bool = Field(description="Whether `criterion` is reliable for every model.")
    lead: Lead | None = Field(description="The least sure of the winner's leads.")


class EvidenceVerdict(Verdict):
    prior_sensitivity: list[PriorTrial] = Field(
        description="Priors four times wider, then narrower, for as long as the lead is decisive."
    )


class Verdicts(ResponseSchema):
    prediction: Verdict = Field(description="Which model will predict new data best.")
    evidence: EvidenceVerdict = Field(description="Which model the data makes most probable.")


class CompareResponse(ResponseSchema):
    verdict: Verdicts
    rankings: dict[str, list[Rank]] = Field(description="By criterion, best first.")
    stacking: dict[str, float | None] | None = Field(
        description="Each model's share in the mixture that predicts best, by `loo` or else `waic`."
    )
    n: int = Field(description="The rows that every model uses, each counted by its weight.")
    rows_dropped: int = Field(description="Rows left out for a null in any model's columns.")
    warnings: list[Warning] = Field(description="Of the comparison. Each model has its own too.")
    models: dict[str, EvaluateResponse]
