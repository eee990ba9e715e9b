"""From the priors' text to one log density, and to draws from it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

import numpy as np

from core.algebra import Expr, add, constant
from core.algebra.functions import barrier, lgamma, log, log1mexp, weigh
from core.arrays import Array
from core.distributions import family_of
from core.distributions.family import REAL, Family
from core.errors import InputError
from core.kernel.linear import Inputs
from core.kernel.predictor import Lookup, Predictor
from core.kernel.rowsum import Kernel, RowSum, take_rows
from core.kernel.surface import Total
from core.language.constants import parse_call, read_number
from core.language.syntax import Node
from core.model.covariance import draw_lkj, lkj_log_constant
from core.model.domains import constrain_argument, positions_of
from core.model.draft import Draft, Drawer, Slot

_REJECTION_ROUNDS = 30


@dataclass(frozen=True)
class Priors:
    texts: dict[str, str]  # as they can be sent back
    missing: dict[str, Array]  # parameters with no prior, by key
    improper: list[str]
    parts: list[RowSum]  # of the parameters; they add up to the log prior
    drawers: list[Drawer]
    log_concave: bool

    @property
    def surface(self) -> Total:
        return Total(self.parts)

    def draw(self, rng: np.random.Generator, fallback: Array) -> Array:
        """One draw for each row of `fallback`, which stands in where a prior is improper."""
        theta = fallback.copy()
        with np.errstate(all="ignore"):
            for drawer in self.drawers:
                drawer.draw(rng, theta)
        return theta


@dataclass
class _Read:
    """A slot's prior as a family with arguments over one row for each of its parameters."""

    slot: Slot
    call: Node
    family: Family
    arguments: tuple[Expr, ...]
    inputs: Inputs
    guards: list[Expr]

    @property
    def is_fixed(self) -> bool:
        return all(argument.op == "constant" for argument in self.arguments)

    @property
    def support(self) -> tuple[float, float]:
        if self.family.name == "uniform":  # NaN, and so no limit, for an end that varies
            lower, upper = (argument.number for argument in self.arguments)
            return float(np.fmax(lower, -math.inf)), float(np.fmin(upper, math.inf))
        return self.family.support.lower, self.family.support.upper


def build_priors(draft: Draft) -> Priors:
    """Also narrows each parameter's range to its prior's support, and suggests starts."""
    draft.require_priors_used()
    parts, drawers, reads = list(draft.joint_priors), list(draft.drawers), []
    for slot in draft.slots:
        if slot.text is None:
            continue
        call = parse_call(slot.text, (*draft.path, "priors", slot.key))
        if slot.shape in ("simplex", "correlation"):
            part, drawer = (_dirichlet if slot.shape == "simplex" else _lkj)(slot, call, draft)
            parts.append(part)
            drawers.append(drawer)
        else:
            reads.append(_read(slot, call, draft))

    shared: dict[tuple[str, bool], list[tuple[_Read, float]]] = {}
    for read in reads:
        log_mass = _log_mass(read, draft)
        if read.is_fixed and not isinstance(read.slot.subject, Expr):
            kind = (read.family.name, read.slot.key.partition("[")[0] in draft.effects)
            shared.setdefault(kind, []).append((read, log_mass.number))
        else:
            subject = (
                read.inputs.bind(_subject(read.slot))
                if not isinstance(read.slot.subject, Expr)
                else read.slot.subject
            )
            density = read.family.log_density(subject, *read.arguments) - log_mass
            if read.family.within:
                read.guards.append(read.family.within(subject, *read.arguments))
            density = add(density, *map(barrier, read.guards))
            parts.append(RowSum(density, read.inputs, np.ones(read.inputs.rows)))
        if read.family.proper:
            drawers.append(_drawer(read, draft))
    parts += [_together(same, len(draft.names)) for same in shared.values()]
    return Priors(
        {slot.key: slot.text for slot in draft.slots if slot.text is not None},
        {slot.key: slot.positions for slot in draft.slots if slot.text is None},
        [
            read.slot.key
            for read in reads
            if not read.family.proper and not _is_bounded(read, draft)
        ],
        [part for part in parts if part.variables or part.value(np.zeros((1, 0))).any()],
        _in_order(drawers, draft),
        all(read.is_fixed and read.family.name in ("normal", "laplace", "flat") for read in reads),
    )


