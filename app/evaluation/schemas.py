"""Requests and responses for the criteria of one model."""

from typing import Literal

from pydantic import Field

from app.criteria.schemas import Criterion, LearningCoefficient
from app.examples import CARS
from app.fitting.schemas import MleResponse
from app.modelling import ModelRequest, ModelResult
from app.posterior.schemas import PosteriorSummary, SamplerSchema
from app.schemas import example

CriterionName = Literal["aic", "bic", "dic", "waic", "wbic", "loo", "free_energy"]


class EvaluateRequest(ModelRequest):
    model_config = example(model={"formula": "dist ~ speed"}, data=CARS)

    criteria: list[CriterionName] = Field(
        default=["aic", "bic", "dic", "waic", "wbic"], min_length=1
    )
    sampler: SamplerSchema = SamplerSchema()


class EvaluateResponse(ModelResult):
    criteria: dict[str, Criterion]
    training_loss: float | None = Field(
        description="The mean log loss of the posterior predictive distribution on the fitted rows."
    )
    rlct: LearningCoefficient | None = Field(description="Comes with `wbic`.")
    mle: MleResponse | None = Field(description="Comes with `aic` or `bic`.")
    posterior: PosteriorSummary | None = Field(description="Comes with any other criterion.")
