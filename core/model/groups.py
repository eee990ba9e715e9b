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
from core.kernel.rowsum import RowSum
from core.language.constants import write_call
from core.model.coefficients import CENTRED, Naming, Scale, term_name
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
from core.model.terms import GroupTerm


def add_group_term(draft: Draft, term: GroupTerm, naming: Naming, scale: Scale) -> list[Lookup]:
    design = build_design(term.effects, draft.frame, term.node, draft.notices)
    group = _grouping(term, draft.frame)
    count = len(design.names)
    if count > limits.EFFECTS_PER_GROUP:
        detail = f"'{term.node.text}' has {count} effects per level; the limit is {limits.EFFECTS_PER_GROUP}."
        raise term.node.error("too_many_effects", detail, TooLargeError)
    centring, sizes = design.centring
    if not term.correlated:
        centring, sizes = np.eye(count), np.linalg.norm(design.root, axis=0)
    spreads = scale.spread / np.where(sizes > 0, sizes, 1)
    spreads[design.baseline] = scale.spread

    lookups = []
    for block in [list(range(count))] if term.correlated else [[j] for j in range(count)]:
        names = [design.names[j] for j in block]
        effects = _add_block(
            draft, names, group, naming, centring[np.ix_(block, block)], spreads[block]
        )
        for j, positions in zip(block, effects.T, strict=True):
            factor = None if design.terms[j] == () else design.matrix[j]
            lookups.append(Lookup(positions[group.codes], factor))
    return lookups


def _grouping(term: GroupTerm, frame: Frame) -> Factor:
    factors = [factor_of(variable, frame) for variable in term.by]
    cells, codes = np.unique([factor.codes for factor in factors], axis=1, return_inverse=True)
    levels = tuple(
        ":".join(factor.levels[code] for factor, code in zip(factors, cell, strict=True))
        for cell in cells.T.tolist()
    )
    name = term_name(term.by)
    if len(np.unique(codes.ravel()[frame.fitted])) < 2:
        detail = f"'{name}' has one level in the rows used, but group effects need two or more."
        raise term.node.error("constant_column", detail)
    return Factor(name, levels, codes.ravel())


def _add_block(
    draft: Draft, names: list[str], group: Factor, naming: Naming, centring: Array, spreads: Array
) -> Array:
    """Effects with one covariance matrix. Returns their positions, levels × effects."""
    size, by = len(names), group.name
    pairs = [(j, i) for i in range(size) for j in range(i)]
    sd_keys = [naming.keys(f"sd({name}|{by})") for name in names]
    cor_names = [naming(f"cor({names[j]},{names[i]}|{by})") for j, i in pairs]
    cor_keys = naming.keys(f"cor({by})") + (cor_names if size == 2 else [])
    given = [draft.given_prior(*keys) for keys in [*sd_keys, *[cor_keys] * (size > 1)]]

    # The defaults describe the effects at the predictors' means, wherever their origin is.
    centred = size > 1 and not any(given)
    if centred:
        sd_keys = [naming.keys(f"sd({name}{CENTRED}|{by})") for name in names]
        cor_keys = naming.keys(f"cor({by}){CENTRED}")
        given = [draft.given_prior(*keys) for keys in [*sd_keys, cor_keys]]
    uncentring = np.linalg.inv(centring)
    start = summarise((uncentring * (spreads / 2) ** 2) @ uncentring.T)
    sds = draft.add([naming(f"sd({name}|{by})") for name in names], POSITIVE, start[:size].tolist())
    cors = draft.add(cor_names, start=start[size:].tolist())
    own = np.concatenate([sds, cors])
    scalars = [draft.scalar(position) for position in own]
    subjects = recentre(scalars, centring) if centred else scalars
    widths = spreads if centred else 2 * start[:size]

    for i, position in enumerate(sds):
        key, text = given[i] or (sd_keys[i][0], write_call("half_student_t", (3, tidy(widths[i]))))
        draft.slots.append(
            Slot(key, own[i : i + 1], text, subject=subjects[i] if centred else None)
        )
    if size > 1:
        key, text = given[size] or (cor_keys[0], "lkj(2)")
        root = cholesky(correlation_matrix(subjects[size:], size))
        log_determinant = 2 * add(*(log(root[i][i]) for i in range(size)))
        draft.slots.append(Slot(key, cors, text, "correlation", log_determinant))
        draft.transforms.append(covariance_transform(own, size, centring if centred else None))
    if centred:
        stretch = add(*(log(scalars[i]) - log(subjects[i]) for i in range(size)))
        draft.joint_priors.append(RowSum(size * stretch, draft.inputs, np.ones(1)))

    effects = np.column_stack(
        [
            draft.add([naming(f"{name}|{by}[{level}]") for level in group.levels], start=0)
            for name in names
        ]
    )
    draft.effects[naming(f"{'+'.join(names)}|{by}")] = effects
    _add_effects_prior(draft, effects, own, uncentring if centred else None)
    return effects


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
