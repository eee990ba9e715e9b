"""The sparse factorisation against dense linear algebra."""

import numpy as np
import pytest

from core.groups.elimination import Pattern, factorise

RNG = np.random.default_rng(0)
FINE, WIDE = RNG.integers(30, size=150), RNG.integers(600, size=1500)
# Each grouping's level in each row, and how many effects are left for the dense core.
DESIGNS = {
    "intercepts": ([FINE], 0),
    "slopes": ([FINE] * 3, 0),
    "nested": ([FINE // 9, FINE, FINE // 3, FINE // 3], 0),
    "crossed": ([FINE, np.arange(150) % 7], 7),
    "crossed slopes, nested": ([FINE, FINE, FINE // 3, *[np.arange(150) % 7] * 2], 14),
    "sparsely crossed": ([WIDE, np.arange(1500) % 200], 200),
}


def system(groupings, walkers=3):
    """A pattern, its entries, and the same matrices in full."""
    codes = [np.unique(each, return_inverse=True)[1] for each in groupings]
    ends = np.cumsum([0, *(each.max() + 1 for each in codes)])
    reads = [each + first for each, first in zip(codes, ends, strict=False)]
    columns = [np.arange(a, b) for a, b in zip(ends, ends[1:], strict=False)]  # noqa: RUF007
    pattern = Pattern(columns, *np.hstack([[a, b] for a in reads for b in reads]))
    design, rng = np.zeros((walkers, len(reads[0]), ends[-1])), np.random.default_rng(1)
    for index in reads:
        design[:, np.arange(len(index)), index] = rng.normal(size=(walkers, len(index)))
    dense = design.mT @ design + np.eye(ends[-1])
    i, j = np.nonzero(dense[0])
    entries = np.zeros((pattern.entries, walkers))
    entries[pattern.entry(i, j)] = dense[:, i, j].T
    return pattern, entries, dense


@pytest.mark.parametrize("name", DESIGNS)
def test_determinant_solution_and_inverse(name):
    groupings, core = DESIGNS[name]
    pattern, entries, dense = system(groupings)
    assert len(pattern.core) == core
    factor, inverse = factorise(pattern, entries), np.linalg.inv(dense)
    assert factor.definite.all()
    assert 2 * np.log(factor.diagonal).sum(axis=0) == pytest.approx(np.linalg.slogdet(dense)[1])

    x = np.random.default_rng(2).normal(size=(pattern.size, 3))
    solved = np.einsum("wij,jw->iw", inverse, x)
    assert factor.colour(factor.whiten(x)) == pytest.approx(solved, abs=1e-10)
    assert (factor.whiten(x) ** 2).sum(axis=0) == pytest.approx((x * solved).sum(axis=0))
    assert factor.uncolour(factor.colour(x)) == pytest.approx(x)
    i, j = np.nonzero(dense[0])
    assert np.abs(factor.inverse()[pattern.entry(i, j)] - inverse[:, i, j].T).max() < 1e-10


@pytest.mark.parametrize("node", [0, -1], ids=["stage", "core"])
def test_an_indefinite_walker_is_marked_and_still_leads_uphill(node):
    pattern, entries, _ = system(DESIGNS["crossed"][0])
    entries[np.arange(pattern.size)[node], 1] = -3
    factor, x = factorise(pattern, entries), np.ones((pattern.size, 3))
    assert factor.definite.tolist() == [True, False, True]
    assert ((factor.colour(factor.whiten(x)) * x).sum(axis=0) > 0).all()