def _read(slot: Slot, call: Node, draft: Draft) -> _Read:
    family = family_of(call)
    if family.discrete:
        detail = f"Parameters are continuous, so '{family.name}' cannot be a prior."
        raise call.error("discrete_prior", detail)
    arguments = draft.prior_arguments.get(slot.key) or tuple(
        constant(read_number(child)) for child in call.children
    )
    subject = [slot.subject] if isinstance(slot.subject, Expr) else []
    read = _Read(
        slot, call, family, arguments, _by_level(slot, [*arguments, *subject], call, draft), []
    )
    for position, (argument, child) in enumerate(zip(arguments, call.children, strict=True)):
        wanted = family.argument(position)
        if read.inputs.is_data(argument):
            values = (
                np.array([argument.number]) if not argument.symbols else read.inputs.data(argument)
            )
            if not wanted.domain.contains(values).all():
                detail = (
                    f"In {family.signature}, '{wanted.name}' must be {wanted.domain.description}."
                )
                raise child.error("bad_argument", detail)
        else:
            read.guards += constrain_argument(
                argument, wanted.domain, read.inputs, draft, child.source.field
            )
    if not read.support[0] < read.support[1]:
        raise call.error("bad_argument", "In uniform(lower, upper), 'lower' must be below 'upper'.")
    combined = isinstance(slot.subject, Predictor) or slot.shape == "ordered"
    if combined and read.support != (-math.inf, math.inf):
        detail = f"'{slot.key}' needs a prior over all numbers, such as a normal or a student_t."
        raise call.error("bad_prior", detail)
    if isinstance(slot.subject, Expr) and read.support != (0, math.inf):
        detail = f"'{slot.key}' needs a prior over all positive numbers, such as a half_normal."
        raise call.error("bad_prior", detail)
    if slot.subject is None:
        draft.restrict(slot.positions, *read.support, call.source.field)
    return read


def _by_level(slot: Slot, exprs: Sequence[Expr], call: Node, draft: Draft) -> Inputs:
    """What a prior's arguments refer to, with one row for each of the slot's parameters."""
    used = {name: draft.inputs[name] for expr in exprs for name in expr.symbols}
    varying = [each for each in used.values() if not isinstance(each, int)]
    if not varying:
        return Inputs(len(slot.positions), used)
    levels = np.zeros(draft.frame.rows, int) if slot.rows is None else slot.rows
    rows = np.flatnonzero(levels >= 0)
    first = rows[np.unique(levels[rows], return_index=True)[1]]
    for each in varying:
        for array in each.arrays if isinstance(each, Predictor) else [each]:
            if (differs := array[rows] != array[first][levels[rows]]).any():
                finding = f"an argument of the prior of '{slot.key}' differs from an earlier row's"
                cure = "it must have one value for each parameter."
                draft.frame.refuse(int(rows[differs.argmax()]), finding, cure, call)
    return Inputs(len(first), take_rows(used, first))


def _range(read: _Read, draft: Draft) -> tuple[Array, Array]:
    positions = read.slot.positions.tolist()
    return np.array([draft.lower[i] for i in positions]), np.array(
        [draft.upper[i] for i in positions]
    )


def _is_bounded(read: _Read, draft: Draft) -> bool:
    return read.slot.subject is None and bool(np.isfinite(_range(read, draft)).all())


def _log_mass(read: _Read, draft: Draft) -> Expr:
    """The log of the prior's mass within the parameter's range, which renormalises it."""
    slot, family = read.slot, read.family
    if slot.shape == "ordered":  # one order of the K! that independent draws can take
        return constant(-math.lgamma(len(slot.positions) + 1) / len(slot.positions) * family.proper)
    lowers, uppers = _range(read, draft)
    lower, upper = float(lowers[0]), float(uppers[0])
    cuts_below, cuts_above = (lowers > read.support[0]).any(), (uppers < read.support[1]).any()
    if not (cuts_below or cuts_above):
        return constant(0)
    field = (*draft.path, "bounds")
    if slot.subject is not None:
        name = draft.names[slot.positions[0]]
        if slot.key in draft.spec.priors or isinstance(slot.subject, Expr):
            detail = f"Bounds on '{name}' do not go with a prior on '{slot.key}'. Give a prior for '{name}'."
            raise InputError("bad_bounds", detail, field)
    if np.ptp(np.nan_to_num([lowers, uppers]), axis=1).any():
        detail = f"The parameters under the prior '{slot.key}' need the same bounds, or priors of their own."
        raise InputError("bad_bounds", detail, field)
    if not family.proper:
        return constant(math.log(upper - lower) if _is_bounded(read, draft) else 0)
    low, high = (constant(lower), *read.arguments), (constant(upper), *read.arguments)
    if cuts_below and cuts_above:
        above = family.log_survival(*low)
        log_mass = above + log1mexp(family.log_survival(*high) - above)
    else:
        log_mass = family.log_survival(*low) if cuts_below else family.log_cdf(*high)
    if read.is_fixed and not math.isfinite(log_mass.number):
        detail = f"The prior of '{slot.key}' has no mass between {lower:g} and {upper:g}."
        raise read.call.error("bad_prior", detail)
    return log_mass


def _subject(slot: Slot) -> Predictor:
    if isinstance(slot.subject, Predictor):
        return slot.subject
    return Predictor(len(slot.positions), lookups=(Lookup(slot.positions),))


