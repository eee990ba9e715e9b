"""Every shortcut in the kernel gives the plain sum."""

import numpy as np
import pytest

from core.algebra import apply, symbol
from core.kernel import tiles
from core.kernel.linear import Inputs
from core.kernel.predictor import Lookup, Predictor
from core.kernel.reduce import reduce_rows
from core.kernel.repeats import merge_repeats
from core.kernel.rowsum import RowSum
from core.kernel.scores import score_squares, scores
from core.kernel.summary import design_root
from core.kernel.surface import Rescaled, Total
from core.kernel.whitening import whiten
from tests.core.differences import check_derivatives, slopes

ETA, Y, S = map(symbol, ["eta", "y", "s"])
SUMS = {
    "square": (
        -(((Y - ETA) / S) ** 2) - apply("log", S),
        lambda eta, y, s: -(((y - eta) / s) ** 2) - np.log(s),
    ),
    "signed square": ((Y - 1.5) * ETA**2, lambda eta, y, s: (y - 1.5) * eta**2),
    "linear": (Y * ETA - apply("exp", ETA), lambda eta, y, s: y * eta - np.exp(eta)),
    "data alone": (
        apply("log", Y + S) + S * ETA * Y,
        lambda eta, y, s: np.log(y + s) + s * eta * y,
    ),
}


def example(name, rows):
    """The sum over 7 parameters, and each row's plain value."""
    rng = np.random.default_rng(0)
    x, y, group = (
        rng.integers(0, 3, (2, rows)) / 2,
        rng.integers(0, 4, rows),
        rng.integers(2, 6, rows),
    )
    eta = Predictor(rows, np.arange(2), x, (Lookup(group, x[0] + 1),), x[1] / 3)
    expression, plain = SUMS[name]
    total = RowSum(expression, {"eta": eta, "y": 1.0 * y, "s": 6}, 1.0 * rng.integers(1, 4, rows))
    return total, lambda t: plain(t[:, :2] @ x + t[:, group] * (x[0] + 1) + x[1] / 3, y, t[:, 6:])


THETA = np.random.default_rng(1).uniform(0.3, 1, (300, 7))


@pytest.mark.parametrize("name", SUMS)
@pytest.mark.parametrize("rows", [1, 700])
def test_shortcuts_equal_the_plain_sum(name, rows):
    total, plain = example(name, rows)
    merged = merge_repeats(total)[0]
    assert merged.rows <= 144
    for surface in (total, merged, reduce_rows(total), reduce_rows(merged)):
        assert surface.value(THETA) == pytest.approx(plain(THETA) @ total.weights, rel=1e-11)
        np.testing.assert_allclose(surface.gradient(THETA)[1], total.gradient(THETA)[1], 1e-9, 1e-9)
        check_derivatives(surface, THETA[0])


def test_a_square_needs_no_more_rows_than_parameters():
    assert max(part.rows for part in reduce_rows(example("square", 700)[0]).parts) <= 7


def test_scores_are_each_rows_slopes():
    total, plain = example("square", 20)
    np.testing.assert_allclose(
        scores(total, THETA[:1], np.eye(7)[None])[0], slopes(plain, THETA[0]), 1e-8, 1e-8
    )


def test_tiles_and_threads_change_nothing(monkeypatch):
    total, _ = example("linear", 9000)
    results = []
    for count in (1, 3):
        monkeypatch.setattr(tiles, "cores", lambda count=count: count)
        results.append(np.column_stack([total.value(THETA), *total.gradient(THETA)]))
    assert (results[0] == results[1]).all()
    np.testing.assert_allclose(results[0][-1, 2:], total.gradient(THETA[-1:])[1][0], 1e-11)


@pytest.mark.parametrize(("walkers", "rows"), [(1, 1), (1, 400_001), (777, 1234), (60_000, 3)])
def test_tiles_cover_each_cell_once(walkers, rows):
    cover = np.zeros((walkers, rows), int)
    for tile in tiles.tiles(walkers, rows, buffers=2):
        assert cover[tile].size <= tiles.KERNEL_CELLS
        cover[tile] += 1
    assert (cover == 1).all()


def test_composed_surfaces():
    parts = [example(name, 30)[0] for name in ("square", "linear")]
    surface = Rescaled(Total(parts, [0.5, 2]), THETA[0], THETA[1:4].T / 10)
    theta = THETA[:1] + THETA[1] / 10
    expected = 0.5 * parts[0].value(theta) + 2 * parts[1].value(theta)
    assert surface.value(np.array([[1.0, 0, 0]])) == pytest.approx(expected)
    check_derivatives(surface, [0.1, 0.2, -0.3])


def test_a_linear_predictor_is_found_however_it_is_written():
    a, b, x = map(symbol, "abx")
    inputs = Inputs(3, {"a": 0, "b": 1, "x": np.arange(3.0)})
    found = inputs.predictor((a + 2 * (b - 1) * x) * (x + 1))
    np.testing.assert_allclose(found.values(np.array([[2.0, 3]])), [[2, 12, 30]])
    assert inputs.predictor(a * b * x) is None


def test_whitening_is_orthonormal_and_finds_determined_columns():
    x = np.linspace(100, 101, 50)
    matrix = np.array([x**0, x, 2 * x + 1, x**2, x**3])
    basis, determined = whiten(design_root(matrix, np.ones(50)))
    assert determined.tolist() == [False, False, True, False, False]
    white = (basis.T @ matrix)[~determined]
    np.testing.assert_allclose(white @ white.T / 50, np.eye(4), atol=1e-6)


@pytest.mark.parametrize(
    "pool", [[0, 1], [-3, 0, 9], [0.5, 1.5, 2], [-np.inf, 1, 2], [1e17, 2e17], [1e-30, 0, -1]]
)
@pytest.mark.parametrize(("columns", "rows"), [(5, 900), (9, 120_000)])
def test_merged_rows_are_the_distinct_ones(pool, columns, rows):
    matrix = np.random.default_rng(0).choice(np.array(pool, float), (columns, rows))
    total = RowSum(ETA, {"eta": Predictor(rows, np.arange(columns), matrix)}, np.ones(rows))
    merged, codes = merge_repeats(total)
    np.testing.assert_array_equal(merged.inputs["eta"].matrix[:, codes], matrix)
    assert merged.rows == len(set(map(bytes, matrix.T)))


@pytest.mark.parametrize("rows", [50, 50_000])
def test_squared_scores_of_a_normal_regression(rows):
    rng = np.random.default_rng(0)
    design, y, weights = (
        rng.normal(size=(3, rows)),
        rng.normal(size=rows),
        rng.integers(3, size=rows),
    )
    inputs = {"eta": Predictor(rows, np.arange(3), design), "y": y, "s": 3}
    total = RowSum(-0.5 * ((Y - ETA) / S) ** 2 - apply("log", S), inputs, 1.0 * weights)
    theta, basis = np.array([0.1, -0.2, 0.3, 1.5]), rng.normal(size=(4, 2))
    z = (y - theta[:3] @ design) / 1.5
    along = basis.T @ np.vstack([design * z, z**2 - 1]) / 1.5
    squares, values = score_squares(total, theta, basis)
    np.testing.assert_allclose(squares, along * weights @ along.T, rtol=1e-10)
    np.testing.assert_allclose(values, -0.5 * z**2 - np.log(1.5), rtol=1e-12)
