"""What a worker does with a request to a computing endpoint: parse, compute and serialise."""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, get_type_hints

from pydantic import BaseModel
from pydantic_core import to_json

from app.caller import CALLER, Caller
from app.errors import BUG, Problem, ServiceError
from app.validation import parse
from core.errors import InputError

Computation = Callable[[Any], object]  # gives its response schema, or a dataclass of that shape
Reader = Callable[[bytes], BaseModel]
C = TypeVar("C", bound=Computation)

JSON = "application/json"
COMPUTATIONS: dict[str, Computation] = {}  # by path, which is how a stored job names its own
logger = logging.getLogger(__name__)


def also_reads(media_type: str, reader: Reader) -> Callable[[C], C]:
    """Take binary bodies of this type too. `reader` makes the request from one, in the worker."""

    def mark(computation: C) -> C:
        vars(computation)["readers"] = readers_of(computation) | {media_type: reader}
        return computation

    return mark


def answer(caller: Caller, path: str, body: bytes, media_type: str) -> bytes | Problem:
    def compute() -> object:
        computation = COMPUTATIONS[path]
        reader = readers_of(computation).get(media_type)
        return computation(reader(body) if reader else parse(request_schema(computation), body))

    CALLER.set(caller)
    return outcome_of(compute)


def outcome_of(work: Callable[[], object]) -> bytes | Problem:
    """The answer as JSON. Failures are returned, as values cross processes whole."""
    try:
        return to_json(work(), inf_nan_mode="null")
    except InputError as error:
        return Problem.of_input(error)
    except ServiceError as error:
        return error.problem
    except MemoryError:
        return Problem.of(
            413, "out_of_memory", "The server has too little memory for this. Ask for less."
        )
    except Exception:
        logger.exception("A computation failed.")
        return BUG


@cache
def request_schema(computation: Computation) -> type[BaseModel]:
    (schema,) = (hint for name, hint in get_type_hints(computation).items() if name != "return")
    return schema


def readers_of(computation: Computation) -> dict[str, Reader]:
    return getattr(computation, "readers", {})