def _together(same: list[tuple[_Read, float]], size: int) -> RowSum:
    """Priors of one family with numeric arguments, as the rows of one sum."""
    subjects = [_subject(read.slot) for read, _ in same]
    counts = [subject.rows for subject in subjects]
    inputs = Inputs(sum(counts))
    own = np.concatenate([read.slot.positions for read, _ in same])
    if any(read.slot.subject for read, _ in same):
        columns = np.unique(np.concatenate([subject.parameters for subject in subjects]))
        directions = np.zeros((size, len(columns)))
        directions[columns, np.arange(len(columns))] = 1
        matrix = np.hstack([subject.slopes(directions) for subject in subjects])
        offset = np.concatenate([subject.values(np.zeros((1, size)))[0] for subject in subjects])
        joined = Predictor(inputs.rows, columns, matrix, offset=offset)
    else:
        joined = Predictor(inputs.rows, lookups=(Lookup(own),))
    numbers = [
        [log_mass, *(argument.number for argument in read.arguments)] for read, log_mass in same
    ]
    log_mass, *arguments = map(inputs.bind, np.repeat(numbers, counts, axis=0).T)
    density = same[0][0].family.log_density(inputs.bind(joined), *arguments)
    return RowSum(density - log_mass, inputs, np.ones(inputs.rows))


def _drawer(read: _Read, draft: Draft) -> Drawer:
    slot, draw_family = read.slot, read.family.draw
    lower, upper = _range(read, draft)
    assert draw_family

    def draw(rng: np.random.Generator, theta: Array) -> None:
        shape = (len(theta), len(slot.positions))
        given = Kernel(read.arguments, read.inputs)(theta)
        arguments = [np.broadcast_to(np.nan_to_num(each, nan=1), shape) for each in given]
        for position, values in enumerate(arguments):  # a hyperparameter may have underflowed
            if read.family.argument(position).domain is not REAL:
                arguments[position] = np.maximum(values, 1e-300)
        if isinstance(slot.subject, Predictor):
            theta[:, slot.positions] = 0
            values = np.sort(draw_family(rng, *arguments), axis=1) - slot.subject.values(theta)
        else:
            values = np.full(shape, np.nan)
            for _ in range(_REJECTION_ROUNDS):
                if not (again := ~((values > lower) & (values < upper))).any():
                    break
                values[again] = draw_family(rng, *(each[again] for each in arguments))
            else:
                values = np.where(
                    (values > lower) & (values < upper), values, theta[:, slot.positions]
                )
        theta[:, slot.positions] = np.sort(values, axis=1) if slot.shape == "ordered" else values

    needs = positions_of(read.arguments, read.inputs)
    if isinstance(slot.subject, Predictor):
        needs = np.setdiff1d(slot.subject.columns, slot.positions)
    return Drawer(slot.positions, needs, draw)


def _dirichlet(slot: Slot, call: Node, draft: Draft) -> tuple[RowSum, Drawer]:
    count = len(slot.positions)
    allowed = ("dirichlet", "beta") if count == 2 else ("dirichlet",)
    shapes = np.array([read_number(child) for child in call.children])
    if call.word not in allowed or len(shapes) not in (1, count) or (shapes <= 0).any():
        detail = f"'{slot.key}' is a simplex of {count}, so its prior is dirichlet with {count} numbers above 0."
        raise call.error("bad_prior", detail)
    shapes = np.resize(shapes, count)
    inputs = Inputs(count)
    weight, shape = inputs.bind(_subject(slot)), inputs.bind(shapes)
    density = weigh(shape - 1, log(weight)) - lgamma(shape) + math.lgamma(shapes.sum()) / count

    def draw(rng: np.random.Generator, theta: Array) -> None:
        theta[:, slot.positions] = rng.dirichlet(shapes, len(theta))

    return RowSum(density, inputs, np.ones(count)), Drawer(slot.positions, np.empty(0, int), draw)


def _lkj(slot: Slot, call: Node, draft: Draft) -> tuple[RowSum, Drawer]:
    """The slot's subject is the log determinant of the correlation matrix."""
    if (
        call.word != "lkj"
        or len(call.children) != 1
        or not (eta := read_number(call.children[0])) > 0
    ):
        detail = f"The prior of '{slot.key}' is lkj(eta), with eta above 0. lkj(1) is uniform."
        raise call.error("bad_prior", detail)
    size = (1 + math.isqrt(1 + 8 * len(slot.positions))) // 2
    assert isinstance(slot.subject, Expr)
    density = (eta - 1) * slot.subject - lkj_log_constant(size, eta)

    def draw(rng: np.random.Generator, theta: Array) -> None:
        theta[:, slot.positions] = draw_lkj(rng, size, eta, len(theta))

    return RowSum(density, draft.inputs, np.ones(1)), Drawer(slot.positions, np.empty(0, int), draw)


def _in_order(drawers: list[Drawer], draft: Draft) -> list[Drawer]:
    owner = np.full(len(draft.names), -1)
    for k, drawer in enumerate(drawers):
        owner[drawer.positions] = k
    graph = {
        k: sorted(set(owner[drawer.needs].tolist()) - {-1}) for k, drawer in enumerate(drawers)
    }
    try:
        return [drawers[k] for k in TopologicalSorter(graph).static_order()]
    except CycleError as error:
        cycle = " → ".join(draft.names[drawers[k].positions[0]] for k in error.args[1])
        detail = f"The priors depend on each other in a circle: {cycle}."
        raise InputError("circular_priors", detail, (*draft.path, "priors")) from None
