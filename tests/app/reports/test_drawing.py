import re
from itertools import permutations

import pytest

from app.reports.content import Chart, Mark
from app.reports.drawing import drawing

CHARTS = [
    Chart("rows", "", [Mark("points", [1, 2], [0, 1])], x="effect", rows=["a", "b"]),
    Chart("log", "", [Mark("line", [10, 1000], [3, 4])], x_ticks=[10, 1000], log_x=True),
    Chart("bars", "", [Mark("bars", [-2, -1, 0], [5, 6])], y="count", y_range=(0, None)),
    Chart("band", "", [Mark("band", [0, 1], [-70, -80], to=[-10, -20]), Mark("across", [], [0])]),
]


def last_of(*charts):
    with drawing() as draw:
        return [draw(chart, 1) for chart in charts][-1]


@pytest.mark.parametrize(("before", "chart"), list(permutations(CHARTS, 2)))
def test_a_chart_leaves_no_trace_in_the_next(before, chart):
    alone = last_of(chart)
    assert alone.startswith("<svg")
    assert last_of(before, chart) == alone


def test_a_point_lies_above_its_tick():
    svg = last_of(Chart("", "", [Mark("points", [0, 10, 20], [1, 2, 3])], y_ticks=()))
    labels = {text: x for x, text in re.findall(r'<text[^>]* x="([\d.]+)"[^>]*>([^<]*)', svg)}
    points = re.findall(r'<use[^>]* x="([\d.]+)"[^>]*#0072b2', svg)
    assert points == [labels["0"], labels["10"], labels["20"]]
