import json
import re
from functools import reduce
from pathlib import Path

import pytest

TUTORIAL = (Path(__file__).parents[3] / "docs" / "tutorial.md").read_text(encoding="utf-8")
STEPS = re.findall(r"```json (\S+)\n(.*?)```(.*?)(?=```json|\Z)", TUTORIAL, re.DOTALL)


def member(value, key):
    return value[int(key) if isinstance(value, list) else key]


@pytest.mark.parametrize(("path", "body", "text"), STEPS, ids=range(len(STEPS)))
def test_each_step_gives_the_figures_quoted(client, path, body, text):
    result = client.post(path, json=json.loads(body)).json()
    quoted = re.findall(r"`([\w.]+)`\s+is\s+(-?\d+(?:\.\d+)?)", text)
    assert quoted
    assert not result["warnings"]
    for place, figure in quoted:
        digits = len(figure.partition(".")[2])
        assert round(reduce(member, place.split("."), result), digits) == float(figure)


def test_the_larger_learning_rate_fails_as_promised(client):
    body = json.loads(next(body for _, body, _ in STEPS if "gradient_ascent" in body))
    body["optimizer"]["learning_rate"] = 0.05
    result = client.post("/v1/mle", json=body).json()
    assert not result["converged"]
    assert result["warnings"]
