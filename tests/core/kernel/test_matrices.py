from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from core.kernel.blas import one_blas_thread
from core.kernel.columns import Columns
from core.kernel.matrices import cholesky, cross, product, scaled, symmetric_cross


@pytest.mark.parametrize("shape", [(1, 1, 60_001), (1, 25, 9_999), (26, 26, 5_000), (3, 2, 10)])
def test_products_in_pieces_equal_the_whole(shape):
    rng, (a, b, length) = np.random.default_rng(0), shape
    left, right = rng.random((a, length + 5))[:, 5:], rng.random((b, length))
    np.testing.assert_allclose(cross(left, right), left @ right.T, rtol=1e-12)


@pytest.mark.parametrize("corner", [-1, 0, np.nan, np.inf])
def test_only_a_positive_definite_matrix_has_a_root(corner):
    assert cholesky(np.diag([1.0, corner])) is None


def threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_blas_is_held_for_one_thread_after_another():
    before, held = threads(), one_blas_thread(threads)
    with ThreadPoolExecutor(1) as pool:
        assert [held(), pool.submit(held).result(), held()] == [{1}] * 3
    assert threads() == before


def test_blas_gets_its_threads_back_from_the_last_to_leave():
    with threadpool_limits(2):
        before = threads()
        with one_blas_thread:
            with one_blas_thread:
                pass
            assert threads() == {1}
        assert threads() == before


@pytest.mark.parametrize("size", [1, 2, 5, 14, 15, 29, 80])
@pytest.mark.parametrize("length", [7, 4099, 60_001])
def test_products_in_pieces_are_numpys(size, length):
    rng = np.random.default_rng(size)
    matrix, factors = rng.normal(size=(size, length)), rng.normal(size=length)
    left = scaled(matrix, factors)
    assert np.allclose(symmetric_cross(left, matrix), matrix * factors @ matrix.T)
    few = rng.normal(size=(5, size))
    for out in (None, np.empty((5, length)), np.empty((5, length), order="F")):
        assert np.allclose(product(few, matrix, out), few @ matrix)


def test_a_product_along_no_direction_is_empty():
    assert product(np.empty((0, 3)), np.ones((3, 10))).shape == (0, 10)


def test_columns_of_one_array_are_gathered_in_runs():
    block, other = np.random.default_rng(0).normal(size=(2, 7, 50))
    wide = block.T.copy()
    columns = [*block[[0]], *block[:3], block[4], *block[::-2], block[0], other[1], *wide.T[:3]]
    columns += [(other[0] > 0).view(np.int8), np.broadcast_to(1.0, 50), other[2].copy()]
    lazy = Columns(columns)
    assert len(lazy.runs) <= len(columns) - 6
    for rows in (slice(5, 30), slice(8, 9), slice(1, 50), slice(None)):
        assert np.array_equal(lazy.tile(rows), np.array(columns)[:, rows])
