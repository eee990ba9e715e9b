"""The group terms of a formula, `(1 + x | g)`: normal effects per level, perhaps correlated."""

from collections.abc import Sequence

import numpy as np

from core import limits
from core.algebra import Expr, add, evaluate
from core.algebra.functions import LOG_ROOT_2PI, log
from core.arrays import Array
from core.distributions.family import POSITIVE
from core.errors import TooLargeError
from core.kernel.linear import Inputs
from core.kernel.predictor import Lookup, Predictor
from core.kernel.repeats import ranks
from core.kernel.rowsum import RowSum
from core.language.constants import write_call
from core.model.coefficients import CENTRED, Naming, Scale
from core.model.covariance import (
    cholesky,
    correlation_matrix,
    covariance_transform,
    recentre,
    summarise,
)
from core.model.defaults import tidy
from core.model.design import Factor, build_design, factor_of
from core.model.draft import Draft, Drawer, Slot
from core.model.frame import Frame
from core.model.terms import GroupTerm, spellings


def add_group_term(draft: Draft, term: GroupTerm, naming: Naming, scale: Scale) -> list[Lookup]:
    design = build_design(term.effects, draft.frame, term.node, draft.notices)
    group = _grouping(term, draft.frame)
    count, most = len(design.names), limits.EFFECTS_PER_GROUP
    if count > most:
        detail = f"'{term.node.text}' has {count} effects per level; the limit is {most}."
        raise term.node.error("too_many_effects", detail, TooLargeError)
    centring = design.centring if term.correlated else np.eye(count)
    spreads = scale.spread / (design.sizes if term.correlated else design.lengths)
    spreads[design.baseline] = scale.spread

    lookups = []
    for block in [list(range(count))] if term.correlated else [[j] for j in range(count)]:
        names = [design.names[j] for j in block]
        own, uncentring = _add_covariance(
            draft, names, group.name, naming, centring[np.ix_(block, block)], spreads[block]
        )
        labels = [[naming(f"{n}|{group.name}[{level}]") for level in group.levels] for n in names]
        effects = np.column_stack([draft.add(each, start=0) for each in labels])
        draft.effects[naming(f"{'+'.join(names)}|{group.name}")] = effects
        _add_effects_prior(draft, effects, own, uncentring)
        for j, positions in zip(block, effects.T, strict=True):
            factor = None if design.terms[j] == () else design.matrix[j]
            lookups.append(Lookup(positions[group.codes], factor))
    return lookups


def _grouping(term: GroupTerm, frame: Frame) -> Factor:
    """The combinations of levels that occur."""
    factors = [factor_of(variable, frame) for variable in term.by]
    codes = np.zeros(frame.rows, int)
    for factor in factors:
        distinct, codes = ranks(codes * len(factor.levels) + factor.codes)
    examples = np.empty(len(distinct), int)  # a row of each
    examples[codes] = np.arange(frame.rows)
    labels = [
        [factor.levels[code] for code in factor.codes[examples].tolist()] for factor in factors
    ]
    name, _ = spellings(term.by)
    if not np.ptp(codes[frame.fitted]):
        detail = f"'{name}' has one level in the rows used, but group effects need two or more."
        raise term.node.error("constant_column", detail)
    return Factor(name, tuple(map(":".join, zip(*labels, strict=True))), codes)


