"""A model with a value for each parameter, which makes responses and knows their density."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from core.arrays import Array
from core.distributions import FAMILIES
from core.errors import InputError, Path, listed, suggest
from core.language.parser import parse_relation
from core.language.syntax import Node
from core.model import Model, ModelSpec, build_model
from core.prediction.scale import scale_of
from core.prediction.simulate import simulate
from core.study.design import Columns, Design
from core.table import Table

SIMULATED: Path = ("truth",)  # the place of any fault in a simulated table
TRUE_MODEL, _VALUES = ("truth", "model"), ("truth", "values")
_REFERENCE_ROWS = 500


@dataclass(frozen=True)
class Sample:
    columns: Columns  # the response among them
    log_density: Array  # the truth's, of each row

    @property
    def table(self) -> Table:
        return Table(self.columns, SIMULATED)


class Truth:
    """New rows are held out beside fixed reference rows, so that the bases of `poly()` and
    `scale()` and the levels of factors are the same in every sample."""

    def __init__(
        self, spec: ModelSpec, values: Mapping[str, float], design: Design, rng: np.random.Generator
    ) -> None:
        require_simulable(spec, TRUE_MODEL)
        left, right = _sides(spec)
        self.values = values
        self.spec = _declaring(spec, values)
        self.response = _response(left, right, design, values)
        self.has_basis = any(node.is_call("poly", "scale") for node in right.walk())
        self.design = design.without(self.response)
        self._stand_ins = _stand_ins(spec, right)
        self._rng = rng
        self.keep(np.ones(self.design.rows, bool))

    def keep(self, rows: Array) -> None:
        """Narrows the design to some of its given rows."""
        self.design = self.design.keeping(rows)
        reference = self.design.population(_REFERENCE_ROWS)
        self.reference = self.design.columns(reference, self._rng)
        self.reference[self.response] = np.resize(self._stand_ins, len(reference))

    def sample(self, rows: Array, rng: np.random.Generator) -> Sample:
        """A response for each of these rows of the design."""
        count, columns = len(rows), self.design.columns(rows, rng)
        columns[self.response] = np.resize(self._stand_ins, count)
        model = self._model(columns, count)
        if not scale_of(model).undone:
            detail = f"'{self.response}' cannot be recovered from the left side. Name it alone."
            raise InputError("bad_response", detail, TRUE_MODEL)
        theta = self._theta(model, rng)
        responses = simulate(model, theta, rng)[0, -count:]
        if responses.dtype != object and not np.isfinite(responses).all():
            raise _impossible(model, theta[0])
        columns[self.response] = responses
        log_density = self._model(columns, count).all_rows.pointwise(theta)[0, -count:]
        if not np.isfinite(log_density).all():
            raise _impossible(model, theta[0])
        return Sample(columns, log_density)

    def _model(self, columns: Columns, count: int) -> Model:
        joined = {k: np.concatenate([self.reference[k], cells]) for k, cells in columns.items()}
        table = Table(joined, SIMULATED)
        new = np.arange(table.rows) >= table.rows - count
        try:
            return build_model(self.spec, table, TRUE_MODEL, held_out=new)
        except InputError as error:
            if error.field[2:3] in (("parameters",), ("bounds",)):  # see `_declaring`
                error.field = _VALUES
            raise

    def _theta(self, model: Model, rng: np.random.Generator) -> Array:
        """The given values. Group effects that have none are drawn from their distribution."""
        for name in self.values.keys() - set(model.names):
            hint = suggest(name, model.names) or f" It has: {listed(model.names, 20)}."
            detail = f"'{name}' is not a parameter of the true model.{hint}"
            raise InputError("unknown_parameter", detail, (*_VALUES, name))
        given = np.array([[self.values.get(name, np.nan) for name in model.names]], float)
        unset, effects = np.isnan(given[0]), np.zeros(len(model.names), bool)
        for positions in model.effects.values():
            effects[positions] = True
        if missing := np.array(model.names)[unset & ~effects].tolist():
            detail = f"The truth needs a value for: {listed(missing, 20)}."
            raise InputError("missing_parameter", detail, _VALUES)
        theta = given.copy()
        with np.errstate(all="ignore"):
            for drawer in model.priors.drawers:
                if unset[drawer.positions].any():
                    drawer.draw(rng, theta)
                    theta[:, ~unset] = given[:, ~unset]
            # Coordinates can express only weights that sum to 1, and only rising cut points.
            again = model.space.constrain(model.space.unconstrain(theta))
        inside = (model.lower < theta) & (theta < model.upper)
        kept = np.isclose(again, theta, rtol=1e-6, atol=1e-6) | (np.isnan(again) & ~inside.all())
        scales = [name.startswith("sd(") for name in model.names]
        if not kept.all() or (theta[:, scales] < 0).any():
            raise _impossible(model, theta[0])
        return theta


def require_simulable(spec: ModelSpec, path: Path) -> None:
    spec.check(path)
    for option in ("weights", "censored"):
        if getattr(spec, option) is not None:
            detail = f"A study simulates single, uncensored rows. Leave out '{option}'."
            raise InputError("model_form", detail, (*path, option))


def _sides(spec: ModelSpec) -> tuple[Node, Node]:
    if spec.formula is not None:
        return parse_relation(spec.formula, (*TRUE_MODEL, "formula"), "y ~ x")
    if spec.likelihood is not None:
        return parse_relation(spec.likelihood, (*TRUE_MODEL, "likelihood"), "y ~ normal(mu, sigma)")
    detail = "A 'log_likelihood' cannot be simulated. Write the truth as a formula or a statement."
    raise InputError("model_form", detail, (*TRUE_MODEL, "log_likelihood"))


def _declaring(spec: ModelSpec, values: Mapping[str, float]) -> ModelSpec:
    """A value declares a statement's parameter. In a formula, a bound on an sd makes its group
    effects be drawn on the scale of the values, and not at the predictors' means."""
    if spec.formula is not None:
        sds = {name: (0, None) for name in values if name.startswith("sd(")}
        return replace(spec, bounds={**sds, **spec.bounds})
    return replace(spec, parameters=[*spec.parameters, *(k.partition("[")[0] for k in values)])


