"""Finds the units of a statement that can trade places: mixture components, or the like terms of
a sum, such as the hidden units of a network."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from core.arrays import Array
from core.language.syntax import Node

COMPLEMENT = -1  # stands for 1 − w, the weight of the second of two components


def exchangeable_units(body: Node, positions: Mapping[str, Array]) -> list[Array]:
    """Sets of units × positions, whose rows can be permuted with no change in the likelihood."""

    def uses(node: Node) -> list[str]:
        return [n.word for n in node.walk() if n.kind in ("name", "index") and n.word in positions]

    everywhere = Counter(uses(body))
    found = []
    for parent in body.walk():
        is_mixture = parent.is_call("mixture")
        if not (is_mixture or parent.is_chain("+", "-")):
            continue
        units = parent.children[is_mixture:]
        signs = ("+",) * len(units) if is_mixture else ("+", *parent.operators)
        if len({(sign, unit.kind) for sign, unit in zip(signs, units, strict=True)}) == len(units):
            continue  # no two are alike
        alike: dict[tuple[object, ...], list[Array]] = {}
        for k, (sign, unit) in enumerate(zip(signs, units, strict=True)):
            own = [name for name, count in Counter(uses(unit)).items() if count == everywhere[name]]
            shape = tuple(
                (node.kind, node.operators, own.index(node.word) if node.word in own else node.word)
                for node in unit.walk()
            )
            parts = [positions[name] for name in own]
            if is_mixture:
                weights = positions.get(parent.children[0].word)
                if weights is None or len(weights) not in (1, len(units)):
                    continue
                parts.append(weights[k : k + 1] if k < len(weights) else np.array([COMPLEMENT]))
            if own:
                alike.setdefault((sign, shape), []).append(np.concatenate(parts))
        found += [np.array(same) for same in alike.values() if len(same) > 1]
    return found