def _add_covariance(
    draft: Draft, names: list[str], by: str, naming: Naming, centring: Array, spreads: Array
) -> tuple[Array, Array | None]:
    """The positions of the sds and correlations and, if their priors are centred, the way back."""
    size, uncentring = len(names), np.linalg.inv(centring)
    start = summarise((uncentring * (spreads / 2) ** 2) @ uncentring.T)
    pairs = [f"cor({names[j]},{names[i]}|{by})" for i in range(size) for j in range(i)]
    sds = draft.add([naming(f"sd({name}|{by})") for name in names], POSITIVE, start[:size].tolist())
    cors = draft.add(list(map(naming, pairs)), start=start[size:].tolist())
    own = np.concatenate([sds, cors])

    keys = [naming.keys(f"sd({name}|{by})", f"sd({by})") for name in names]
    if size > 1:
        keys.append(naming.keys(f"cor({by})", *(pairs if size == 2 else ())))
    # The defaults describe the effects at the predictors' means, wherever their origin is.
    centred = size > 1 and not any(
        draft.given_prior(*each) or draft.has_bounds(*each) for each in keys
    )
    if centred:
        keys = [naming.keys(f"sd({name}{CENTRED}|{by})") for name in names]
        keys.append(naming.keys(f"cor({by}){CENTRED}"))
    widths = spreads if centred else 2 * start[:size]
    defaults = [*(write_call("half_student_t", (3, tidy(width))) for width in widths), "lkj(2)"]
    priors = [
        draft.given_prior(*k) or (k[0], text) for k, text in zip(keys, defaults, strict=False)
    ]
    _add_slots(draft, own, priors, size, centring if centred else None)
    return own, uncentring if centred else None


def _add_slots(
    draft: Draft, own: Array, priors: list[tuple[str, str]], size: int, centring: Array | None
) -> None:
    scalars = [draft.scalar(position) for position in own]
    subjects = scalars if centring is None else recentre(scalars, centring)
    for i, (key, text) in enumerate(priors[:size]):
        subject = None if centring is None else subjects[i]
        draft.slots.append(Slot(key, own[i : i + 1], text, subject=subject))
    for key, text in priors[size:]:
        root = cholesky(correlation_matrix(subjects[size:], size))
        log_determinant = 2 * add(*(log(root[i][i]) for i in range(size)))
        draft.slots.append(Slot(key, own[size:], text, "correlation", log_determinant))
        draft.transforms.append(covariance_transform(own, size, centring))
    if centring is not None:  # the Jacobian from the centred sds and correlations to these
        stretch = add(*(log(scalars[i]) - log(subjects[i]) for i in range(size)))
        draft.joint_priors.append(RowSum(size * stretch, draft.inputs, np.ones(1)))


def _add_effects_prior(draft: Draft, effects: Array, own: Array, uncentring: Array | None) -> None:
    levels, size = effects.shape
    scalars = [draft.scalar(position) for position in own]
    inputs = Inputs(levels, {scalar.name: int(at) for scalar, at in zip(scalars, own, strict=True)})
    root = cholesky(correlation_matrix(scalars[size:], size))
    standard: list[Expr] = []
    for i, positions in enumerate(effects.T):
        effect = inputs.bind(Predictor(levels, lookups=(Lookup(positions),)))
        known = add(*(root[i][j] * standard[j] for j in range(i)))
        standard.append((effect / scalars[i] - known) / root[i][i])
    terms = [
        -0.5 * z**2 - log(scalars[i]) - log(root[i][i]) - LOG_ROOT_2PI
        for i, z in enumerate(standard)
    ]
    draft.joint_priors.append(RowSum(add(*terms), inputs, np.ones(levels)))

    def draw(rng: np.random.Generator, theta: Array) -> None:
        def at(outputs: Sequence[Expr]) -> list[Array]:
            return evaluate(
                outputs, {s.name: theta[:, [p]] for s, p in zip(scalars, own, strict=True)}
            )

        if uncentring is not None:  # what was drawn so far are the centred values
            theta[:, own] = np.hstack(at(recentre(scalars, uncentring)))
        noise = rng.standard_normal((size, len(theta), levels))
        for i, positions in enumerate(effects.T):
            loadings = at([scalars[i] * root[i][j] for j in range(i + 1)])
            theta[:, positions] = sum(a * z for a, z in zip(loadings, noise, strict=False))

    draft.drawers.append(Drawer(effects.ravel(), own, draw))
