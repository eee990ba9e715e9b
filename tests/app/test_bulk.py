import json

import numpy as np
import pytest

from app import validation
from app.bulk import parse_in_bulk
from app.criteria.schemas import CriteriaRequest
from app.modelling import DataRequest
from core.errors import InputError

LONG = ", ".join(["0.125"] * 1000)


def test_every_float_is_the_one_that_python_reads():
    rng = np.random.default_rng(0)
    bits = rng.integers(2**64, size=20_000, dtype=np.uint64).view(float)
    texts = [repr(x) for x in bits[abs(bits) < 2**53].tolist()]
    texts += [f"{x:.30e}" for x in rng.normal(size=1000)]
    texts += ["-0.0", "5e-324", "2.4703282292062328e-324", "1E+2", "-7", "9007199254740991"]
    body = f'{{"data": {{"x": [{",".join(texts)}]}}}}'.encode()
    column = parse_in_bulk(DataRequest, body).data["x"]
    assert column.tobytes() == np.array([float(text) for text in texts]).tobytes()


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("shape", [(2, 300), (1, 100), (3, 20, 100), (3, 1, 100), (1, 1, 300)])
def test_nested_arrays_keep_their_shape(shape, indent):
    values = np.random.default_rng(0).normal(size=shape)
    body = json.dumps({"log_likelihood": values.tolist()}, indent=indent).encode()
    assert np.array_equal(parse_in_bulk(CriteriaRequest, body).log_likelihood, values)


def test_other_columns_stay_lists_beside_an_array():
    others = {"id": [2**53 + 1, None] * 500, "text": ['": [1, 2]'] * 1000}
    body = json.dumps({"data": others | {"x": [None, 0.5] * 500}}).encode()
    data = parse_in_bulk(DataRequest, body).data
    assert np.array_equal(data.pop("x"), [np.nan, 0.5] * 500, equal_nan=True)
    assert data == others


def outcome(schema, body):
    try:
        fields = dict(validation.parse(schema, body))
        return json.dumps(
            fields, default=lambda array: np.where(array == array, array, None).tolist()
        )
    except InputError as error:
        return vars(error)


ARRAYS = [
    *(f"[{LONG}, {last}]" for last in ("null", "-null", "1null", "nullnull", "nul", "null, 1e99")),
    *(f"[{LONG}, {last}]" for last in ("NaN", "1e999", "true", '"a"', "[1]", "{}", "", "01", "1.")),
    *(f"[[{LONG}]{rest}]" for rest in ("", ", 1", ", [1]", ", []", " 1", "]", f", [[{LONG}]]")),
    f"[1[{LONG}]]",
    f"[[[[{LONG}]]]]",
    f"[{LONG}",
    f"[{LONG}] [1]",
    f'"a: [{LONG}]"',
]


@pytest.mark.parametrize("array", ARRAYS, ids=lambda array: array.replace(LONG, "…"))
@pytest.mark.parametrize(
    ("schema", "frame"),
    [
        (DataRequest, '{"data": {"x": %s}}'),
        (DataRequest, '{"data": [{"x": %s}]}'),
        (DataRequest, '{"data": {"x": %s, "x": [1]}}'),
        (DataRequest, '{"dataset": %s}'),
        (CriteriaRequest, '{"log_likelihood": %s}'),
        (CriteriaRequest, '{"log_likelihood": %s,\n "wieghts": 1}'),
    ],
)
def test_odd_bodies_fare_as_if_parsed_whole(schema, frame, array, monkeypatch):
    body = (frame % array).encode()
    found = outcome(schema, body)
    monkeypatch.setattr(validation, "parse_in_bulk", lambda *_: None)
    assert found == outcome(schema, body)
