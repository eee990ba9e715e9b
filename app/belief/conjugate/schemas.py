"""Requests and responses for conjugate updates and A/B tests."""

from typing import Annotated, Literal

from pydantic import Field

from app.bulk import takes_array
from app.schemas import Integer, RequestSchema, ResponseSchema, Warning, example

Family = Literal["bernoulli", "binomial", "poisson", "exponential", "normal", "gaussian"]
Level = Annotated[float, Field(description="The probability inside each equal-tailed interval.")]
Numbers = Annotated[list[float], Field(fail_fast=True), takes_array()]
Labels = Annotated[list[float | str | bool], Field(fail_fast=True), takes_array()]
Interval = tuple[float | None, float | None]


class Sample(RequestSchema):
    """`observations`, or the family's sufficient statistics, or neither for no data."""

    observations: Labels | None = Field(
        default=None, description="Successes, counts, waiting times, measurements or categories."
    )
    successes: float | None = Field(default=None, description="Binomial: out of `trials`.")
    trials: float | Numbers | None = Field(
        default=None,
        description="Binomial: the total beside `successes`, or those of each observation.",
    )
    events: float | None = Field(default=None, description="Poisson, exponential: in `exposure`.")
    exposure: float | Numbers | None = Field(
        default=None,
        description="The total time or extent beside `events`, or that of each Poisson count.",
    )
    n: float | None = Field(default=None, description="Normal: the number of observations.")
    mean: float | None = Field(default=None, description="Normal: their mean.")
    sd: float | None = Field(default=None, description="Normal: their deviation, with n − 1.")
    sigma: float | None = Field(
        default=None, description="With a `normal` prior: the known deviation of one observation."
    )


class ConjugateRequest(Sample):
    model_config = example(prior="beta(1, 1)", family="binomial", successes=7, trials=10)

    prior: str = Field(
        description="`beta(a, b)`, `gamma(shape, rate)`, `normal(mu, sigma)`, "
        "`normal_inverse_gamma(mu, kappa, shape, scale)` or `dirichlet(a1, ...)`."
    )
    family: Literal[Family, "categorical", "multinomial"]
    counts: Numbers | dict[str, float] | None = Field(
        default=None, description="Categorical: counts in the prior's order, or by name."
    )
    categories: Labels | None = Field(
        default=None, description="Categorical: the name for each argument of the prior."
    )
    future_trials: Integer | None = Field(
        default=None, description="Binomial: how many trials to predict; 1 if left out."
    )
    future_exposure: float | None = Field(
        default=None, description="Poisson: how much exposure to predict; 1 if left out."
    )
    level: Level = 0.95


class Summary(ResponseSchema):
    """A distribution. A number that does not exist is null, and a warning says why."""

    distribution: str
    mean: float | None
    sd: float | None
    interval: Interval


class Shares(ResponseSchema):
    """A Dirichlet posterior, with one entry for each category."""

    distribution: str
    categories: list[str]
    mean: list[float]
    sd: list[float]
    interval: list[Interval]


class NextCategory(ResponseSchema):
    distribution: str
    probabilities: dict[str, float]


class ConjugateResponse(ResponseSchema):
    parameter: str = Field(description="What the posterior's mean, sd and interval describe.")
    posterior: Summary | Shares = Field(description="Its `distribution` is valid as a `prior`.")
    variance: Summary | None = Field(description="Of normal data, where it was unknown.")
    predictive: Summary | NextCategory = Field(description="The distribution of the next data.")
    log_evidence: float = Field(description="The log marginal likelihood, constants included.")
    evidence_of: str = Field(description="Exactly what `log_evidence` is the logarithm of.")
    warnings: list[Warning]


class ArmSample(Sample):
    """One arm's data."""

    prior: str | None = Field(default=None, description="Replaces the shared prior for this arm.")


class ArmsRequest(RequestSchema):
    model_config = example(
        prior="beta(1, 1)",
        family="binomial",
        arms={
            "control": {"successes": 120, "trials": 1000},
            "variant": {"successes": 150, "trials": 1000},
        },
    )

    prior: str = Field(description="Each arm's prior, as for a conjugate update.")
    family: Family
    arms: dict[str, ArmSample] = Field(description="The first is the baseline for `lift`.")
    better: Literal["higher", "lower"] = Field(
        default="higher", description="Of the probability, the rate or the normal mean."
    )
    level: Level = 0.95


class Gap(ResponseSchema):
    mean: float | None
    median: float | None
    interval: Interval


class Arm(ResponseSchema):
    posterior: Summary
    probability_best: float
    expected_loss: float | None = Field(
        description="The expected distance to the best arm's parameter, if this arm is chosen."
    )
    probability_beats_first: float
    lift: Gap = Field(description="(This arm − the first) / |the first|; 0.25 is 25% higher.")
    difference: Gap = Field(description="This arm − the first.")


class ArmsResponse(ResponseSchema):
    parameter: str = Field(description="What is compared: `p`, `rate` or `mu`.")
    best: str = Field(description="The arm that is most probably best.")
    arms: dict[str, Arm]
    warnings: list[Warning]
