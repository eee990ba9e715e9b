import datetime as dt

import numpy as np
import pytest

from tests.app.datasets.reading.files import columns, read, refusal, told


def file(*cells):
    return "g;x\n" + "".join(f"a;{cell}\n" for cell in cells)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "1,234", "12,34,567"], [1234.5, 1234, 1234567]),
        (["1.234,5", "1.234", ",5"], [1234.5, 1234, 0.5]),
        (["1\xa0234,5", "1'000", "2 000"], [1234.5, 1000, 2000]),
        (["1.234", "0.125"], [1.234, 0.125]),
        (["−1.5", "(2.5)", "3-", "+4", "1E-3", "-Inf"], [-1.5, -2.5, -3, 4, 0.001, -np.inf]),
        (["$1,200.50", "-$3", "4"], [1200.5, -3, 4]),
        (["12,5 €", "3 €"], [12.5, 3]),
        (["1.1%", "57 %"], [0.011, 0.57]),
        (["1.5 kg", "2kg"], [1.5, 2]),
        (["1", "NA", "nan", "N/A", "Null", ".", "-", "#DIV/0!", "None", ""], [1] + [None] * 9),
        (["TRUE", "false", "True", "NA"], [True, False, True, None]),
        (["none", "-", "Na", "NA", "n/a", ""], ["none", "-", "Na", None, None, None]),
        (["007", "012", "120"], ["007", "012", "120"]),
        (["9007199254740993", "1"], [2**53 + 1, 1]),
        (["12345678901234567890123", "1"], ["12345678901234567890123", "1"]),
        (["0x1F", "1.2.10", "1st", "2A"], ["0x1F", "1.2.10", "1st", "2A"]),
    ],
)
def test_cells(cells, expected):
    assert columns(file(*cells))["x"] == expected


def test_numbers_survive_every_convention():
    rng = np.random.default_rng(2)
    values = (rng.normal(size=200) * 10.0 ** rng.integers(0, 9, 200)).round(2).tolist()
    for marks in (",.", ".,", " ,", "'.", "\u202f,"):
        cells = [f"{value:,.2f}".translate(str.maketrans(",.", marks)) for value in values]
        assert columns(file(*cells))["x"] == values


def test_an_ambiguous_number_is_asked_about_unless_another_column_settles_it():
    text = file("12", "1.234")
    error = refusal(text, "ambiguous_number", "line 3", "'1.234'", "decimal=comma to read 1234")
    assert (error.field, error.row) == (("decimal",), 2)
    assert [columns(text, decimal=mark)["x"][1] for mark in ("point", "comma")] == [1.234, 1234]
    assert columns("x;y\n1.234;0,5\n")["x"] == [1234]
    assert columns("x;y\n1.234;0.5\n")["x"] == [1.234]
    assert columns("x,y\n1.234,5\n")["x"] == [1.234]
    refusal('x,y\n"1,234",5\n', "ambiguous_number")
    refusal('x,y\n1.234,"1,5"\n', "ambiguous_number")


@pytest.mark.parametrize("stray", ["oops", "<0.5", "1,5", "1.2.3", "10²", "0x10", "5 kg"])
@pytest.mark.parametrize("rows", [3, 5000])
def test_a_stray_is_named_and_each_cure_works(stray, rows):
    text = file(*["2.5"] * rows, stray, "1")
    assert refusal(text, "bad_cell", f"line {rows + 2}", repr(stray), "'x'").row == rows + 1
    assert columns(text, missing=[stray])["x"][-3:] == [2.5, None, 1]
    assert columns(text, text=["x"])["x"][-3:] == ["2.5", stray, "1"]


@pytest.mark.parametrize("rows", [20, 20_000])
def test_a_word_that_outnumbers_the_numbers_is_still_a_stray(rows):
    refusal(file(*["<LOD"] * rows, 1.5, 2.5, 3.5), "bad_cell", "<LOD")


def test_one_leading_zero_does_not_make_a_factor():
    text = file("5", "07", "120")
    refusal(text, "ambiguous_number", "line 3", "text=x", "numbers=x")
    assert columns(text, numbers=["x"])["x"] == [5, 7, 120]


def test_options():
    assert columns(file("-99.0", "-99", "1"), missing=["-99"])["x"] == [None, None, 1]
    assert columns(file("NA", "ZA"), text=["x"])["x"] == ["NA", "ZA"]
    refusal(file("1"), "bad_option", "Did you mean 'x'", text=["X"])
    refusal(file("1.5", "2.5"), "bad_cell", "'1.5'", decimal="comma")


@pytest.mark.parametrize(
    ("cells", "code"),
    [
        (["NA", "ZA"], "read_as_missing"),
        (["1", "-"], "read_as_missing"),
        (["yes", "Yes"], "similar_labels"),
        (["ctl", "ｃｔｌ."], "similar_labels"),
        (["5 mg"], "unit_removed"),
        (["007"], "ids_as_text"),
        (["1/15/45"], "two_digit_years"),
        ([""], "empty_columns"),
    ],
)
def test_judgements_are_told(cells, code):
    assert "'x'" in told(read(file(*cells)), code)


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y", "%d-%b-%y"),
        *("%d %B %Y", "%b %d, %Y", "%d%b%Y", "%A, %B %d, %Y", "%Y-%m-%dT%H:%M:%SZ"),
        *("%m/%d/%Y %I:%M %p", "%Y-%m-%d %H:%M:%S.%f"),
    ],
)
def test_dates_are_days_since_1970(spelling):
    rng = np.random.default_rng(3)
    minutes = rng.integers(0, 30000, 200) * 1440 + ("%M" in spelling) * rng.integers(0, 1440, 200)
    moments = [dt.datetime(1970, 1, 1) + dt.timedelta(minutes=int(m)) for m in minutes]
    days = columns(file(*(moment.strftime(spelling) for moment in moments)))["x"]
    assert days == (minutes / 1440).tolist()


def test_zones_become_utc():
    assert columns(file("1970-01-02T09:00+09:00", "1970-01-01 02:30:00-0330"))["x"] == [1, 0.25]


def test_an_ambiguous_date_is_asked_about_unless_another_column_settles_it():
    text = file("01/01/1970", "01/02/1970")
    refusal(text, "ambiguous_date", "line 3", "dmy to read 1970-02-01", "mdy to read 1970-01-02")
    assert [columns(text, date_order=order)["x"][1] for order in ("dmy", "mdy")] == [31, 1]
    assert columns("x,y\n01/02/1970,13/01/1970\n")["x"] == [31]


def test_impossible_dates():
    refusal(file("2023-02-28", "2023-02-29"), "bad_cell", "2023-02-29")
    refusal(file("13/01/2024", "01/13/2024"), "bad_cell")
    refusal(file("13/01/2024"), "bad_cell", date_order="mdy")


def test_a_bare_number_among_percentages_is_asked_about():
    refusal(file("5%", "0.3", "7%"), "ambiguous_number", "line 3", "'0.3'", "percent sign")
    assert columns(file("5%", "0", "7%", "", "9%"))["x"] == [0.05, 0, 0.07, None, 0.09]


@pytest.mark.parametrize("cells", [["5", *["<0.5"] * 3, "7"], ["0", *["unknown"] * 3, "1"]])
def test_a_frequent_stray_word_makes_no_factor(cells):
    refusal(file(*cells), "bad_cell", "line 3", cells[1])
