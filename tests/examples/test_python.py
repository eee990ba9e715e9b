"""docs/python.md, run as a notebook would run it."""

import ast
import re
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from core.table import Table

PAGE = (Path(__file__).parents[2] / "docs" / "python.md").read_text(encoding="utf-8")


def test_the_code_gives_the_values_in_its_comments():
    code = "\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL))
    lines, names, checked = code.splitlines(), {}, 0
    for statement in ast.parse(code).body:
        if comment := lines[statement.lineno - 1].partition("  # ")[2]:
            found, shown = eval(ast.unparse(statement), names), ast.literal_eval(comment)
            if isinstance(found, float):  # to one in the last digit, as some are sampled
                shown = pytest.approx(shown, abs=10 ** -len(comment.partition(".")[2]))
            assert found == shown, ast.unparse(statement)
            checked += 1
        else:
            exec(ast.unparse(statement), names)
    assert checked == code.count("  # ") > 0
    assert len(names["shares"]) > 1
    framed = re.fullmatch(
        r'<iframe sandbox [^>]* srcdoc="([^"]*)"></iframe>', names["answer"]._repr_html_()
    )
    assert unescape(framed[1]) == names["html"]
    assert "<svg" in names["html"]


@pytest.mark.parametrize("unit", ["s", "ns"])
def test_dates_are_days_and_durations_seconds_in_any_unit(unit):
    dates = np.array(["2024-01-31T12:00", "NaT"], f"M8[{unit}]")
    zoned = pd.Series(dates).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    table = Table(
        {"plain": dates, "zoned": zoned, "gap": pd.Series(dates - dates[0]) + pd.Timedelta("1min")}
    )
    for name, value in {"plain": 19753.5, "zoned": 19753.5, "gap": 60}.items():
        np.testing.assert_array_equal(table[name].values, [value, np.nan])


def test_a_categorical_of_numbers_is_a_factor():
    column = Table(pd.DataFrame({"dose": pd.Categorical([10, 2.5, None, 10])}))["dose"]
    assert (column.is_factor, column.labels) == (True, ("2.5", "10"))
    np.testing.assert_array_equal(column.values, [1, 0, np.nan, 1])
