"""Requests and responses for updating beliefs."""

from pydantic import Field

from app.schemas import Integer, RequestSchema, ResponseSchema, Warning, example


class Evidence(RequestSchema):
    """One observation. Give `likelihood` or `log_likelihood`, for every hypothesis."""

    name: str | None = Field(default=None, description="A label for its step and its errors.")
    likelihood: dict[str, float] | None = Field(
        default=None, description="Its probability, or density, under each hypothesis."
    )
    log_likelihood: dict[str, float] | None = Field(
        default=None, description="The same as natural logarithms."
    )
    repeat: Integer = Field(default=1, description="How many times it was seen, independently.")


class UpdateRequest(RequestSchema):
    model_config = example(
        prior={"ill": 0.01, "healthy": 0.99},
        evidence=[
            {"name": "positive test", "likelihood": {"ill": 0.9, "healthy": 0.05}, "repeat": 2}
        ],
    )

    prior: dict[str, float] | list[str] = Field(
        description="Each hypothesis with its probability, or a list of hypotheses for equal odds."
    )
    evidence: list[Evidence] = Field(description="Observations, in the order to apply them.")


class UpdateStep(ResponseSchema):
    """Belief after one piece of evidence, its repeats included."""

    name: str | None
    posterior: dict[str, float]
    log_evidence: float = Field(description="Log probability of this piece, given earlier ones.")
    bayes_factors: dict[str, float] = Field(
        description="Each hypothesis's likelihood over the highest. The ratio of two entries "
        "is the Bayes factor between those hypotheses."
    )
    log_bayes_factors: dict[str, float | None] = Field(description="Null for a likelihood of 0.")


class UpdateResponse(ResponseSchema):
    posterior: dict[str, float]
    log_posterior: dict[str, float | None] = Field(
        description="Stays exact where `posterior` rounds to 0; null for a hypothesis ruled out."
    )
    log_evidence: float = Field(description="Log probability of all the evidence.")
    steps: list[UpdateStep]
    warnings: list[Warning]
