"""Names the models of a comparison, and builds them all on the same rows."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence

import numpy as np

from core.arrays import Array
from core.errors import InputError, TooLargeError
from core.model import Model, ModelSpec
from core.model.build import build_model, usable_rows
from core.table import Table

MOST_MODELS = 100
MOST_CELLS = 500_000_000  # rows × parameters of all the models, which are in memory together
_LONGEST_NAME = 80  # of a default one


def line_up(
    specs: Sequence[ModelSpec], table: Table, rows: Array | None = None
) -> dict[str, Model]:
    """By name, in the order given. `rows` marks the rows that may be used."""
    if len(specs) < 2:
        detail = "A comparison needs two or more models. To judge one alone, evaluate it."
        raise InputError("too_few_models", detail, ("models",))
    if len(specs) > MOST_MODELS:
        detail = f"There are {len(specs):,} models; the limit is {MOST_MODELS}."
        raise TooLargeError("too_many_models", detail, ("models",))
    rows = np.ones(table.rows, bool) if rows is None else rows.copy()
    for i, spec in enumerate(specs):
        rows &= usable_rows(spec, table, ("models", i))
        if not rows.any():
            detail = (
                f"With models[{i}], every row has a null in a column that some model uses, so no"
                " row is left to compare them on."
            )
            raise InputError("no_rows", detail, ("models", i))
    models, cells = {}, 0
    for i, (name, spec) in enumerate(zip(name_models(specs), specs, strict=True)):
        models[name] = model = build_model(spec, table, ("models", i), rows)
        if (cells := cells + model.frame.rows * model.fixed) > MOST_CELLS:
            detail = (
                f"Together the models have more than {MOST_CELLS:,} rows × parameters, the limit."
                " Compare fewer at a time."
            )
            raise TooLargeError("too_many_models", detail, ("models",))
    return models


def own_seed(spec: ModelSpec, seed: int) -> int:
    """A stream for this model alone, whatever its place and its rivals."""
    digest = hashlib.sha256(f"{seed} {_canonical(spec)}".encode()).digest()
    return int.from_bytes(digest[:8])


def _canonical(spec: ModelSpec) -> str:
    return json.dumps(vars(spec), sort_keys=True, default=repr)


def name_models(specs: Sequence[ModelSpec]) -> list[str]:
    """The given names, and for a model without one its text, or else its place."""
    seen: dict[str, int] = {}
    for i, spec in enumerate(specs):
        field = ("models", i, "name")
        if spec.name is not None and not spec.name.strip():
            raise InputError("bad_name", "A name cannot be blank. Leave it out instead.", field)
        first = seen.setdefault(spec.name or _canonical(spec), i)
        if first != i and spec.name:
            detail = f"models[{first}] and models[{i}] are both named '{spec.name}'. Rename one."
            raise InputError("duplicate_name", detail, field)
        if first != i:
            detail = f"models[{i}] repeats models[{first}]. Leave one out."
            raise InputError("duplicate_model", detail, ("models", i))

    names = [spec.name or _description(spec) for spec in specs]
    counts = Counter(names)
    for i, spec in enumerate(specs):
        if spec.name is None and (counts[names[i]] > 1 or len(names[i]) > _LONGEST_NAME):
            names[i] = f"model {i + 1}"
            while names.count(names[i]) > 1:
                names[i] += "'"
    return names


def _description(spec: ModelSpec) -> str:
    """Its text, and the options that most often set it apart."""
    text = " ".join((spec.formula or spec.likelihood or spec.log_likelihood or "").split())
    options = [spec.family, spec.link and f"{spec.link} link"]
    options += [f"{name} {side.strip()}" for name, side in spec.formulas.items()]
    options += [f"{spec.components} components"] * ((spec.components or 1) > 1)
    return f"{text} ({', '.join(filter(None, options))})" if any(options) else text