def _response(left: Node, right: Node, design: Design, values: Mapping[str, float]) -> str:
    names = [name for name in left.names() if name not in (*right.names(), *design.drawn, *values)]
    if not names:
        detail = "The response must be a column of its own: not a predictor, nor a parameter."
        raise left.error("bad_response", detail)
    return next((name for name in names if name not in design.given), names[0])


def _stand_ins(spec: ModelSpec, right: Node) -> Array:
    """Responses that let the model be built before any has been drawn."""
    if spec.levels:
        return np.array(spec.levels, object if isinstance(spec.levels[0], str | bool) else float)
    calls = [node.word for node in right.walk() if node.kind == "call"]
    names = [spec.family or "normal"] if spec.formula is not None else calls
    if any(name.startswith(("ordinal", "categorical")) for name in names):
        detail = "List the response's levels in 'levels': there is no data to find them in."
        raise InputError("levels_needed", detail, (*TRUE_MODEL, "levels"))
    families = (FAMILIES.get(name.removeprefix("zero_inflated_")) for name in names)
    return np.zeros(1) if any(f and f.discrete for f in families) else np.array([0.3, 0.6, 0.4])


def _impossible(model: Model, theta: Array) -> InputError:
    outside = np.array(model.names)[(theta <= model.lower) | (theta >= model.upper)].tolist()
    advice = (
        f"Check the range of {listed(outside, 10)}."
        if outside
        else "Weights must add up to 1, cut points must rise, and every argument of the"
        " distribution must stay finite and in its range for all the predictors."
    )
    return InputError("out_of_range", f"The truth's values give no distribution. {advice}", _VALUES)
