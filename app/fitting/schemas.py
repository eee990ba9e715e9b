"""Requests and responses for likelihoods and their maxima."""

from dataclasses import replace

from pydantic import Field

from app.criteria.schemas import Criterion
from app.modelling import ModelRequest, ModelResult
from app.reports.keeping import ONLY, being_kept
from app.schemas import Integer, RequestSchema, ResponseSchema, Warning, example
from core.exhibits.fitted import Fitted
from core.mle import fit_mle
from core.optimize.estimates import IntervalChoice, IntervalMethod
from core.optimize.options import Method, OptimizerOptions

Matrix = list[list[float | None]]


class Optimizer(RequestSchema):
    """Whatever is left out, the method chooses."""

    method: Method = "auto"
    learning_rate: float | None = Field(
        default=None,
        gt=0,
        description="Makes `gradient_ascent` and `newton_raphson` the textbook iterations.",
    )
    tolerance: float | None = Field(
        default=None,
        gt=0,
        description="With a learning rate, the step at which to stop; otherwise the rise in "
        "log-likelihood.",
    )
    max_iterations: Integer | None = Field(default=None, ge=1, le=1_000_000)
    restarts: Integer | None = Field(
        default=None,
        ge=0,
        le=1000,
        description="Further starts from which to seek a higher maximum.",
    )
    trace: bool = Field(default=False, description="Whether to return every iteration.")

    def options(self) -> OptimizerOptions:
        return OptimizerOptions(**dict(self))


class MleRequest(ModelRequest):
    model_config = example(
        model={
            "likelihood": "y ~ normal(a * exp(-k * t), sigma)",
            "parameters": ["a", "k"],
            "derived": {"half_life": "log(2) / k"},
        },
        data={"t": [0, 10, 20, 30, 45, 60, 90], "y": [81.2, 62.9, 50.4, 38.1, 27.5, 17.8, 9.1]},
    )

    optimizer: Optimizer = Optimizer()
    interval: IntervalChoice | None = Field(
        default=None,
        description="By default, exact for normal errors, profile at a boundary, and else Wald.",
    )

    def answer(self) -> "MleResponse":
        model, options, kept = self.build(), self.optimizer.options(), being_kept()
        traced = replace(options, trace=True) if kept else options
        fit = fit_mle(model, traced, interval=self.interval, level=self.level, seed=self.seed)
        if kept:
            kept.add(ONLY, Fitted.of_mle, model, self.level, fit)
        return MleResponse.model_validate(fit if options.trace else replace(fit, trace=None))


class Estimate(ResponseSchema):
    """A number that does not exist is null, and a warning gives the cause."""

    estimate: float | None
    se: float | None = Field(description="From the observed information.")
    interval: tuple[float | None, float | None] | None = Field(
        description="A null end is infinite."
    )
    interval_method: IntervalMethod | None


class Effect(ResponseSchema):
    estimate: float | None = Field(description="The conditional mode, at the other estimates.")
    sd: float | None = Field(description="The conditional standard deviation.")


class Step(ResponseSchema):
    iteration: int = Field(description="0 is the start.")
    log_likelihood: float | None
    parameters: dict[str, float | None]


class MleResponse(ModelResult):
    parameters: dict[str, Estimate]
    derived: dict[str, Estimate]
    effects: dict[str, Effect] = Field(description="The group effects.")
    covariance: Matrix = Field(description="Rows and columns in the order of `parameters`.")
    log_likelihood: float | None = Field(description="Null under separation, or if unbounded.")
    converged: bool = Field(description="Whether the point was checked to be a maximum.")
    method: str
    iterations: int = Field(description="Of the run that is reported.")
    restarts: int = Field(description="How many other distinct starts were climbed from.")
    trace: list[Step] | None
    criteria: dict[str, Criterion] = Field(description="`aic` and `bic`.")


class LikelihoodRequest(ModelRequest):
    model_config = example(
        model={"likelihood": "heads ~ binomial(tosses, p)"},
        data={"heads": [13], "tosses": [40]},
        at={"p": 0.5},
    )

    at: dict[str, float] = Field(description="A value for each parameter but the group effects.")


class LikelihoodResponse(ModelResult):
    """Each matrix has its rows and columns in the order of `score`."""

    log_likelihood: float | None
    score: dict[str, float | None] = Field(description="The gradient of the log-likelihood.")
    hessian: Matrix | None
    observed_information: Matrix | None = Field(description="Minus the Hessian.")
    expected_information: Matrix | None = Field(
        description="Its mean over the responses that the model gives at these values."
    )


class RootRequest(RequestSchema):
    model_config = example(expression="cos(x) - x", start={"x": 1})

    expression: str = Field(description="The side of the equation that should be 0.")
    start: dict[str, float] = Field(description="The one unknown, and its first value.")
    tolerance: float = Field(default=1e-12, gt=0, description="The step at which to stop.")
    max_iterations: Integer = Field(default=200, ge=1, le=100_000)


class RootResponse(ResponseSchema):
    root: dict[str, float | None] = Field(description="Null unless it converged.")
    value: float | None = Field(description="Of the expression, at the last point of the trace.")
    converged: bool
    iterations: int
    trace: list[dict[str, float]] = Field(description="Every point, from the start on.")
    warnings: list[Warning]
