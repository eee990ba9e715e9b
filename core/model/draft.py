"""The parameters of a model under construction. Formulas and statements both fill a draft."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeVar

import numpy as np

from core import limits
from core.algebra import Expr, symbol
from core.arrays import Array
from core.distributions.family import REAL, Domain
from core.errors import InputError, Notice, Path, TooLargeError, listed, suggest
from core.kernel.linear import Inputs
from core.kernel.predictor import Predictor
from core.kernel.rowsum import RowSum
from core.language.constants import write_call
from core.model.frame import Frame
from core.model.spec import ModelSpec
from core.model.terms import squeeze
from core.model.transforms import Transform, ordered_transform, simplex_transform

MOST_SUGGESTIONS = 5000  # names to search for the one nearest a misspelt one
T = TypeVar("T")
Shape = Literal["free", "simplex", "ordered", "correlation"]


@dataclass(eq=False)
class Slot:
    """Parameters that take one prior, and the key under which it is given and echoed."""

    key: str
    positions: Array
    text: str | None  # None where the user gave no prior and there is no default
    shape: Shape = "free"
    # What the prior is a distribution of, if not the parameters themselves.
    subject: Predictor | Expr | None = None
    rows: Array | None = None  # for one parameter per level, the level of each row
    harmless: bool = False  # a prior that can neither be at fault nor narrow a range
    # Gives a harmless default its subject, which a fit by maximum likelihood never needs.
    deferred: Callable[[], Predictor] | None = None


@dataclass(frozen=True, eq=False)
class Drawer:
    """Fills some columns of `theta` from their prior, once those that it `needs` are filled."""

    positions: Array
    needs: Array
    draw: Callable[[np.random.Generator, Array], None]


class Draft:
    def __init__(self, spec: ModelSpec, frame: Frame, path: Path) -> None:
        self.spec, self.frame, self.path, self.inputs = spec, frame, path, Inputs(frame.rows)
        self.names: list[str] = []
        self.lower: list[float] = []
        self.upper: list[float] = []
        self.start: list[float] = []  # NaN until something suggests one
        # Limits that the data sets. Unlike bounds, they do not renormalise a prior.
        self.data_limits: dict[int, tuple[float, float]] = {}
        self.slots: list[Slot] = []
        # By key, the arguments of the priors that may refer to columns and other parameters.
        self.prior_arguments: dict[str, tuple[Expr, ...]] = {}
        self.transforms: list[Transform] = []
        self.joint_priors: list[RowSum] = []  # those that have no text
        self.drawers: list[Drawer] = []
        self.effects: dict[str, Array] = {}  # by name: levels × positions
        self.roots: list[tuple[Array, Array]] = []  # of designs, with positions
        # Sets of units, such as mixture components, that may trade places: units × positions.
        self.exchangeable: list[Array] = []
        self.notices: list[Notice] = []
        self._keys: dict[str, list[int]] = {}
        self._squeezed: dict[str, str] = {}
        self._squeezed_count = 0  # of the keys in it; most models never need any
        self._taken: set[str] = set()
        self._bounded = set(map(squeeze, self.spec.bounds))
        self._unused_priors = set(self.spec.priors)
        self._offered: list[str] = []

    @property
    def joint(self) -> Array:
        """Which parameters have a range that depends on others."""
        joint = np.zeros(len(self.names), bool)
        for transform in self.transforms:
            joint[transform.positions] = True
        return joint

    def add(
        self,
        names: Sequence[str],
        domain: Domain = REAL,
        start: list[float] | float = math.nan,
        aliases: Sequence[str] = (),
    ) -> Array:
        """New parameters. In `start` and `bounds`, an alias stands for all of them."""
        positions = np.arange(len(self.names), len(self.names) + len(names))
        if len(self.names) + len(names) > limits.PARAMETERS + limits.GROUP_EFFECTS:
            detail = f"The model has more than {limits.GROUP_EFFECTS:,} parameters, the limit."
            raise TooLargeError("too_many_parameters", detail, self.path)
        for position, name in zip(positions.tolist(), names, strict=True):
            if name in self._taken:
                detail = (
                    f"Two parameters would be named '{name}'. Rename the column, or leave out the"
                    " repeated term."
                )
                raise InputError("name_clash", detail, self.path)
            self._taken.add(name)
            self._keys.setdefault(name, []).append(position)
        if aliases:
            self.alias(positions, [key for key in aliases if key not in names])
        self.names += names
        self.lower += [domain.lower] * len(names)
        self.upper += [domain.upper] * len(names)
        self.start += start if isinstance(start, list) else [start] * len(names)
        return positions

    def alias(self, positions: Array, keys: Sequence[str]) -> None:
        for key in keys:
            self._keys.setdefault(key, []).extend(positions.tolist())

    def add_vector(self, name: str, labels: Sequence[object], shape: Shape, start: Array) -> Array:
        """A simplex or an increasing sequence."""
        positions = self.add([f"{name}[{label}]" for label in labels], REAL, start.tolist(), [name])
        transform = simplex_transform if shape == "simplex" else ordered_transform
        self.transforms.append(transform(positions))
        return positions

    def add_weights(self, name: str, count: int) -> Array:
        """The weights of a mixture, with their slot."""
        weights = self.add_vector(name, range(1, count + 1), "simplex", np.full(count, 1 / count))
        key, text = self.given_prior(name) or (name, write_call("dirichlet", [1] * count))
        self.slots.append(Slot(key, weights, text, "simplex"))
        return weights

    def scalar(self, position: int) -> Expr:
        self.inputs[f"p{position}"] = int(position)
        return symbol(f"p{position}")

    def restrict(self, positions: Array, lower: float, upper: float, field: Path) -> None:
        for position in positions.tolist():
            low, high = max(self.lower[position], lower), min(self.upper[position], upper)
            if not low < high:
                detail = (
                    f"No value is left for '{self.names[position]}': its prior, its bounds and the"
                    f" argument that it fills need it above {low:g} and below {high:g}."
                )
                raise InputError("empty_range", detail, field)
            self.lower[position], self.upper[position] = low, high

    def given_prior(self, *keys: str) -> tuple[str, str] | None:
        """The user's key and prior, under the first of `keys` that has one."""
        self._offered += keys
        priors, found = self.spec.priors, None
        for key in reversed(keys) if priors else ():
            if (given := key if key in priors else self._spelt_otherwise(key)) is not None:
                self._unused_priors.discard(given)
                found = given, priors[given]
        return found

    def has_bounds(self, *keys: str) -> bool:
        return bool(self._bounded) and not self._bounded.isdisjoint(map(squeeze, keys))

    def add_slot(
        self, position: int, default: str | None, *aliases: str, rows: Array | None = None
    ) -> None:
        """The user's prior for one parameter, or else the default."""
        name = self.names[position]
        key, text = self.given_prior(name, *aliases) or (name, default)
        self.slots.append(Slot(key, np.array([position]), text, rows=rows))

    def require_priors_used(self) -> None:
        if self._unused_priors:
            key = next(key for key in self.spec.priors if key in self._unused_priors)
            raise self._unknown(key, "priors", self._offered)

    def find(self, key: str) -> list[int] | None:
        """The parameters that a name or an alias stands for."""
        if key in self._keys:
            return self._keys[key]
        if self._squeezed_count < len(self._keys):
            self._squeezed = {squeeze(each): each for each in reversed(self._keys)}
            self._squeezed_count = len(self._keys)
        return self._keys.get(self._squeezed.get(squeeze(key), key))

    def resolve(self, option: str, given: Mapping[str, T]) -> list[tuple[str, Array, T]]:
        """The entries of `start` or `bounds`, the general before the particular."""
        entries = []
        for key, value in given.items():
            if (found := self.find(key)) is None:
                raise self._unknown(key, option, list(self._keys))
            entries.append((key, np.array(found), value))
        return sorted(entries, key=lambda entry: -len(entry[1]))

    @cached_property
    def _priors(self) -> dict[str, str]:
        return {squeeze(key): key for key in self.spec.priors}

    def _spelt_otherwise(self, key: str) -> str | None:
        given = self._priors.get(squeeze(key))
        return None if given in self._keys else given  # then it names another parameter

    def _unknown(self, key: str, option: str, known: Sequence[str]) -> InputError:
        known = list(dict.fromkeys(known[:MOST_SUGGESTIONS]))
        hint = suggest(key, known) or f" It has: {listed(known, 20) or 'no parameters'}."
        detail = f"'{option}' names '{key}', which the model does not use.{hint}"
        return InputError("unknown_parameter", detail, (*self.path, option, key))
