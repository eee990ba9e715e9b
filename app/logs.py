"""One JSON object per line on standard output, holding nothing that a user sent."""

import logging
import os
import sys
import time
import traceback
from contextvars import ContextVar
from functools import lru_cache

from pydantic_core import to_json

REQUEST_ID: ContextVar[str | None] = ContextVar("request_id", default=None)
_APP = logging.getLogger("app")
_LEVELS = {number: name.lower() for name, number in logging.getLevelNamesMapping().items()}


def _line(logger: str, level: int, message: str, fields: dict[str, object]) -> str:
    seconds, micros = divmod(time.time_ns() // 1000, 10**6)
    line = {
        "time": f"{_second(seconds)}.{micros:06}+00:00",
        "level": _LEVELS.get(level, str(level)),
        "logger": logger,
        "message": message,
        "pid": os.getpid(),
    }
    if request_id := REQUEST_ID.get():
        line["request_id"] = request_id
    return to_json(line | fields, ensure_ascii=True).decode()


@lru_cache(maxsize=1)
def _second(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = dict(getattr(record, "fields", {}))
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's own message may quote data, so only its type and place are kept.
            frames = traceback.extract_tb(error.__traceback__)
            fields["exception"] = type(error).__name__
            fields["traceback"] = [f"{at.filename}:{at.lineno} in {at.name}" for at in frames]
        return _line(record.name, record.levelno, record.getMessage().strip(), fields)


_HANDLER = logging.StreamHandler(sys.stdout)
_HANDLER.setFormatter(_JsonLines())


def configure_logging(level: str) -> None:
    """Leaves alone any handlers that an embedding program has set."""
    _HANDLER.stream = sys.stdout
    logging.basicConfig(handlers=[_HANDLER])
    for name in ("app", "uvicorn.error"):  # the second says where the server listens
        logging.getLogger(name).setLevel(level.upper())
    if not (dbos := logging.getLogger("dbos")).handlers:
        dbos.addHandler(logging.NullHandler())  # or it installs a format of its own


def event(
    logger: logging.Logger, message: str, level: int = logging.INFO, **fields: object
) -> None:
    if not logger.isEnabledFor(level):
        return
    # A `LogRecord` costs as much as a small request, so none is made unless others are listening.
    if logging.root.handlers == [_HANDLER] and not (_APP.handlers or logger.handlers):
        try:
            _HANDLER.stream.write(_line(logger.name, level, message, fields) + "\n")
            _HANDLER.stream.flush()
            return
        except (OSError, ValueError):
            pass  # `logging` reports a stream that is full or closed
    logger.log(level, message, extra={"fields": fields})
