import numpy as np
import pytest

from core.errors import InputError
from core.table import Table

NAN = np.nan


@pytest.mark.parametrize(
    ("cells", "values", "labels"),
    [
        ([1, 2.5, None, NAN], [1, 2.5, NAN, NAN], None),
        ((3, 4), [3, 4], None),
        ([True, None, False], [1, NAN, 0], ("false", "true")),
        (["b", None, "a", NAN], [1, NAN, 0, NAN], ("a", "b")),
        (["10", "9"], [1, 0], ("9", "10")),
        ([2**60 + 1, 2**60, None], [1, 0, NAN], (str(2**60), str(2**60 + 1))),
        (np.array([2**60 + 1, 2**60]), [1, 0], (str(2**60), str(2**60 + 1))),
        (np.array([1, 2], np.uint8), [1, 2], None),
        (np.array([0.5, NAN, 1e20], float), [0.5, NAN, 1e20], None),
        (np.array(["b", "a"]), [1, 0], ("a", "b")),
        (np.array([True, False]), [1, 0], ("false", "true")),
        ([np.True_, np.False_], [1, 0], ("false", "true")),
        (np.ma.array([1.0, 2.0], mask=[0, 1]), [1, NAN], None),
    ],
)
def test_columns(cells, values, labels):
    column = Table({"x": cells})["x"]
    np.testing.assert_array_equal(column.values, values)
    assert column.labels == labels


def test_long_integers_are_still_numbers():
    np.testing.assert_array_equal(Table({"x": [2**60, None, 5]})["x"].as_numbers, [2.0**60, NAN, 5])


def test_numeric_levels_sort_as_numbers():
    labels, codes = Table({"x": [10, 9, 9.5, 10]})["x"].levels
    assert (labels, codes.tolist()) == (("9", "9.5", "10"), [2, 0, 1, 2])


@pytest.mark.parametrize(
    ("cells", "row", "words"),
    [
        ([1, np.inf], 2, "not a finite"),
        (np.array([1, np.inf]), 2, "2, inf is not a finite"),
        ([NAN, 1, -(10**5000)], 3, "too large"),
        ([1, [2]], 2, "not a number"),
        ([{"a": 1}, "b"], 1, "not a number"),
        (np.ones((2, 2)), 1, "not a number"),
        ([1, 2, "NA"], 3, "Write null"),
        (["a", 3, "b"], 2, "not text"),
    ],
    ids=range(8),
)
def test_a_bad_cell_is_refused_with_its_row_once_used(cells, row, words):
    table = Table({"x": cells})
    with pytest.raises(InputError, match=words) as caught:
        table["x"]
    assert (caught.value.row, caught.value.field) == (row, ("data", "x"))


@pytest.mark.parametrize(
    ("data", "code"),
    [
        ({}, "no_data"),
        ([], "no_data"),
        ([{}], "no_data"),
        ({"x": []}, "no_data"),
        ({"x": [1, 2], "y": [1]}, "ragged_data"),
        ({"x": 1}, "bad_data"),
        ({"x": "abc"}, "bad_data"),
        ([[1, 2]], "bad_data"),
    ],
)
def test_a_bad_table_is_refused(data, code):
    with pytest.raises(InputError) as caught:
        Table(data)
    assert caught.value.code == code


def test_rows_may_leave_names_out_without_filling_a_square():
    table = Table([{"x": 1}, *({f"own{i}": i} for i in range(50_000)), {"x": 2}])
    assert (table.rows, np.nansum(table["x"].values)) == (50_002, 3)


def test_a_data_frame():
    pd = pytest.importorskip("pandas", reason="pandas is not installed")
    frame = pd.DataFrame({"n": pd.array([1, None, 3]), "g": pd.Categorical(["b", "a", None])})
    frame[7] = pd.array([True, None, False])
    table = Table(frame.set_axis([5, 3, 1]))
    for name, values in {"n": [1, NAN, 3], "g": [1, 0, NAN], "7": [1, NAN, 0]}.items():
        np.testing.assert_array_equal(table[name].values, values)
