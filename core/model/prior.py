"""Reads the text of each slot's prior, and narrows its parameters to the prior's support."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from core.algebra import Expr, apply, constant
from core.algebra.functions import log1mexp, where
from core.arrays import Array
from core.distributions import FAMILIES, family_of
from core.distributions.family import Family
from core.errors import InputError
from core.kernel.linear import Inputs
from core.kernel.predictor import Lookup, Predictor
from core.kernel.rowsum import take_rows
from core.language.constants import parse_call, read_number, read_written
from core.language.syntax import Node
from core.model.coefficients import CENTRED
from core.model.domains import constrain_argument
from core.model.draft import Draft, Slot


class Prior(NamedTuple):
    """A family whose arguments have one row for each of the slot's parameters."""

    slot: Slot
    family: Family
    arguments: tuple[Expr, ...]
    inputs: Inputs
    guards: Sequence[Expr] = ()  # conditions that the arguments must meet
    lower: float = -math.inf  # the range of the parameters, once `confined`
    upper: float = math.inf

    @property
    def is_fixed(self) -> bool:
        return all(argument.op == "constant" for argument in self.arguments)

    @property
    def support(self) -> tuple[float, float]:
        if self.family.name == "uniform":  # NaN, and so no limit, for an end that varies
            lower, upper = (argument.number for argument in self.arguments)
            return float(np.fmax(lower, -math.inf)), float(np.fmin(upper, math.inf))
        return self.family.support.lower, self.family.support.upper

    @property
    def cuts(self) -> tuple[bool, bool]:
        """Whether the range cuts the distribution short, below and above."""
        return self.lower > self.support[0], self.upper < self.support[1]

    @property
    def log_mass(self) -> Expr:
        """The log of the mass within the range, which renormalises the prior."""
        family, count = self.family, len(self.slot.positions)
        if not family.proper:
            return constant(0)
        if self.slot.shape == "ordered":  # one order of the K! that independent draws can take
            return constant(-math.lgamma(count + 1) / count)
        low, high = (constant(self.lower), *self.arguments), (constant(self.upper), *self.arguments)
        match self.cuts:
            case False, False:
                return constant(0)
            case True, False:
                return family.log_survival(*low)
            case False, True:
                return family.log_cdf(*high)
        above, below = family.log_survival(*low), family.log_cdf(*high)
        return where(  # from the smaller tail, which has the digits
            apply("<", above, below),
            above + log1mexp(family.log_survival(*high) - above),
            below + log1mexp(family.log_cdf(*low) - below),
        )


def subject_of(slot: Slot) -> Predictor:
    if isinstance(slot.subject, Predictor):
        return slot.subject
    return Predictor(len(slot.positions), lookups=(Lookup(slot.positions),))


def prior_call(slot: Slot, draft: Draft) -> Node:
    field = (*draft.path, "priors", slot.key)
    return parse_call(slot.text or "", field, keep=slot.key in draft.spec.priors)


def read_priors(draft: Draft) -> list[Prior]:
    """Those that can be at fault or narrow a range, but for simplexes and correlation matrices."""
    draft.require_priors_used()
    slots = [s for s in draft.slots if not s.harmless and s.shape in ("free", "ordered")]
    calls = {slot: prior_call(slot, draft) for slot in slots if slot.text is not None}
    priors = [_read(slot, call, draft) for slot, call in calls.items()]
    return [_guarded(prior, calls[prior.slot], draft) for prior in priors]


def read_harmless(slot: Slot) -> Prior:
    slot = replace(slot, subject=slot.deferred()) if slot.deferred else slot
    name, numbers = read_written(slot.text or "")
    family, inputs = FAMILIES[name], Inputs(len(slot.positions))
    ends = family.support.lower, family.support.upper
    return Prior(slot, family, tuple(map(constant, numbers)), inputs, (), *ends)


