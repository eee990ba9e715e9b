"""The priors of a simplex and of a correlation matrix."""

import math

import numpy as np

from core.algebra import Expr
from core.algebra.functions import lgamma, log, weigh
from core.arrays import Array
from core.kernel.linear import Inputs
from core.kernel.rowsum import RowSum
from core.language.constants import read_number
from core.model.covariance import draw_lkj, lkj_log_constant
from core.model.draft import Draft, Drawer, Slot
from core.model.prior import prior_call, subject_of

_LEAST_WEIGHT = 1e-300  # small shapes give weights that underflow


def dirichlet_prior(slot: Slot, draft: Draft) -> tuple[RowSum, Drawer]:
    call, count = prior_call(slot, draft), len(slot.positions)
    shapes = np.array([read_number(child) for child in call.children])
    named = call.word == "dirichlet" or (call.word == "beta" and len(shapes) == count == 2)
    if not named or len(shapes) not in (1, count) or (shapes <= 0).any():
        detail = f"'{slot.key}' is a simplex: its prior is dirichlet, with {count} numbers above 0."
        raise call.error("bad_prior", detail)
    shapes = np.resize(shapes, count)
    inputs = Inputs(count)
    weight, shape = inputs.bind(subject_of(slot)), inputs.bind(shapes)
    density = weigh(shape - 1, log(weight)) - lgamma(shape) + lgamma(shapes.sum()) / count

    def draw(rng: np.random.Generator, theta: Array) -> None:
        theta[:, slot.positions] = rng.dirichlet(shapes, len(theta)).clip(_LEAST_WEIGHT)

    return RowSum(density, inputs, np.ones(count)), Drawer(slot.positions, np.empty(0, int), draw)


def lkj_prior(slot: Slot, draft: Draft) -> tuple[RowSum, Drawer]:
    """The slot's subject is the log determinant of the correlation matrix."""
    call = prior_call(slot, draft)
    eta = read_number(call.children[0]) if call.is_call("lkj") and len(call.children) == 1 else 0
    if not eta > 0:
        detail = f"The prior of '{slot.key}' is lkj(eta), with eta above 0. lkj(1) is uniform."
        raise call.error("bad_prior", detail)
    size = (1 + math.isqrt(1 + 8 * len(slot.positions))) // 2
    assert isinstance(slot.subject, Expr)
    density = (eta - 1) * slot.subject - lkj_log_constant(size, eta)

    def draw(rng: np.random.Generator, theta: Array) -> None:
        theta[:, slot.positions] = draw_lkj(rng, size, eta, len(theta))

    return RowSum(density, draft.inputs, np.ones(1)), Drawer(slot.positions, np.empty(0, int), draw)


JOINT_PRIORS = {"simplex": dirichlet_prior, "correlation": lkj_prior}
