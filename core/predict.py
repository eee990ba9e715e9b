"""Predictions for new rows, and checks of a model against the data that it was fitted to."""

import math
from dataclasses import dataclass

import numpy as np

from core.arrays import Array, side_by_side
from core.errors import Notice
from core.kernel.blas import one_blas_thread
from core.model import Model
from core.posterior import Posterior, sample_posterior
from core.prediction.batches import NewRows, read_new_rows
from core.prediction.checks import Checks, check_fit
from core.prediction.levels import Cell, levels_of
from core.prediction.rows import Fields, Forecaster, log_densities
from core.prediction.scale import scale_of
from core.sample.options import SamplerOptions
from core.table import Table

_CELLS = 2**24  # draws × new rows, unless that would leave too few draws
_FEWEST_DRAWS, _USUAL_DRAWS = 1024, 16_384

_ONLY_DENSITY = "A 'log_likelihood' has no response, so it gives only a density."
_NO_POSTERIOR = "There are no posterior draws; see 'warnings'."
_NO_DENSITY = "Every draw gives this response a density of 0, or some give an infinite one."


@dataclass(frozen=True)
class Prediction:
    """`cause` says why a field is None, unless the family or the row never has that field."""

    mean: float | None = None
    mean_interval: tuple[float, float] | None = None
    median: Cell | None = None
    interval: tuple[Cell | None, Cell | None] | None = None
    probabilities: dict[str, float] | None = None
    most_likely: Cell | None = None
    log_density: float | None = None
    new_group: bool = False
    cause: str | None = None


@dataclass(frozen=True, kw_only=True)
class Predictions(Posterior):
    predictions: list[Prediction]
    held_out_loss: float | None = None
    held_out_se: float | None = None
    held_out_n: int = 0
    checks: Checks | None = None


@one_blas_thread
def predict(
    model: Model,
    new_data: Table | None = None,
    options: SamplerOptions = SamplerOptions(),  # noqa: B008 - it is frozen
    *,
    checks: bool = True,
    inverse_temperature: float = 1.0,
    level: float = 0.95,
    seed: int = 0,
) -> Predictions:
    """The posterior as `sample_posterior` gives it, with one prediction for each new row."""
    count = new_data.rows if new_data else 0
    wanted = max(_USUAL_DRAWS, int(8 * options.min_ess))  # a chain's draws are not all effective
    draws = min(max(_CELLS // max(count, 1), _FEWEST_DRAWS), wanted)
    draws = max(min(draws, _CELLS // max(len(model.names), 1)), _FEWEST_DRAWS)
    new = read_new_rows(model, new_data, draws) if new_data else None
    posterior = sample_posterior(
        model, options, inverse_temperature=inverse_temperature, level=level, seed=seed
    )
    if posterior.draws is None:
        return Predictions(**vars(posterior), predictions=[Prediction(cause=_NO_POSTERIOR)] * count)

    ordering, checking, predicting = np.random.default_rng([seed, 1]).spawn(3)
    theta = _shuffled(model, posterior, draws, ordering)
    found, warnings = check_fit(model, theta, level, checking) if checks else (None, [])
    predictions = _predictions(model, new, theta, draws, level, predicting) if new else []
    loss = _loss(predictions, new.weights) if new else {}
    warnings = [*posterior.warnings, *warnings, *_notices(model, predictions, loss)]
    fields: Fields = vars(posterior) | loss | {"warnings": warnings}
    return Predictions(**fields, predictions=predictions, checks=found)


def _shuffled(model: Model, posterior: Posterior, most: int, rng: np.random.Generator) -> Array:
    """Draws × parameters, in an order that makes the first few a fair sample."""
    assert posterior.draws is not None
    assert posterior.diagnostics
    chosen = rng.permutation(posterior.diagnostics.draws)[:most]
    return side_by_side(posterior.draws, model.names, chosen)


def _predictions(
    model: Model, new: NewRows, theta: Array, draws: int, level: float, rng: np.random.Generator
) -> list[Prediction]:
    found = [Prediction()] * len(new.observed)
    for row, name in new.missing.items():
        found[row] = Prediction(cause=f"'{name}' is null in this row.")
    forecaster = Forecaster(level, levels_of(model), _is_whole(model))
    for batch in new.batches:
        # A new group's effect is noise that further passes over the same draws can lessen.
        passes = max(draws // len(theta), 1) if batch.is_new.any() else 1
        again = [rng.permutation(theta) for _ in range(passes - 1)]
        extended = batch.groups.extend(np.vstack([theta, *again]), rng)
        densities = np.full(len(batch.positions), np.nan)
        if (observed := np.flatnonzero(new.observed[batch.positions])).size:
            densities[observed] = log_densities(batch, extended, observed)
        for row, fields, density, is_new in zip(
            batch.positions.tolist(),
            forecaster.predict(batch, extended, rng),
            densities.tolist(),
            batch.is_new.tolist(),
            strict=True,
        ):
            causes = [fields.get("cause"), _ONLY_DENSITY if model.law is None else None]
            causes.append(_NO_DENSITY if math.isinf(density) else None)
            found[row] = Prediction(
                **{name: value for name, value in fields.items() if name != "cause"},
                cause=" ".join(filter(None, causes)) or None,
                log_density=density if math.isfinite(density) else None,
                new_group=is_new,
            )
    return found


def _is_whole(model: Model) -> bool:
    if model.response is None or not scale_of(model).undone:
        return True
    values = model.frame[model.response.column].as_numbers
    return bool((values == np.floor(values)).all())


def _loss(predictions: list[Prediction], weights: Array) -> Fields:
    rows = np.flatnonzero(weights)
    losses = -np.array([predictions[row].log_density for row in rows.tolist()], float)
    n = int(weights.sum())
    if not n or np.isnan(losses).any():
        return {"held_out_n": n}
    loss = float(losses @ weights[rows] / n)
    se = math.sqrt((losses - loss) ** 2 @ weights[rows] / (n * (n - 1.0))) if n > 1 else None
    return {"held_out_loss": loss, "held_out_se": se, "held_out_n": n}


def _notices(model: Model, predictions: list[Prediction], loss: Fields) -> list[Notice]:
    notices = []
    if model.response and not scale_of(model).undone:
        message = f"'{model.response.node.text}' cannot be undone, so it is what is predicted."
        notices.append(Notice("response_not_inverted", message))
    if count := sum(each.new_group for each in predictions):
        message = (
            f"{count:,} of {len(predictions):,} new rows are in groups that the data does not have."
            " Their effects are drawn from the population of groups."
        )
        notices.append(Notice("new_groups", message))
    empty = [
        row
        for row, each in enumerate(predictions, 1)
        if each.interval is None and each.probabilities is None and each.log_density is None
    ]
    if empty:
        message = (
            f"{len(empty):,} of {len(predictions):,} new rows have no prediction, first row"
            f" {empty[0]}. Each has its 'cause'."
        )
        notices.append(Notice("rows_not_predicted", message))
    if loss.get("held_out_n") and "held_out_loss" not in loss:
        message = "A new row has no finite log density, so there is no held-out loss."
        notices.append(Notice("not_finite", message))
    return notices
