"""How a criterion is reported, by every endpoint that gives one."""

from pydantic import Field

from app.schemas import ResponseSchema, Warning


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
