"""Requests and responses for eliciting a belief."""

from typing import Self

from pydantic import Field, model_validator

from app.schemas import RequestSchema, ResponseSchema, Warning, example
from core.belief.matching import FAMILIES, FAMILIES_WITH_NU
from core.errors import InputError


class Urn(RequestSchema):
    """A bet on the event feels as good as a bet on drawing a winning ball from this urn."""

    winning: float
    total: float


class Odds(RequestSchema):
    """Odds that the event happens."""

    in_favour: float
    against: float


class Quantile(RequestSchema):
    """The quantity is below `value` with this `probability`."""

    probability: float
    value: float


class ElicitRequest(RequestSchema):
    """Give one of `urn`, `odds`, or `quantiles` with a `distribution`."""

    model_config = example(
        distribution="beta",
        quantiles=[{"probability": 0.05, "value": 0.02}, {"probability": 0.95, "value": 0.1}],
    )

    urn: Urn | None = None
    odds: float | Odds | None = Field(default=None, description="3 means 3 to 1 in favour.")
    quantiles: list[Quantile] | None = None
    distribution: str | None = Field(
        default=None, description=f"One of {', '.join([*FAMILIES, *FAMILIES_WITH_NU])}."
    )
    nu: float | None = Field(default=None, description="Degrees of freedom, for Student's t.")

    @model_validator(mode="after")
    def _one_belief(self) -> Self:
        sent = {name for name, value in self if value is not None}
        if sent not in ({"urn"}, {"odds"}) and sent - {"nu"} != {"quantiles", "distribution"}:
            detail = "Give exactly one of `urn`, `odds`, or `quantiles` with a `distribution`."
            raise InputError("invalid_belief", detail)
        return self


class Match(ResponseSchema):
    probability: float
    value: float
    fitted_probability: float = Field(description="The prior's probability below `value`.")
    fitted_value: float | None = Field(description="The prior's quantile at `probability`.")


class ElicitResponse(ResponseSchema):
    """A bet fills the first three fields, and quantiles the next three; the others are null."""

    probability: float | None = None
    odds: float | None = None
    log_odds: float | None = None
    prior: str | None = Field(default=None, description="Valid wherever a prior is asked for.")
    quantiles: list[Match] | None = None
    largest_error: float | None = Field(
        default=None, description="The largest gap between a stated and a fitted probability."
    )
    warnings: list[Warning]
