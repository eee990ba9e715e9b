"""The one `Model` that formulas and statements both become."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from core.algebra import Expr
from core.algebra.expression import operations
from core.algebra.functions import JUMPS
from core.arrays import Array
from core.distributions.law import Law
from core.errors import Notice, Path
from core.kernel.linear import Inputs
from core.kernel.reduce import reduce_rows
from core.kernel.repeats import merge_repeats
from core.kernel.rowsum import RowSum
from core.kernel.surface import Surface
from core.model.censoring import read_censoring
from core.model.draft import Draft
from core.model.frame import Frame
from core.model.priors import Priors
from core.model.response import Response
from core.model.space import Space, unconstrained
from core.model.spec import ModelSpec


@dataclass(frozen=True, eq=False)
class Model:
    """`theta` is the vector of parameters as the user named them, in the order of `names`.

    A `point` is the same in the unconstrained coordinates of `space`: first the `fixed`
    coordinates, then the group effects.
    """

    spec: ModelSpec
    path: Path  # of the model in the request, for errors
    frame: Frame
    notices: list[Notice]

    names: list[str]
    lower: Array
    upper: Array
    space: Space
    start: Array  # a theta strictly inside its range, from the user's values where there are any
    given_start: Array  # the user's values, NaN elsewhere
    basis: Array  # fixed × fixed: directions along which the designs are orthonormal
    aliased: Array  # the coefficients of a formula that earlier columns determine
    effects: dict[str, Array]  # the group effects, by name: levels × positions in theta
    exchangeable: list[Array]  # see `symmetry`
    derived: dict[str, RowSum]  # each a surface of theta
    priors: Priors

    inputs: Inputs  # over the frame's rows
    response: Response | None  # None, as are the next two, for a `log_likelihood` model
    law: Law | None
    y: Expr | None  # the response's symbol
    expression: Expr  # one row's log-likelihood
    weights: Array  # of the frame's rows
    log_jacobian: float
    censored: dict[str, int] | None

    @property
    def has_start(self) -> bool:
        """Whether the user gave any."""
        return bool(self.spec.start) and not np.isnan(self.given_start).all()

    @cached_property
    def n(self) -> int:
        return self.frame.n if self.weights is self.frame.weights else int(self.weights.sum())

    @property
    def fixed(self) -> int:
        """How many coordinates are not group effects."""
        return self.space.fixed

    @property
    def d(self) -> int:
        """How many parameters maximum likelihood estimates."""
        return self.fixed - len(self.aliased)

    @property
    def own_names(self) -> list[str]:
        """Of the parameters that are not group effects."""
        return [self.names[at] for at in self.space.reported.tolist()]

    @property
    def censored_rows(self) -> int:
        return self.n - self.censored["none"] if self.censored else 0

    @property
    def censoring(self) -> Array:
        """For each of the frame's rows, its code in `censoring.KINDS`."""
        return read_censoring(Draft(self.spec, self.frame, self.path))

    @cached_property
    def all_rows(self) -> RowSum:
        """The log-likelihood of each of the frame's rows, held-out ones too."""
        return RowSum(self.expression, self.inputs, self.weights)

    @cached_property
    def _merged(self) -> tuple[RowSum, Array | None]:
        if self.all_rows.plain or self.weights.all():
            return merge_repeats(self.all_rows)
        (fitted,) = self.weights.nonzero()
        return merge_repeats(self.all_rows.take(fitted, self.weights[fitted]))

    @cached_property
    def rows(self) -> RowSum:
        """The log-likelihood of each distinct fitted row, weighted by how often it occurs."""
        return self._merged[0]

    @cached_property
    def distinct_row(self) -> Array:
        """For each of the frame's rows, its place in `rows`, or −1 if it is held out."""
        codes, destination = self._merged[1], np.full(len(self.weights), -1)
        destination[self.weights != 0] = np.arange(self.rows.rows) if codes is None else codes
        return destination

    @cached_property
    def likelihood(self) -> Surface:
        """The summed log-likelihood of theta, given the group effects, by the fastest route."""
        return reduce_rows(self.rows)

    @property
    def log_likelihood(self) -> Surface:
        """The same, of a point."""
        return unconstrained(self.likelihood, self.space)

    @property
    def log_prior(self) -> Surface:
        """The prior density of a point."""
        return unconstrained(self.priors.surface, self.space, jacobian=True)

    @cached_property
    def smooth(self) -> bool:
        """False where the density may jump as a parameter moves."""
        return not any(
            node.symbols & part.variables.keys()
            for part in [self.rows, *self.priors.parts]
            for node in operations(part.expression, JUMPS)
        )

    def reweighted(self, weights: Array) -> "Model":
        """The same model and priors, with each of the frame's rows counted so many times."""
        return replace(self, weights=weights)