def confined(prior: Prior, draft: Draft) -> Prior:
    """With the range that its parameters have in the end. A bounded flat prior is a uniform."""
    slot = prior.slot
    if slot.subject is not None:
        return prior._replace(lower=prior.support[0], upper=prior.support[1])
    ranges = {(draft.lower[i], draft.upper[i]) for i in slot.positions.tolist()}
    if len(ranges) > 1:
        detail = (
            f"The parameters under the prior '{slot.key}' need the same bounds, or priors of their"
            " own."
        )
        raise InputError("bad_bounds", detail, (*draft.path, "bounds"))
    ((lower, upper),) = ranges
    if (lower, upper) == (prior.lower, prior.upper):
        return prior
    prior = prior._replace(lower=lower, upper=upper)
    if not prior.family.proper and math.isfinite(upper - lower):
        ends = (constant(lower), constant(upper))
        return prior._replace(family=FAMILIES["uniform"], arguments=ends)
    if prior.is_fixed and any(prior.cuts) and not math.isfinite(prior.log_mass.number):
        detail = f"The prior of '{slot.key}' has no mass between {lower:g} and {upper:g}."
        raise prior_call(slot, draft).error("bad_prior", detail)
    return prior


def _read(slot: Slot, call: Node, draft: Draft) -> Prior:
    family = family_of(call)
    if family.discrete:
        detail = f"Parameters are continuous, so '{family.name}' cannot be a prior."
        raise call.error("discrete_prior", detail)
    arguments = draft.prior_arguments.get(slot.key) or tuple(
        constant(read_number(child)) for child in call.children
    )
    exprs = [*arguments, slot.subject] if isinstance(slot.subject, Expr) else arguments
    prior = Prior(slot, family, arguments, _by_level(slot, exprs, call, draft))
    _check_support(prior, call)
    if slot.subject is None and prior.support != (-math.inf, math.inf):
        draft.restrict(slot.positions, *prior.support, call.source.field)
    return prior


def _check_support(prior: Prior, call: Node) -> None:
    slot, (lower, upper) = prior.slot, prior.support
    if not lower < upper:
        detail = "In uniform(lower, upper), 'lower' must be below 'upper'."
        raise call.error("bad_argument", detail)
    if isinstance(slot.subject, Expr):
        fits, wanted = (lower, upper) == (0, math.inf), "all positive numbers, such as half_normal"
    else:
        free = slot.subject is None and slot.shape == "free"
        fits = free or ((lower, upper) == (-math.inf, math.inf) and not prior.family.within)
        wanted = "all numbers, such as normal or student_t"
    if not fits:
        plain = slot.key.replace(CENTRED, "")
        other = f" '{plain}' takes any prior." if slot.shape == "free" else ""
        raise call.error("bad_prior", f"'{slot.key}' needs a prior over {wanted}.{other}")


def _guarded(prior: Prior, call: Node, draft: Draft) -> Prior:
    """Refuses data outside an argument's domain, and adds the conditions on parameters."""
    guards, inputs = [], prior.inputs
    for argument, wanted, node in zip(
        prior.arguments, prior.family.arguments, call.children, strict=True
    ):
        if argument.symbols and not inputs.is_data(argument):
            guards += constrain_argument(argument, wanted.domain, inputs, draft, node.source.field)
            continue
        values: Any = inputs.data(argument) if argument.symbols else argument.number
        inside = wanted.domain.contains(values)
        if not (inside.all() if argument.symbols else inside):
            signature, domain = prior.family.signature, wanted.domain.description
            raise node.error("bad_argument", f"In {signature}, '{wanted.name}' must be {domain}.")
    return prior._replace(guards=guards) if guards else prior


def _by_level(slot: Slot, exprs: Sequence[Expr], call: Node, draft: Draft) -> Inputs:
    """What a prior's arguments refer to, with one row for each of the slot's parameters."""
    used = {name: draft.inputs[name] for expr in exprs for name in expr.symbols}
    varying = [each for each in used.values() if not isinstance(each, int)]
    if not varying:
        return Inputs(len(slot.positions), used)
    levels = np.zeros(draft.frame.rows, int) if slot.rows is None else slot.rows
    rows = np.flatnonzero(levels >= 0)
    first: Array = rows[np.unique(levels[rows], return_index=True)[1]]
    for each in varying:
        for array in each.arrays if isinstance(each, Predictor) else [each]:
            if (differs := array[rows] != array[first][levels[rows]]).any():
                finding = f"an argument of the prior of '{slot.key}' differs from an earlier row's"
                cure = "it must have one value for each parameter."
                draft.frame.refuse(int(rows[differs.argmax()]), finding, cure, call)
    return Inputs(len(slot.positions), take_rows(used, np.resize(first, len(slot.positions))))
