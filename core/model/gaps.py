"""Rows where a statement has no value but has a limit, such as (1 − exp(−k t)) / t at t = 0.

The zeros of such a row are moved aside, so little that the value has settled on its limit.
"""

import numpy as np

from core.algebra import Expr
from core.arrays import Array
from core.kernel.bound import Kernel
from core.model.parameters import Parameters

# Shares of a column's smallest size. Nearer to 0 is closer to the limit, until rounding spoils it.
_APPROACHES = (1e-4, 1e-6, 1e-8, 1e-10, 1e-14, 1e-20, 1e-30, 1e-50)
_SETTLED = 1e-3
# Values for all parameters. A row that fails at each of them fails because of its data.
_PROBES = (1.3, 0.6, 7.0, -0.6, -7.0)


@np.errstate(all="ignore")
def close_gaps(parameters: Parameters) -> bool:
    """Whether it moved any zero, so that the arguments must be translated again."""
    frame, inputs, nodes = parameters.frame, parameters.draft.inputs, list(parameters.arguments)
    if not any(each.args for each in parameters.arguments.values()):
        return False
    names = dict.fromkeys(name for node in nodes for name in node.names() if name in frame.table)
    numeric = {name: frame[name].as_numbers for name in names if not frame[name].is_text}
    zeroed = {name: column for name, column in numeric.items() if not column.all()}
    if not zeroed:
        return False
    probes = _probes(parameters)

    def at_probes(exprs: list[Expr]) -> Array:
        return np.broadcast_to(sum(Kernel(exprs, inputs)(probes)), (len(probes), frame.rows))

    gaps = ~np.isfinite(at_probes(list(parameters.arguments.values()))).any(axis=0)
    zeros = {name: gaps & (column == 0) for name, column in zeroed.items()}
    if not (gaps := np.logical_or.reduce(list(zeros.values()))).any():
        return False

    def moved(share: float) -> dict[str, Array]:
        return {n: np.where(zeros[n], share * _smallest(zeroed[n]), zeroed[n]) for n in zeroed}

    def approach(share: float) -> Array:
        known, bound, parameters.moved = set(inputs), dict(parameters.bound), moved(share)
        values = at_probes([parameters.expression(node) for node in nodes])[:, gaps]
        parameters.bound = bound  # the trial leaves no data behind
        for name in set(inputs) - known:
            del inputs[name]
        return values

    paths = np.stack([approach(share) for share in _APPROACHES], axis=1)
    share = next(filter(None, map(_settled_share, paths)), None)
    if share is None and np.isfinite(paths[:, 0]).all(axis=1).any():
        row = int(gaps.argmax())
        column = next(name for name in zeros if zeros[name][row])
        cure = "the model has no finite value or limit there. Change it, or leave the row out."
        frame.refuse(row, f"'{column}' is 0", cure, nodes[0])
    parameters.moved = moved(share) if share else {}
    return True


def _probes(parameters: Parameters) -> Array:
    draft = parameters.draft
    probes = np.outer(_PROBES, 1 + 0.2 * np.cos(np.arange(len(draft.names))))
    for key, value in draft.spec.start.items():
        probes[0, draft.find(key) or []] = value
    return probes


def _settled_share(path: Array) -> float | None:
    """From values by approach and row, the share at which they change least, if they settle."""
    steps = np.abs(np.diff(path, axis=0)).max(axis=1) / max(np.abs(path[0]).max(), 1)
    last = 0
    while last + 1 < len(steps) and steps[last + 1] <= steps[last]:
        last += 1
    return _APPROACHES[last + 1] if steps[last] < _SETTLED else None


def _smallest(column: Array) -> float:
    return float(np.abs(column[column != 0]).min()) if column.any() else 1.0
