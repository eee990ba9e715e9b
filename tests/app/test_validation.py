import json
from codecs import BOM_UTF8

import pytest
from pydantic import Field, field_validator

from app.schemas import Data, Integer, RequestSchema
from app.validation import parse
from core.errors import InputError


class Options(RequestSchema):
    tolerance: float = Field(default=1, gt=0)
    steps: Integer = 1
    bounds: tuple[float, float] = (0, 1)
    text: str = ""

    @field_validator("text")
    @classmethod
    def refuse(cls, text):
        raise InputError("syntax", "Unreadable.", text=text, character=2)


class Body(RequestSchema):
    name: str
    data: Data | None = None
    odds: dict[str, float] | list[str] = Field(default_factory=list)
    options: dict[str, list[Options]] | None = None


def options(**fields):
    return {"options": {"a": [fields]}}


OPTION = ("options", "a", 0)


@pytest.mark.parametrize(
    ("fields", "code", "field", "mention"),
    [
        ({"name": 1}, "invalid_value", ("name",), "name: should be a valid string."),
        ({"zzz": 1}, "unknown_field", ("zzz",), "Use: name, data, odds, options."),
        (options(tolerence=1), "unknown_field", (*OPTION, "tolerence"), "mean 'tolerance'"),
        (options(tolerance=0), "invalid_value", (*OPTION, "tolerance"), "options.a[0].tolerance"),
        (options(tolerance=True), "invalid_value", (*OPTION, "tolerance"), "number"),
        (options(tolerance=float("inf")), "invalid_value", (*OPTION, "tolerance"), "finite"),
        (options(steps=1.5), "invalid_value", (*OPTION, "steps"), "integer"),
        (options(bounds=[0]), "missing_field", (*OPTION, "bounds", 1), "required"),
        (options(text="y ~"), "syntax", (*OPTION, "text"), "Unreadable."),
        ({"odds": {"a": float("nan")}}, "invalid_value", ("odds", "a"), "finite"),
        ({"odds": ["a", 2]}, "invalid_value", ("odds", 1), "string"),
        ({"data": "x,y"}, "invalid_value", ("data",), "should be an object, or a valid array."),
        ({"data": {"x": [1], "y": 2}}, "invalid_value", ("data", "y"), "array"),
        ({"data": [{"x": 1}] + [[2]] * 1000}, "invalid_value", ("data", 1), "object"),
    ],
)
def test_one_short_refusal_names_the_place(fields, code, field, mention):
    with pytest.raises(InputError) as caught:
        parse(Body, json.dumps({"name": "n"} | fields).encode())
    assert (caught.value.code, caught.value.field) == (code, field)
    assert mention in caught.value.detail
    assert len(caught.value.detail) < 100


@pytest.mark.parametrize(
    ("body", "code", "mention"),
    [
        (b"", "malformed_json", "line 1"),
        (b'{\n"name": }', "malformed_json", "line 2 column 9"),
        (b'{"name": "\xff"}', "malformed_json", "unicode"),
        (b"[" * 5000, "malformed_json", "recursion"),
        (b"[]", "invalid_value", "The body: should be an object"),
        (b"{}", "missing_field", "name is required"),
        (b'{"nmae": "n"}', "unknown_field", "Did you mean 'name'"),
        (b'{"name": "n", "odds": {"a": 1e999}}', "invalid_value", "odds.a: should be a finite"),
        (b'{"name": "n", "odds": {"a": 1%s}}' % (b"0" * 400), "invalid_value", "finite"),
    ],
    ids=range(9),
)
def test_unusable_bodies(body, code, mention):
    with pytest.raises(InputError, match=mention) as caught:
        parse(Body, body)
    assert caught.value.code == code


@pytest.mark.parametrize("data", [{"x": [1, 2.5, "3", True, None]}, [{"x": 1}, {"x": True}]])
def test_cells_keep_their_types(data):
    assert repr(parse(Body, json.dumps({"name": "n", "data": data}).encode()).data) == repr(data)


def test_other_clients_habits_are_accepted():
    assert parse(Body, BOM_UTF8 + b'{"name": "n"}').name == "n"
    assert parse(Options, b'{"steps": 1e3}').steps == 1000
