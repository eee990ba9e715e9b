"""Requests and responses for simulation studies."""

from dataclasses import replace
from typing import Literal, get_args

from pydantic import Field

from app.caller import default_seconds
from app.evaluation.schemas import CriterionName
from app.modelling import ModelSchema
from app.posterior.schemas import SamplerSchema
from app.schemas import Data, Integer, RequestSchema, ResponseSchema, Warning, example
from core.study.plan import ROUGH, Plan


class TruthSchema(RequestSchema):
    """The model that makes the samples."""

    model: ModelSchema
    values: dict[str, float] = Field(
        default={},
        description="A value for each parameter, named as results name it. Group effects that "
        "have none are drawn anew for each sample.",
    )


class StudyRequest(RequestSchema):
    model_config = example(
        truth={"model": {"formula": "y ~ x"}, "values": {"Intercept": 1, "x": 0.5, "sigma": 1}},
        predictors={"x": "normal(0, 1)", "z": "normal(0.5 * x, 1)"},
        models=[{"formula": "y ~ x"}, {"formula": "y ~ x + z"}],
        sizes=[50],
        replications=10,
    )

    truth: TruthSchema
    models: list[ModelSchema] = Field(description="The candidates, each fitted to every sample.")
    sizes: list[Integer] = Field(description="The numbers of rows in a sample.")
    replications: Integer = Field(default=100, description="Samples of each size.")
    predictors: dict[str, str] = Field(
        default={},
        description="A distribution for each column, whose arguments may use earlier columns.",
    )
    data: Data | None = Field(default=None, description="Rows to take further predictors from.")
    dataset: str | None = Field(default=None, description="An upload's id, in place of `data`.")
    design: Literal["resampled", "fixed"] = Field(
        default="resampled",
        description="Whether a sample draws rows of `data` at random, or takes them in order, "
        "starting over when they run out.",
    )
    criteria: list[CriterionName] = Field(default=list(get_args(CriterionName)))
    sampler: SamplerSchema = Field(
        default=SamplerSchema(**vars(ROUGH)),
        description=f"For each fit. Here the defaults are `precision` {ROUGH.precision}, `min_ess` "
        f"{ROUGH.min_ess} and `max_seconds` {ROUGH.max_seconds}.",
    )
    test_rows: Integer | None = Field(
        default=None, description="New rows on which each G is measured: 10n, and at least 1,000."
    )
    max_seconds: float = Field(
        default=120,
        gt=0,
        description="After this no fit starts, and the completed ones are used. "
        "A job's default is ten times as long.",
    )
    seed: Integer = Field(default=0, ge=0, lt=2**63, description="One seed, one answer.")
    level: float = Field(default=0.95, gt=0, lt=1, description="Of the intervals in `coverage`.")

    def plan(self) -> Plan:
        sampler = replace(ROUGH, **self.sampler.model_dump(exclude_unset=True))
        given = "max_seconds" in self.model_fields_set
        seconds = self.max_seconds if given else default_seconds(self.max_seconds)
        return Plan(self.sizes, self.replications, self.criteria, sampler, self.test_rows, seconds)


class Average(ResponseSchema):
    """Over the replications in which the number exists."""

    mean: float | None
    se: float | None = Field(description="Of the mean.")
    sd: float | None = Field(description="From one replication to the next.")
    count: int


class Cause(Warning):
    count: int = Field(description="The replications that had it. The message is the first's.")


class Quantity(ResponseSchema):
    """On Watanabe's scale: `bic`, `wbic` and `free_energy` in nats, the other losses per row."""

    value: Average
    excess: Average | None = Field(description="Less the truth's own loss on the same rows.")
    error: Average | None = Field(
        description="The excess, less that of G or, for `bic` and `wbic`, of the free energy."
    )
    missing: int = Field(description="Replications in which it does not exist.")
    unreliable: int = Field(description="Replications in which it exists but was doubted.")
    causes: list[Cause] = Field(description="Of the missing and the unreliable.")


class Estimation(ResponseSchema):
    """The maximum-likelihood estimate of one parameter."""

    true_value: float | None
    estimate: Average
    bias: Average | None
    variance: Average
    inverse_fisher: float | None = Field(description="The variance that theory gives at this n.")
    reported_variance: Average = Field(description="The square of each fit's own `se`.")
    coverage: Average | None = Field(description="How often the interval holds `true_value`.")
    missing: int = Field(description="Replications with no finite and unique estimate.")


class ModelStudy(ResponseSchema):
    d: int
    generalization_loss: Quantity | None = Field(description="G, of the posterior predictive.")
    training_loss: Quantity | None = Field(description="T, of the posterior predictive.")
    criteria: dict[str, Quantity] = Field(description="F is `free_energy`.")
    rlct: Quantity | None = Field(description="The estimate of λ. Comes with `wbic`.")
    mle: dict[str, Estimation] | None = Field(description="Comes with `aic` or `bic`.")
    warnings: list[Warning]


class Picks(ResponseSchema):
    shares: dict[str, Average] = Field(description="How often each model has the lowest value.")
    undecided: int = Field(description="Replications in which some model has no value.")


class SizeStudy(ResponseSchema):
    n: int
    replications: int = Field(description="Those completed.")
    entropy: Average = Field(description="The truth's own loss per row.")
    models: dict[str, ModelStudy]
    picks: dict[str, Picks] = Field(description="By criterion, and by `generalization_loss`.")


class StudyResponse(ResponseSchema):
    sizes: list[SizeStudy]
    complete: bool = Field(description="False if time ran out.")
    rows_dropped: int = Field(description="Rows of `data` with a null in a used column.")
    warnings: list[Warning]
