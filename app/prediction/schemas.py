"""Requests and responses for prediction."""

from pydantic import Field

from app.examples import CARS
from app.modelling import open_table
from app.posterior.schemas import PosteriorRequest, PosteriorResponse
from app.schemas import Data, ResponseSchema, example
from core.predict import predict

Value = int | float | bool | str


class PredictRequest(PosteriorRequest):
    model_config = example(
        model={"formula": "sqrt(dist) ~ speed"},
        data=CARS,
        new_data={"speed": [10, 21], "dist": [None, 60]},
    )

    new_data: Data | None = Field(
        default=None,
        description="The rows to predict, in either form of `data`. The response is optional.",
    )
    new_dataset: str | None = Field(default=None, description="An upload's id, for `new_data`.")
    checks: bool = Field(default=True, description="Whether to check the fit to `data`.")

    def answer(self) -> "PredictResponse":
        model, new_data = self.build(), open_table(self.new_data, self.new_dataset, prefix="new_")
        result = self._sampled(predict, model, new_data=new_data, checks=self.checks)
        return PredictResponse.model_validate(result)


class Prediction(ResponseSchema):
    """On the scale of the response column as sent."""

    mean: float | None
    mean_interval: tuple[float, float] | None = Field(description="Of the expected value.")
    median: Value | None
    interval: tuple[Value | None, Value | None] | None = Field(
        description="Of a new observation; equal-tailed."
    )
    probabilities: dict[str, float] | None = Field(description="Of a response with levels.")
    most_likely: Value | None = Field(description="The level with the highest probability.")
    log_density: float | None = Field(description="Of the response, where the row gives it.")
    new_group: bool = Field(description="Whether the row is in a group that `data` does not have.")
    cause: str | None = Field(description="Why a value is null.")


class Check(ResponseSchema):
    """One statistic of the data, beside those of data simulated from the fitted model."""

    observed: float | None = Field(
        description="With censored rows, its median once they are drawn."
    )
    interval: tuple[float | None, float | None] = Field(description="Over the replicates.")
    tail_probability: float | None = Field(
        description="The share of replicates at or beyond the data, on the side that has fewer."
    )


class Checks(ResponseSchema):
    statistics: dict[str, Check]
    replicates: int
    observations: int = Field(description="Below `n` where a random sample of the data is checked.")


class PredictResponse(PosteriorResponse):
    predictions: list[Prediction] = Field(description="One for each row of `new_data`, in order.")
    held_out_loss: float | None = Field(
        description="Minus the mean of `log_density`, on the `watanabe` scale of the criteria."
    )
    held_out_se: float | None = Field(description="Its sampling error over the rows.")
    held_out_n: int = Field(description="The rows in it, each counted by its weight.")
    checks: Checks | None = Field(description="Null if not asked for, or for a `log_likelihood`.")
