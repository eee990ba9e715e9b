import pytest

from tests.app.datasets.reading.files import CLEAN, TABLE, columns, read, refusal, told


@pytest.mark.parametrize(
    "above",
    [
        "Doses, 2024\n\n",
        "Doses,,,,\n,,,,\n",
        "# exported by a tool\n# on Monday\n",
        "Exported:,2024-05-01\nRows:,4\n",
        "By,Ann,on,Monday,\n\n",
        "Where,,What,,\n",
    ],
)
def test_a_title_is_left_out_and_told(above):
    parsed = read(above + CLEAN)
    assert parsed.table.equals(TABLE)
    assert "above the header: line 1" in told(parsed, "rows_left_out")


@pytest.mark.parametrize(
    "below",
    [
        "Total,,1232.375,1510,\n",
        "\nMean,,410.8,377.5,\nSD,,,,\n",
        "TOTAL:,,,1510,\nAverage,,,377.5,\n",
        "Source: our survey,,,,\n",
        "\nAll doses in mg,,,,\nprovisional,,,,\n",
        "* provisional\n",
        "4 rows selected\n",
    ],
)
def test_notes_and_totals_are_left_out_and_told(below):
    parsed = read(CLEAN + below)
    assert parsed.table.equals(TABLE)
    assert "below the data" in told(parsed, "rows_left_out")


@pytest.mark.parametrize("last", ["Ann Lee,,", "Total,5,6", ",,7", "#3,1,2", "NA,NA,NA"])
def test_a_last_row_of_data_stays(last):
    assert read(f"g,x,y\nTotal,1,2\nb,3,9\n{last}\n").table.num_rows == 3


@pytest.mark.parametrize("last", [",7,60", "All,7,60", "average,2.3,20"])
def test_a_possible_total_is_asked_about(last):
    text = f"g,x,y\na,1,10\nb,2,20\nc,4,30\n{last}\n"
    refusal(text, "ambiguous_total", "Line 5", "last_row=4", "last_row=5")
    assert [read(text, last_row=line).table.num_rows for line in (4, 5)] == [3, 4]


def test_a_title_above_one_column():
    assert columns("Report\n\ny\n1.5\n2\n") == {"y": [1.5, 2]}


def test_subtotals_are_pointed_out():
    assert "Line 3" in told(read("g,x\na,1\nSubtotal,1\nb,5\n"), "totals_kept")


def test_empty_rows_and_columns():
    parsed = read("\n,a,,b,\n,1,,2,\n,,,,\n  \n,3,,4,\n,,,,\n")
    assert parsed.table.to_pydict() == {"a": [1, 3], "b": [2, 4]}
    assert "2, the first on line 4" in told(parsed, "empty_rows")


def test_a_header_that_looks_like_data_is_asked_about():
    text = "a,2019,2020\nb,3,4\n"
    refusal(text, "ambiguous_header", "line 1", "header_row=0", "header_row=1")
    assert columns(text, header_row=1) == {"a": ["b"], "2019": [3], "2020": [4]}
    assert columns(text, header_row=0)["column_2"] == [2019, 3]


@pytest.mark.parametrize("dashes", [",-,-", "-,-,-", "----,--,--", ",[-],(–)", "===,===,==="])
def test_a_row_of_dashes_below_the_header_is_no_data(dashes):
    parsed = read(f"g,x,y\n{dashes}\na,1,2\nb,-,4\n")
    assert parsed.table.to_pydict() == {"g": ["a", "b"], "x": [1, None], "y": [2, 4]}
    assert "line 2" in told(parsed, "rows_left_out")


def test_dashes_that_may_be_data_are_kept():
    assert columns("strand,x\n-,-\n+,1\n-,2\n") == {"strand": ["-", "+", "-"], "x": [None, 1, 2]}
    assert columns("a,b\n-,-\n+,+\n") == {"a": ["-", "+"], "b": ["-", "+"]}
    assert columns("x,y\n-,-\n1,2\n", missing=["-"]) == {"x": [None, 1], "y": [None, 2]}


def test_a_row_of_units():
    text = "w,h\nkg,cm\n70,180\n60,165\n"
    refusal(text, "bad_cell", "line 2", "'kg'", "skip_rows")
    assert columns(text, skip_rows=[2]) == {"w": [70, 60], "h": [180, 165]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('"","x"\n"1",5\n"2",7\n', {"x": [5, 7]}),
        (",x,y\n0,5,1\n1,7,2\n", {"x": [5, 7], "y": [1, 2]}),
        ('"x" "y"\n"1" 5 1\n"2" 7 2\n', {"x": [5, 7], "y": [1, 2]}),
        (
            "x\ty\nFiat\t5\t1\nFord\t7\t2\n",
            {"row_name": ["Fiat", "Ford"], "x": [5, 7], "y": [1, 2]},
        ),
        ('"","x"\n"1947",5\n"1948",7\n', {"row_name": [1947, 1948], "x": [5, 7]}),
    ],
)
def test_row_names(text, expected):
    assert columns(text) == expected


def test_repeated_and_absent_names():
    parsed = read('x,x,x_2,,"two\nlines"\n1,2,3,4,5\n')
    assert parsed.table.column_names == ["x", "x_3", "x_2", "column_4", "two lines"]
    assert "column 2 is 'x_3'" in told(parsed, "columns_renamed")


def test_rows_of_another_width():
    refusal("a,b\n1,2,5\n2,3,5\n", "ragged_data", "Line 2", "3 cells")
    short = "a,b,c\n1,2,3\n4,5\n6,7,9\n"
    refusal(short, "ragged_data", "Line 3", "pad_rows")
    assert columns(short, pad_rows=True)["c"] == [3, None, 9]


@pytest.mark.parametrize("text", ["", "\n\n", ",,\n", "a,b\n"])
def test_nothing_to_read(text):
    refusal(text, "no_data")


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("file", [CLEAN, "g,h\nu,a\ng,b\n", "g,h\n" + "u,a\n" * 700])
def test_joined_files_lose_their_repeated_headers(file, mark):
    parsed = read((mark + file) * 3)
    assert parsed.table.to_pydict() == {name: 3 * cells for name, cells in columns(file).items()}
    assert f"2, the first on line {len(file.splitlines()) + 1}" in told(parsed, "rows_left_out")


def test_a_label_may_equal_the_name_of_its_column():
    assert columns("g\nu\ng\n") == {"g": ["u", "g"]}
