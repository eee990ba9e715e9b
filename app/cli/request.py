"""From the command's arguments to the body that the service would be sent, less its data."""

import json
from argparse import Namespace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from app.cli.files import refusing
from core.distributions import FAMILIES
from core.errors import InputError
from core.errors import Path as Field
from core.language.parser import parse
from core.language.translate import USER_FUNCTIONS

Json = dict[str, Any]

_DISTRIBUTIONS = (*FAMILIES, "gaussian", "mixture")


def request_of(given: Namespace) -> Json:
    request = _merged({} if given.request is None else _object(given.request), given.fields)
    typed = [(text, {}) for text in given.models] + given.own
    several = given.command == "compare"
    field = "models" if several else "model"
    if typed and field in request:
        detail = f"Give the {field} as arguments or in --request, not both."
        raise InputError("conflicting_fields", detail)
    if field in request:
        written = request[field]
        if several and isinstance(written, list):
            return request | {field: [_merged(given.shared, each) for each in written]}
        return request | {field: _merged(written, given.shared)}

    if not typed:
        raise InputError("missing_field", "Give a model after the file, such as 'y ~ x'.")
    if not several and len(typed) > 1:
        detail = (
            f"'{given.command}' takes one model, but got {len(typed)} arguments. Put the whole"
            " model in single quotes, or use 'compare' for several."
        )
        raise InputError("too_many_models", detail)
    if not several:
        text, own = typed[0]
        return {field: _merged(_model(text, (field,)), _merged(given.shared, own))} | request
    models = [
        _merged(_merged(given.shared, _model(text, (field, position))), own)
        for position, (text, own) in enumerate(typed)
    ]
    return {field: models} | request


def files_named(given: Namespace) -> list[str]:
    """Those that hold a part of the request."""
    texts = [given.request or "", *given.models, *(text for text, _ in given.own)]
    return [text[1:] for text in texts if text.startswith("@")]


def _model(text: str, field: Field) -> Json:
    if text.lstrip().startswith(("{", "@")):
        return _object(text)
    tree = parse(text, field)
    right = tree.children[1].bare if tree.is_chain("~") else tree
    # A misspelt name goes with its nearest, whose kind of model then has the better advice.
    nearest = get_close_matches(right.word, [*_DISTRIBUTIONS, *USER_FUNCTIONS], n=1, cutoff=0.75)
    is_statement = right.kind == "call" and any(name in _DISTRIBUTIONS for name in nearest)
    return {"likelihood" if is_statement else "formula": text}


def _object(text: str) -> Json:
    """From JSON, or from the file named after '@'."""
    content: str | bytes = text
    if text.startswith("@"):
        with refusing("read", text[1:]):
            content = Path(text[1:]).read_bytes()
    source = f"'{text[1:]}'" if text.startswith("@") else "The argument"
    try:
        found = json.loads(content)
    except json.JSONDecodeError as error:
        cure = (
            " To name a file, put @ before it."
            if text.endswith(".json") and content is text
            else ""
        )
        raise InputError(
            "malformed_json",
            f"{source} is not valid JSON, at line {error.lineno}: {error.msg}.{cure}",
            text=error.doc,
            character=error.pos + 1,
        ) from None
    except (ValueError, RecursionError) as error:
        raise InputError("malformed_json", f"{source} is not valid JSON: {error}.") from None
    if not isinstance(found, dict):
        raise InputError("invalid_value", f"{source} must be a JSON object, in braces.")
    return found


def _merged(under: Any, over: Any) -> Any:
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return under if over == {} else over
    return under | {name: _merged(under.get(name, each), each) for name, each in over.items()}
