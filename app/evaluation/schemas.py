"""Requests and responses for the criteria of one model."""

from functools import partial
from typing import Literal

from pydantic import Field

from app.criteria.schemas import Criterion, LearningCoefficient
from app.examples import CARS
from app.fitting.schemas import MleResponse
from app.modelling import ModelRequest, ModelResult
from app.posterior.schemas import PosteriorSummary, SamplerSchema
from app.reports.keeping import ONLY, being_kept
from app.schemas import ResponseSchema, example
from core.evaluate import evaluate
from core.evaluation.units import grouped_rows
from core.exhibits.fitted import Fitted
from core.model import build_model

CriterionName = Literal["aic", "bic", "dic", "waic", "wbic", "loo", "free_energy"]


class EvaluateRequest(ModelRequest):
    model_config = example(model={"formula": "dist ~ speed"}, data=CARS)

    criteria: list[CriterionName] = Field(
        default=["aic", "bic", "dic", "waic", "wbic"], min_length=1
    )
    sampler: SamplerSchema = SamplerSchema()
    leave_out: str | None = Field(
        default=None, description="A column: `waic` and `loo` then predict whole new groups of it."
    )
    pointwise: bool = Field(default=False, description="Return each row's part of the criteria.")

    def answer(self) -> "EvaluateResponse":
        table = self.table()
        model = build_model(self.model.spec(), table, rows=grouped_rows(table, self.leave_out))
        result = evaluate(
            model,
            self.criteria,
            self.sampler.options(),
            level=self.level,
            seed=self.seed,
            leave_out=self.leave_out,
            pointwise=self.pointwise,
        )
        if kept := being_kept():
            make = partial(Fitted.of_evaluation, by_group=self.leave_out is not None, traced=True)
            kept.add(ONLY, make, model, self.level, result)
        return EvaluateResponse.model_validate(result)


class Pointwise(ResponseSchema):
    """Each list has an entry for every row sent, null if it was not used; or for every group."""

    groups: list[str] | None = Field(description="With `leave_out`, the level of each entry.")
    deviance: dict[str, list[float | None]] = Field(
        description="By criterion. Each times its row's weight, they add up to `deviance`."
    )
    pareto_k: list[float | None] | None = Field(
        description="Comes with `loo`. Null where the importance ratios have no tail to fit."
    )
    refitted: list[int] = Field(
        description="The entries, from 1, whose part of `loo` comes from a fit without them."
    )


class EvaluateResponse(ModelResult):
    criteria: dict[str, Criterion]
    training_loss: float | None = Field(
        description="The mean log loss of the posterior predictive distribution on the fitted rows."
    )
    rlct: LearningCoefficient | None = Field(description="Comes with `wbic`.")
    mle: MleResponse | None = Field(description="Comes with `aic` or `bic`.")
    posterior: PosteriorSummary | None = Field(description="Comes with any other criterion.")
    pointwise: Pointwise | None = Field(description="On request.")
