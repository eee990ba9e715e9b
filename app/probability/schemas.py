"""Requests and responses for probability queries."""

from typing import Self

from pydantic import Field, model_validator

from app.schemas import RequestSchema, ResponseSchema, Warning, example
from core.errors import InputError

# States are also keys, which JSON writes as text, so true and "true" are one state.
State = str | bool | int | float


class Outcome(RequestSchema):
    values: dict[str, State] = Field(description="The state of every variable.")
    probability: float


class Row(RequestSchema):
    given: dict[str, State] = Field(description="The state of each parent.")
    probabilities: dict[str, float] = Field(description="Of each state; they sum to 1.")


class Table(RequestSchema):
    """One variable of a network."""

    variable: str
    probabilities: dict[str, float] | None = Field(
        default=None, description="Of each state, for a variable without parents."
    )
    rows: list[Row] | None = Field(
        default=None, description="One for each combination of the parents' states."
    )


class QueryRequest(RequestSchema):
    """Give `joint` or `network`."""

    model_config = example(
        network=[
            {"variable": "sky", "probabilities": {"rain": 0.2, "clear": 0.8}},
            {
                "variable": "grass",
                "rows": [
                    {"given": {"sky": "rain"}, "probabilities": {"wet": 0.9, "dry": 0.1}},
                    {"given": {"sky": "clear"}, "probabilities": {"wet": 0.15, "dry": 0.85}},
                ],
            },
        ],
        query=["sky"],
        given={"grass": "wet"},
    )

    joint: list[Outcome] | None = Field(
        default=None, description="A joint table. A combination left out has probability 0."
    )
    network: list[Table] | None = Field(
        default=None, description="A conditional table for each variable, in any order."
    )
    query: list[str] = Field(description="The variables to ask about.")
    given: dict[str, State] = Field(default={}, description="The states known to hold.")

    @model_validator(mode="after")
    def _one_model(self) -> Self:
        if (self.joint is None) == (self.network is None):
            raise InputError("invalid_table", "Give exactly one of `joint` and `network`.")
        return self


class JointRow(ResponseSchema):
    values: dict[str, str]
    probability: float


class QueryResponse(ResponseSchema):
    """Everything is conditional on `given`."""

    marginals: dict[str, dict[str, float]]
    joint: list[JointRow] | None = Field(
        description="Over `query`, and valid as a request's `joint`; null if too large."
    )
    independent: bool | None = Field(
        description="Whether `joint` is the product of the marginals; null along with it."
    )
    evidence_probability: float = Field(description="The probability of `given`.")
    log_evidence_probability: float
    warnings: list[Warning]
