"""Keeps a mixture's components from collapsing onto the ties of a rounded response.

A component that narrows onto m equal rows gains a factor of σ⁻ᵐ, which outgrows its default prior.
At half the rounding step it already has all the density that the data can show.
"""

import math
from dataclasses import replace

import numpy as np

from core.distributions.family import Role
from core.distributions.law import Mixture
from core.errors import Notice
from core.mle import fit_mle
from core.model import Model, build_model
from core.model.defaults import guess, tidy

_FEWEST_VALUES = 5  # distinct ones, to show a step
_LIKE_STEPS = 2  # a ratio, up to which one floor serves all values
_CLEARANCE = 0.7  # of a fitted scale
_NEGLIGIBLE = -5  # nats, of a spike beside a component that is not needed


def with_floors(model: Model) -> Model:
    """The model to sample: built anew with a lower bound on each scale that needs one, unless the
    user has chosen its prior or its bounds."""
    if not (isinstance(model.law, Mixture) and model.response) or model.law.discrete:
        return model
    spec, frame = model.spec, model.frame
    bounded, floors = {_stem(key) for key in spec.bounds}, dict[str, float]()
    for role in ("scale", "log_scale"):
        default = guess(role, model.response.values, frame, (0, 2)).prior
        texts = model.priors.texts.items()
        keys = [key for key, text in texts if text == default and _stem(key) not in bounded]
        if keys and (floor := _floor(model, role, keys)):
            floors |= dict.fromkeys(keys, floor)
    if not floors:
        return model
    lowest = {_stem(key): floor for key, floor in floors.items()}
    spec = replace(
        spec,
        bounds={**spec.bounds, **{key: (floor, None) for key, floor in floors.items()}},
        start={k: v for k, v in spec.start.items() if v > lowest.get(_stem(k), -math.inf)},
    )
    floored = build_model(spec, frame.table, model.path, frame.kept, frame.held_out)
    kept = ", ".join(f"{key} above {floor:g}" for key, floor in floors.items())
    message = (
        f"The response is rounded, so the posterior keeps {kept}. Otherwise a component would"
        " collapse onto equal rows. Give 'bounds' to choose another limit."
    )
    return replace(floored, notices=[*floored.notices, Notice("scale_floor", message)])


def _stem(key: str) -> str:
    return key.partition("[")[0].strip()


def _floor(model: Model, role: Role, keys: list[str]) -> float | None:
    """None unless the response is on a grid, and has ties enough for a spike to hold some mass."""
    assert model.response
    y, weights = model.response.values[model.frame.fitted], model.weights[model.frame.fitted]
    values, places = np.unique(y, return_inverse=True)
    if len(values) < _FEWEST_VALUES or (role == "log_scale" and values[0] <= 0):
        return None
    gaps, counts = np.diff(values), np.bincount(places, weights)
    step = np.sort(gaps)[len(gaps) // 4]
    if np.mean(np.abs(gaps / step - np.round(gaps / step)) < 0.01) < 0.9:
        return None
    finest = step
    if role == "log_scale":  # where a step shrinks as the value grows
        y, step, finest = np.log(y), step / values[counts.argmax()], step / values[-1]
    ties, depth = counts.max() - 1, math.log(1.25 * math.sqrt(np.cov(y, aweights=weights)) / step)
    if not (ties > depth and ties * (ties / 2 - depth) > _NEGLIGIBLE):
        return None
    if step > _LIKE_STEPS * finest:
        return tidy(min(step / 2, _CLEARANCE * _narrowest(model, keys, finest / 2)))
    return tidy(step / 2)


def _narrowest(model: Model, keys: list[str], least: float) -> float:
    """Of the fitted scales that have not collapsed. A component among the large values may well be
    narrower than a step at the commonest one."""
    fitted = fit_mle(model, profile_ends=False).parameters
    scales = [each.estimate for name, each in fitted.items() if {name, _stem(name)} & {*keys}]
    return min((scale for scale in scales if scale and scale > least), default=math.inf)
