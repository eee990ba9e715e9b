"""Rows that Arrow reads give the table, or the refusal, that Pydantic's would."""

import json

import numpy as np
import pytest

from app import row_objects, validation
from app.bulk import parse_in_bulk
from app.modelling import DataRequest
from app.prediction.schemas import PredictRequest
from core.errors import InputError

X = np.random.default_rng(0).normal(size=800).tolist()
LABELS = ["2024-01-31", None, "é: [1]"]
ROWS = [
    {"late": i if i > 2 else None, "x": x, "g": LABELS[i % 3], "ok": [True, False, None][i % 3]}
    for i, x in enumerate(X)
]


@pytest.fixture(autouse=True)
def several_blocks(monkeypatch):
    monkeypatch.setattr(row_objects, "_BLOCK", 20_000)


def outcome(body):
    try:
        table = validation.parse(DataRequest, body).table()
        columns = [(name, table[name]) for name in table.names]
        return [(name, each.values.tobytes(), each.labels, each.is_text) for name, each in columns]
    except InputError as error:
        return vars(error)


def assert_as_if_parsed_whole(body, monkeypatch):
    found = outcome(body)
    monkeypatch.setattr(validation, "parse_in_bulk", lambda *_: None)
    assert found == outcome(body)


@pytest.mark.parametrize("style", [{}, {"indent": 2}, {"separators": (",", ":")}])
def test_rows_arrive_as_columns(style, monkeypatch):
    body = json.dumps({"data": [*ROWS, {"g": "z", "x": 5e-324}], "seed": 1}, **style).encode()
    assert list(parse_in_bulk(DataRequest, body).data["x"]) == [*X, 5e-324]
    assert_as_if_parsed_whole(body, monkeypatch)


CELLS = ["NaN", "-NaN", "Infinity", "1e999", "9007199254740993", "1" * 30, "nul", "01", "1.", ""]
CELLS += ["true", '"1"', "[1]", "{}", '"\\ud800"', '"\udcff"', '"}, {"', '"}]"', '"\t"']
ENDINGS = [f', {{"{name}": {cell}}}' for name in ("x", "g") for cell in CELLS]
ENDINGS += [', {"new": 1}', ', {"x": 1, "x": 2}', ', {"x": 1,}', ", {}", ", null, {}", ", 1", ","]
ENDINGS += [' {"x": 1}', '\n{"x": 1}', ',{"x": 1}', ",, {}", ', {"x": "}', "}", "], [{}"]


@pytest.mark.parametrize("ending", ENDINGS, ids=ascii)
def test_odd_rows_fare_as_if_parsed_whole(ending, monkeypatch):
    body = f'{{"data": {json.dumps(ROWS)[:-1]}{ending}]}}'
    assert_as_if_parsed_whole(body.encode(errors="surrogateescape"), monkeypatch)


@pytest.mark.parametrize("frame", ['{"metadata": %s}', '{"data": {"data": %s}}', '{"data": %s'])
def test_rows_in_the_wrong_place_fare_as_if_parsed_whole(frame, monkeypatch):
    assert_as_if_parsed_whole((frame % json.dumps(ROWS)).encode(), monkeypatch)


def test_new_rows_are_read_apart_from_the_data():
    body = {"data": ROWS, "model": {"formula": "x ~ g"}, "new_data": ROWS[::-1]}
    request = parse_in_bulk(PredictRequest, json.dumps(body).encode())
    assert (list(request.data["x"]), list(request.new_data["x"])) == (X, X[::-1])


def test_a_wide_row_above_empty_ones_does_not_fill_a_square():
    rows = [dict.fromkeys(map(str, range(500)), 1), *[{}] * 20_000]
    assert parse_in_bulk(DataRequest, json.dumps({"data": rows}).encode()) is None
