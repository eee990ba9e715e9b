"""From the law of a response to each row's log-likelihood: supports, censoring and Jacobians."""

import math

import numpy as np

from core.algebra import Expr, add, substitute
from core.algebra.expression import nodes
from core.algebra.functions import barrier, where
from core.arrays import Array
from core.distributions.family import COUNT, PROBABILITY
from core.distributions.law import Law, Mixture, Single
from core.errors import InputError
from core.language.syntax import Node
from core.model.domains import constrain_argument
from core.model.draft import Draft
from core.model.response import Response

CENSORING = ("none", "right", "left")  # in the order of their codes


def read_censoring(draft: Draft) -> Array:
    """Each row's code in `CENSORING`."""
    frame, name = draft.frame, draft.spec.censored
    if name is None:
        return np.zeros(frame.rows)
    column = frame[name]
    cure = "censoring is 0 or 1 (right-censored), or 'none', 'left' or 'right'."
    if not column.is_text:
        codes = np.nan_to_num(column.values)
        frame.require((codes == 0) | (codes == 1), codes, f"'{name}'", cure, name)
        return codes
    labels, positions = column.levels
    known = {kind: code for code, kind in enumerate(CENSORING)}
    codes = np.array([*(known.get(label.strip().lower(), -1.0) for label in labels), 0.0])[
        positions
    ]
    if (codes < 0).any():
        row = int(codes.argmin())
        frame.refuse(row, f"'{name}' is '{labels[positions[row]]}'", cure, name)
    return codes


def check_arguments(law: Law, draft: Draft, place: Node) -> list[Expr]:
    """Refuses data outside an argument's domain, and gives the conditions that parameters must meet."""
    if isinstance(law, Mixture):
        checks = [(law.weights[0], PROBABILITY, "a mixture's weight")] * (
            law.weights[1].op != "symbol"
        )
        conditions = [
            each for part in law.components for each in check_arguments(part, draft, place)
        ]
    else:
        family, conditions = law.family, []
        checks = [
            (expr, wanted.domain, f"'{wanted.name}' of {family.signature}")
            for expr, wanted in zip(
                law.arguments, map(family.argument, range(len(law.arguments))), strict=True
            )
        ]
    for expr, domain, what in checks:
        if draft.inputs.is_data(expr):
            values = draft.inputs.data(expr)
            draft.frame.require(
                domain.contains(values), values, what, f"it must be {domain.description}.", place
            )
        elif domain.whole:
            raise place.error(
                "bad_argument", f"{what} must be a column or a number: it cannot be estimated."
            )
        else:
            conditions += constrain_argument(expr, domain, draft.inputs, draft, place.source.field)
    return conditions


def row_log_likelihood(
    law: Law, response: Response, y: Expr, censoring: Array, draft: Draft
) -> tuple[Expr, Array]:
    """The log-likelihood of the response column as sent, and the Jacobian's share of it by row."""
    inputs, frame = draft.inputs, draft.frame
    exact = (censoring == 0) & ~np.isnan(response.values)
    density = add(law.log_density(y), *map(barrier, _check_support(law, response, y, exact, draft)))
    slope = np.ones(frame.rows) if law.discrete else response.slope
    with np.errstate(all="ignore"):
        log_jacobian = np.where(exact, np.log(np.abs(slope)), 0)
    if log_jacobian.any():
        what = f"the slope of '{response.node.text}' by '{response.column}'"
        cure = "a density needs a transform with a finite slope other than 0."
        frame.require(np.isfinite(log_jacobian), slope, what, cure, response.node)
        if len(set(np.sign(slope[exact]))) > 1:
            detail = f"'{response.node.text}' must rise, or fall, throughout the data. Send it as a column instead."
            raise response.node.error("bad_response", detail)
        density += inputs.bind(log_jacobian)
    if censoring.any():
        if not all(single.family.has_tails for single in law.singles()):
            detail = "A Bernoulli or categorical response cannot be censored."
            raise InputError("model_form", detail, (*draft.path, "censored"))
        above = inputs.bind(1.0 * ((censoring == 1) == (slope > 0))[...] * (censoring > 0))
        tail = where(above, law.log_survival(y), law.log_cdf(y))
        density = where(
            inputs.bind(1.0 * (censoring > 0)), _settle(tail, draft, censoring > 0), density
        )
    return _settle(density, draft, np.ones(frame.rows, bool)), log_jacobian


def _check_support(law: Law, response: Response, y: Expr, exact: Array, draft: Draft) -> list[Expr]:
    frame, inputs, values = draft.frame, draft.inputs, response.values
    what, absent = f"'{response.node.text}'", np.isnan(values)
    if isinstance(law, Single):
        support = law.family.support
        at_edge = ~exact & ((values == support.lower) | (values == support.upper))
        cure = f"the response of '{law.family.name}' must be {support.description}."
        frame.require(
            support.contains(values) | at_edge | absent, values, what, cure, response.node
        )
        if law.family.within is None:
            return []
        conditions = law.family.within(y, *law.arguments).factors
    else:
        if law.discrete:
            cure = f"it must be {COUNT.description}."
            frame.require(COUNT.contains(values) | absent, values, what, cure, response.node)
        if not inputs.is_data(law.supports(y)):
            return []
        conditions = (law.supports(y),)
    varying = []
    for condition in conditions:
        if inputs.is_data(condition):
            cure = "the model cannot give that value: it exceeds the trials, or lies outside the support."
            frame.require((inputs.data(condition) > 0) | absent, values, what, cure, response.node)
            continue
        end = next(arg for arg in condition.args if arg != y)
        position = inputs.get(end.name)
        if isinstance(position, int) and (seen := values[exact & frame.fitted]).size:
            limits = (seen.max(), math.inf) if condition.args[0] == y else (-math.inf, seen.min())
            draft.data_limits[position] = limits
            if frame.fitted.all():
                continue
        varying.append(condition)
    return varying


def _settle(expr: Expr, draft: Draft, rows: Array) -> Expr:
    """Drops the selections that the data decides the same way in all of `rows`."""
    inputs, decided = draft.inputs, {}
    for node in nodes([expr]):
        if node.op in ("where", "weigh") and inputs.is_data(node.args[0]):
            chosen = inputs.data(node.args[0])[rows] != 0
            args = [substitute(arg, decided) for arg in node.args]
            if chosen.all():
                decided[node] = args[1] if node.op == "where" else args[0] * args[1]
            elif node.op == "where" and not chosen.any():
                decided[node] = args[2]
    return substitute(expr, decided) if decided else expr
