"""What it means to make a prior some times wider, for every family.

Its spread grows about the same centre, on the scale where the parameter is unbounded: itself, its
log or its logit. A prior that has only a scale, and starts at zero, is stretched away from zero.
"""

import math
from collections.abc import Sequence, Set
from dataclasses import replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import polygamma

from core.language.constants import parse_call, read_number, write_call, write_number
from core.language.syntax import Node
from core.model import Model, ModelSpec
from core.model.defaults import tidy

# The argument that sets the spread, and the power of the factor that it takes.
_SPREADS = {"exponential": (0, -1), "weibull": (0, -1)} | dict.fromkeys(
    (
        *("normal", "gaussian", "student_t", "cauchy", "laplace", "lognormal"),
        *("half_normal", "half_cauchy", "half_student_t"),
    ),
    (-1, 1),
)
# Which arguments are shapes of gamma variables. All the arguments grow together, keeping the mean.
_SHAPES = dict.fromkeys(("gamma", "inverse_gamma", "lkj"), slice(1)) | dict.fromkeys(
    ("beta", "dirichlet"), slice(None)
)


def widened(model: Model, factor: float) -> ModelSpec:
    """The same model with every prior, defaults too, `factor` times as wide. Bounds stay."""
    spec, parameters = model.spec, {name.partition("[")[0] for name in model.names}
    priors = dict(model.priors.texts)
    for key, text in priors.items():
        call = parse_call(_bounded(text, spec.bounds.get(key)), (*model.path, "priors", key))
        # A standardised effect takes its width from the scale that multiplies it.
        if not (key in model.effects and _numbers(call.children[-2:]) == [0, 1]):
            priors[key] = widen(call, factor, parameters)
    moved = any(text.startswith("uniform") for text in priors.values())
    return replace(
        spec,
        priors=priors,
        start={} if moved else spec.start,  # it might now lie outside the prior
        group_effects=None if spec.formula else list(model.effects),
    )


def widen(call: Node, factor: float, parameters: Set[str] = frozenset()) -> str:
    """A spread that depends on `parameters` is left to their own priors, and so widens once."""
    family, arguments = call.word, call.children
    index, power = _SPREADS.get(family, (None, 0))
    spreads = arguments if index is None else [arguments[index]]
    if any(node.word in parameters for each in spreads for node in _references(each)):
        return call.source.text
    if index is not None:
        return _write(family, arguments, [factor**power if a in spreads else 1 for a in arguments])
    if family in _SHAPES:
        shapes = _numbers(arguments[_SHAPES[family]])
        gain = _concentration(shapes, factor) if shapes else factor**-2
        return _write(family, arguments, [gain] * len(arguments))
    return _uniform(arguments, factor) if family == "uniform" else call.source.text


def _uniform(ends: Sequence[Node], factor: float) -> str:
    numbers = _numbers(ends)
    if numbers == [0, 1]:  # of a probability
        return widen(parse_call("beta(1, 1)", ()), factor)
    if [0] in (_numbers(ends[:1]), _numbers(ends[1:])):
        return _write("uniform", ends, [factor, factor])
    if numbers:
        middle, reach = sum(numbers) / 2, factor * (numbers[1] - numbers[0]) / 2
        return write_call("uniform", (middle - reach, middle + reach))
    (a, b), near, far = ends, (1 + factor) / 2, (1 - factor) / 2
    return f"uniform({_times(a, near)} + {_times(b, far)}, {_times(a, far)} + {_times(b, near)})"


def _concentration(shapes: Sequence[float], factor: float) -> float:
    """The multiple of gamma shapes that makes the variables' logs `factor` times as spread."""

    def log_variance(log_gain: float) -> float:
        return math.log(polygamma(1, np.multiply(shapes, math.exp(log_gain))).sum())

    reach = 2 * abs(math.log(factor)) + 1  # the variance goes as 1 / shape to 1 / shape²
    wanted = log_variance(0) + 2 * math.log(factor)
    return tidy(math.exp(brentq(lambda x: log_variance(x) - wanted, -reach, reach)))


def _bounded(text: str, bounds: Sequence[float | None] | None) -> str:
    """A flat prior between two bounds is a uniform."""
    family, (lower, upper) = text.partition("(")[0].strip(), bounds or (None, None)
    if family == "half_flat":
        lower = max(lower or 0, 0)
    if family not in ("flat", "half_flat") or lower is None or upper is None:
        return text
    return write_call("uniform", (lower, upper))


def _references(node: Node) -> list[Node]:
    return [each for each in node.walk() if each.kind in ("name", "index")]


def _numbers(nodes: Sequence[Node]) -> list[float] | None:
    return None if any(map(_references, nodes)) else list(map(read_number, nodes))


def _times(node: Node, multiple: float) -> str:
    if number := _numbers([node]):
        return write_number(multiple * number[0])
    text = node.source.text[node.start : node.end]  # with any backticks
    return text if multiple == 1 else f"{write_number(multiple)} * ({text})"


def _write(family: str, arguments: Sequence[Node], multiples: Sequence[float]) -> str:
    return f"{family}({', '.join(map(_times, arguments, multiples))})"
