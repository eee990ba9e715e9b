"""From the law of a response to each row's log-likelihood: domains, supports and Jacobians."""

import math
from dataclasses import dataclass

import numpy as np

from core.algebra import Expr, add, substitute
from core.algebra.expression import operations
from core.algebra.functions import barrier, where
from core.arrays import Array
from core.distributions.family import COUNT, PROBABILITY, Domain
from core.distributions.law import Law, Mixture, Single
from core.kernel.blocks import by_block
from core.kernel.linear import Inputs
from core.kernel.tiles import LONG
from core.language.syntax import Node
from core.model.censoring import count_kinds, log_tail, read_censoring
from core.model.domains import constrain_argument
from core.model.draft import Draft
from core.model.response import Response


@dataclass(frozen=True)
class Likelihood:
    """As the `Model`'s members of the same names."""

    expression: Expr
    y: Expr | None = None
    log_jacobian: float = 0.0
    censored: dict[str, int] | None = None


def build_likelihood(law: Law | Expr, response: Response | None, draft: Draft) -> Likelihood:
    """The log-likelihood of the response column as sent."""
    if isinstance(law, Expr):
        return Likelihood(law)
    assert response
    inputs, frame = draft.inputs, draft.frame
    y, censoring = inputs.bind(response.values), read_censoring(draft)
    guards = _check_arguments(law, draft, response.node)
    conditions = _check_support(law, response, y, censoring, draft)
    density, log_jacobian = add(law.log_density(y), *map(barrier, conditions)), 0.0
    if response.transform is not None and not law.discrete:
        by_row = _log_jacobians(response, _exact(response, censoring), draft)
        density, log_jacobian = density + inputs.bind(by_row), float(by_row @ frame.weights)
    if np.count_nonzero(censoring):
        censored = censoring > 0
        tail = _settle(log_tail(law, response, y, censoring, draft), inputs, censored)
        density = where(inputs.bind(1.0 * censored), tail, density)
    density = _settle(density, inputs, slice(None))
    if response.levels:  # a row's cut point or score is itself a linear predictor
        density = inputs.collect(density)
    counts = None if draft.spec.censored is None else count_kinds(censoring, frame.weights)
    return Likelihood(add(density, *map(barrier, guards)), y, log_jacobian, counts)


def _exact(response: Response, censoring: Array) -> Array:
    """Which rows have a response that is not censored."""
    return (censoring == 0) & ~np.isnan(response.values)


def _check_arguments(law: Law, draft: Draft, place: Node) -> list[Expr]:
    """Refuses data outside an argument's domain, and gives the conditions on the parameters."""
    conditions = []
    if isinstance(law, Single):
        for position, expr in enumerate(law.arguments):
            wanted = law.family.argument(position)
            what = f"'{wanted.name}' of {law.family.signature}"
            conditions += _check_argument(expr, wanted.domain, what, draft, place)
        return conditions
    if law.weights[1].op != "symbol":  # a simplex keeps to its domain by itself
        conditions += _check_argument(law.weights[0], PROBABILITY, "the weight", draft, place)
    for component in law.components:
        conditions += _check_arguments(component, draft, place)
    return conditions


def _check_argument(expr: Expr, domain: Domain, what: str, draft: Draft, place: Node) -> list[Expr]:
    if draft.inputs.is_data(expr):
        values, cure = draft.inputs.data(expr), f"it must be {domain.description}."
        draft.frame.require(domain.contains(values), values, what, cure, place)
        return []
    if domain.whole:
        detail = f"{what} must be a column or a number: it cannot be estimated."
        raise place.error("bad_argument", detail)
    return constrain_argument(expr, domain, draft.inputs, draft, place.source.field)


def _check_support(
    law: Law, response: Response, y: Expr, censoring: Array, draft: Draft
) -> list[Expr]:
    """Refuses a response that the law can never give, and gives the conditions on parameters."""
    inputs, values = draft.inputs, response.values

    def require(holds: Array, cure: str) -> None:
        what = f"'{response.node.text}'"
        draft.frame.require(holds | np.isnan(values), values, what, cure, response.node)

    if isinstance(law, Mixture):
        if law.discrete:
            require(COUNT.contains(values), f"it must be {COUNT.description}.")
        if inputs.is_data(law.supports(y)):
            require(inputs.data(law.supports(y)) > 0, "no component can give that value.")
        return []
    family, support = law.family, law.family.support
    blocks = by_block(lambda some: support.contains(values[some]).all(), len(values), LONG)
    if not all(blocks):
        at_edge = (censoring > 0) & ((values == support.lower) | (values == support.upper))
        cure = f"the response of '{family.name}' must be {support.description}."
        require(support.contains(values) | at_edge, cure)
    varying = []
    for condition in family.within(y, *law.arguments).factors if family.within else ():
        if inputs.is_data(condition):
            beyond = "exceeds the trials" if family.discrete else "is outside the support"
            require(inputs.data(condition) > 0, f"that {beyond} of {family.signature}.")
        elif not _limit_by_data(
            condition, y, values[_exact(response, censoring) & draft.frame.fitted], draft
        ):
            varying.append(condition)
    return varying


def _limit_by_data(condition: Expr, y: Expr, seen: Array, draft: Draft) -> bool:
    """Makes `y <= top` a limit of the parameter `top`. Whether that says it all, in every row."""
    is_upper = condition.args[0] == y
    position = draft.inputs.get(condition.args[is_upper].name)
    if not isinstance(position, int) or not seen.size:
        return False
    draft.data_limits[position] = (seen.max(), math.inf) if is_upper else (-math.inf, seen.min())
    return bool(draft.frame.fitted.all())


@np.errstate(all="ignore")
def _log_jacobians(response: Response, exact: Array, draft: Draft) -> Array:
    slope, text = response.slope, response.node.text
    log_jacobians = np.where(exact, np.log(np.abs(slope)), 0)
    what = f"the slope of '{text}' by '{response.column}'"
    cure = "a density needs a transform with a finite slope other than 0."
    draft.frame.require(np.isfinite(log_jacobians), slope, what, cure, response.node)
    if (slope > 0).any() and (slope < 0).any():
        detail = f"'{text}' must rise, or fall, throughout the data. Send it as a column instead."
        raise response.node.error("bad_response", detail)
    return log_jacobians


def _settle(expr: Expr, inputs: Inputs, rows: Array | slice) -> Expr:
    """Drops the selections that the data decides the same way in all of `rows`."""
    decided: dict[Expr, Expr] = {}
    for node in operations(expr, ("where", "weigh")):
        if inputs.is_data(node.args[0]):
            chosen = inputs.data(node.args[0])[rows] != 0
            args = [substitute(arg, decided) for arg in node.args]
            if chosen.all():
                decided[node] = args[1] if node.op == "where" else args[0] * args[1]
            elif node.op == "where" and not chosen.any():
                decided[node] = args[2]
    return substitute(expr, decided) if decided else expr
