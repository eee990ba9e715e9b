"""An endpoint that misbehaves on request. It has its own module so that workers can import it."""

import os
import time
from pathlib import Path

from threadpoolctl import threadpool_info

import app.endpoints  # noqa: F401 - workers that load this module have the real ones too
from app.computing import computing_router
from app.posterior.schemas import SamplerSchema
from app.schemas import RequestSchema, ResponseSchema
from core import progress
from core.errors import TooLargeError

router = computing_router("Test")


class Stunt(RequestSchema):
    act: str = ""
    note: str = ""


class Outcome(ResponseSchema):
    pid: int
    blas_threads: set[int]
    max_seconds: float


def hang(note):
    """Leave this process's id in the folder `note`, and go on until it is deleted."""
    mark = Path(note, str(os.getpid()))
    mark.touch()
    while mark.exists():
        time.sleep(0.01)


@router.post("/stunt")
def stunt(request: Stunt) -> Outcome:
    match request.act:
        case "hang":
            progress.report(0.25)
            hang(request.note)
        case "crash":
            os._exit(1)
        case "bug":
            raise KeyError(request.note)
        case "exhaust":
            raise MemoryError
        case "refuse":
            raise TooLargeError(code="c", detail="d", field=("a", 0), row=3, text="y", character=1)
    return Outcome(
        pid=os.getpid(),
        blas_threads={lib["num_threads"] for lib in threadpool_info()},
        max_seconds=SamplerSchema().options().max_seconds,
    )
