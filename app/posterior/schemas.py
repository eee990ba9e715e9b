"""Requests and responses for sampling."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from app.caller import default_seconds
from app.examples import CARS
from app.modelling import ModelRequest, ModelResult
from app.reports.keeping import ONLY, being_kept
from app.schemas import Integer, RequestSchema, ResponseSchema, example
from core.exhibits.fitted import Fitted
from core.model import Model
from core.posterior import Posterior, sample_posterior
from core.sample import SamplerOptions


class SamplerSchema(RequestSchema):
    """When sampling stops, and by which moves it goes."""

    precision: float | None = Field(
        default=None,
        gt=0,
        description="The largest Monte Carlo error of a criterion, on the deviance scale. By "
        "default 0.5, or 2% of the criterion's `se` where that is more.",
    )
    min_ess: float = Field(
        default=1000, ge=1, le=10**7, description="The least bulk ESS of any parameter."
    )
    max_seconds: float = Field(
        default=60,
        gt=0,
        description="After this, the answer comes as it stands, and says so. "
        "A job's default is ten times as long.",
    )
    moves: Literal["auto", "stretch", "de"] = Field(
        default="auto", description="`auto` fits moves to the model; the others are emcee's own."
    )
    walkers: Integer | None = Field(
        default=None, ge=2, le=10_000, description="Rounded up to fill four ensembles."
    )

    def options(self) -> SamplerOptions:
        options = SamplerOptions(**dict(self))
        if "max_seconds" in self.model_fields_set:
            return options
        return replace(options, max_seconds=default_seconds(self.max_seconds))


class PosteriorRequest(ModelRequest):
    model_config = example(
        model={"formula": "dist ~ speed", "derived": {"at_20_mph": "Intercept + 20 * speed"}},
        data=CARS,
    )

    sampler: SamplerSchema = SamplerSchema()
    inverse_temperature: float = Field(
        default=1,
        gt=0,
        le=1e6,
        description="The power of the likelihood. The prior is not tempered.",
    )
    return_draws: bool = False

    def answer(self) -> "PosteriorResponse":
        return PosteriorResponse.model_validate(self._sampled(sample_posterior, self.build()))

    def _sampled(self, sample: Callable[..., Posterior], model: Model, **more: Any) -> Posterior:
        result = sample(
            model,
            options=self.sampler.options(),
            inverse_temperature=self.inverse_temperature,
            level=self.level,
            seed=self.seed,
            **more,
        )
        if kept := being_kept():
            kept.add(ONLY, Fitted.of_posterior, model, self.level, result)
        return result if self.return_draws else replace(result, draws=None)


class ParameterSummary(ResponseSchema):
    """Null where the posterior, or a heavy tail's mean or sd, does not exist. See `warnings`."""

    mean: float | None
    sd: float | None
    median: float | None
    interval: tuple[float, float] | None = Field(description="Equal-tailed.")
    ess_bulk: float | None = Field(description="Effective draws for the centre.")
    ess_tail: float | None = Field(description="Effective draws for the 5% and 95% quantiles.")
    r_hat: float | None = Field(description="Near 1 where the four ensembles agree.")
    mcse: float | None = Field(description="Monte Carlo error of `mean`.")


class Diagnostics(ResponseSchema):
    """What the sampler chose to do."""

    moves: list[str]
    annealed: bool = Field(description="Whether it annealed from the prior, or charted a curve.")
    relabelled: bool = Field(description="Whether exchangeable units were put in order.")
    walkers: int
    draws: int
    divergences: float = Field(
        description="The share of the most cautious Hamiltonian trajectories that diverged."
    )


class PosteriorSummary(ResponseSchema):
    parameters: dict[str, ParameterSummary]
    derived: dict[str, ParameterSummary]
    converged: bool = Field(description="Whether every check passed. If not, see `warnings`.")
    diagnostics: Diagnostics | None


def _nested_lists(array: Any) -> Any:
    return array.tolist() if hasattr(array, "tolist") else array


class PosteriorResponse(ModelResult, PosteriorSummary):
    inverse_temperature: float
    draws: dict[str, Annotated[list[list[float]], BeforeValidator(_nested_lists)]] | None = Field(
        description="By name, as [chain][draw]. Only with `return_draws`."
    )
