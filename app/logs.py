"""One JSON object per line on standard output, holding nothing that a user sent."""

import json
import logging
import sys
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime

REQUEST_ID: ContextVar[str | None] = ContextVar("request_id", default=None)


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage().strip(),
            "pid": record.process,
        }
        if request_id := REQUEST_ID.get():
            line["request_id"] = request_id
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's own message may quote data, so only its type and place are kept.
            frames = traceback.extract_tb(error.__traceback__)
            line["exception"] = type(error).__name__
            line["traceback"] = [f"{at.filename}:{at.lineno} in {at.name}" for at in frames]
        return json.dumps(line | getattr(record, "fields", {}))


def configure_logging(level: str) -> None:
    """Leaves alone any handlers that an embedding program has set."""
    handler = logging.StreamHandler(sys.stdout)
    handler.setFormatter(_JsonLines())
    logging.basicConfig(handlers=[handler])
    for name in ("app", "uvicorn.error"):  # the second says where the server listens
        logging.getLogger(name).setLevel(level.upper())
    if not (dbos := logging.getLogger("dbos")).handlers:
        dbos.addHandler(logging.NullHandler())  # or it installs a format of its own


def event(
    logger: logging.Logger, message: str, level: int = logging.INFO, **fields: object
) -> None:
    logger.log(level, message, extra={"fields": fields})
