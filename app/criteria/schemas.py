"""How every endpoint reports a criterion, and the request and response of /v1/criteria."""

from typing import Annotated, Any

from pydantic import Discriminator, Field, Tag

from app.bulk import takes_array
from app.schemas import RequestSchema, ResponseSchema, Warning, example


class Criterion(ResponseSchema):
    """Lower is better. A criterion that does not exist has null values, and says why."""

    deviance: float | None = Field(description="On the scale that R reports.")
    watanabe: float | None = Field(
        description="The deviance over 2n for AIC, DIC, WAIC and LOO, and over 2 for the others."
    )
    mcse: float | None = Field(description="Monte Carlo error of `deviance`.")
    se: float | None = Field(description="Sampling error of `deviance` over rows.")
    penalty: float | None = Field(description="The effective number of parameters.")
    reliable: bool = Field(description="Whether its assumptions and the sampler's checks hold.")
    reasons: list[Warning] = Field(description="Why it is not reliable, and what to use instead.")
    conditional: bool | None = Field(
        description="True where it predicts new rows of known groups, false where group effects "
        "are integrated out, and null where there are none."
    )


class LearningCoefficient(ResponseSchema):
    """Watanabe's λ, the real log canonical threshold. It tends to d/2 in a regular model."""

    estimate: float | None
    mcse: float | None = Field(description="Monte Carlo error of `estimate`.")
    reliable: bool
    reasons: list[Warning]


def _layout(draws: Any) -> str:
    """Decided by the first value, so that a refusal points into the layout that was meant."""
    for _ in range(2):
        draws = draws[0] if isinstance(draws, list) and draws else None
    return "chains" if isinstance(draws, list) else "draws"


Numbers = Annotated[list[float], Field(fail_fast=True)]
Matrix = Annotated[list[Numbers], Field(fail_fast=True)]
Draws = Annotated[
    Annotated[Matrix, Tag("draws")] | Annotated[list[Matrix], Field(fail_fast=True), Tag("chains")],
    Discriminator(_layout),
    takes_array(most_axes=3),
]
PerRow = Annotated[Numbers, takes_array()]


class CriteriaRequest(RequestSchema):
    model_config = example(
        log_likelihood=[
            [-1.05, -0.94, -1.64],
            [-1.24, -0.92, -1.32],
            [-0.96, -1.04, -2.04],
            [-1.10, -0.92, -1.52],
            [-1.42, -0.96, -1.16],
            [-1.00, -0.96, -1.76],
        ]
    )

    log_likelihood: Draws = Field(
        description="Each row's log-likelihood at each posterior draw, as [chain][draw][row], or "
        "as [draw][row] with one chain after another. Keep the draws in the order sampled."
    )
    tempered_log_likelihood: Draws | None = Field(
        default=None,
        description="The same at draws from the posterior tempered to β = 1/log n, and not "
        "multiplied by β. Gives WBIC and `rlct`.",
    )
    log_likelihood_at_mean: PerRow | None = Field(
        default=None, description="Each row's log-likelihood at the posterior mean. Gives DIC."
    )
    weights: PerRow | None = Field(
        default=None,
        description="How many times each row occurred. The log-likelihoods are of one copy.",
    )


class CriteriaResponse(ResponseSchema):
    criteria: dict[str, Criterion] = Field(
        description="`waic` and `loo`; `dic` and `wbic` where their inputs were sent."
    )
    training_loss: float | None = Field(description="−(1/n) Σ log E[p(row)].")
    rlct: LearningCoefficient | None = Field(description="Null without the tempered draws.")
    pareto_k: list[float | None] = Field(
        description="For each row, the shape of the tail of LOO's importance ratios. Null where "
        "the tail is flat or cannot be fitted; `suspect_rows` says whether that matters."
    )
    suspect_rows: list[int] = Field(
        description="The rows, from 1 and worst first, whose part of LOO cannot be trusted."
    )
    pointwise: dict[str, list[float]] = Field(
        description="For each criterion that exists, the deviance of one copy of each row."
    )
    n: int = Field(description="The number of rows, or the sum of `weights`.")
    chains: int
    draws: int = Field(description="Of all chains together.")
    warnings: list[Warning]
