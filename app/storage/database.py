"""Transactions, and what a caller is told when the database cannot complete one."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import sqlalchemy as sa

from app.errors import ServiceError
from app.logs import event

# SQLite reports a full disk as an I/O error where the system says "quota" or "file too large".
_FULL = {"SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE", "53100"}
_SQLITE = {"timeout": 60}
_POSTGRESQL = {"connect_timeout": 5, "tcp_user_timeout": 30_000}
# A node that vanishes in mid-transaction must not keep its locks.
_LET_GO = "SET LOCAL idle_in_transaction_session_timeout = '60s'"
logger = logging.getLogger(__name__)


class Database:
    def __init__(self, url: str) -> None:
        self.is_sqlite = url.startswith("sqlite")
        self.engine = sa.create_engine(
            url,
            connect_args=_SQLITE if self.is_sqlite else _POSTGRESQL,
            pool_pre_ping=not self.is_sqlite,
            hide_parameters=True,
        )
        if self.is_sqlite:  # or its log would stay as large as the largest upload
            pragma = f"PRAGMA journal_size_limit = {2**26}"
            sa.event.listen(self.engine, "connect", lambda raw, _: raw.execute(pragma).close())

    @contextmanager
    def transaction(self, lock: str | None = None) -> Iterator[sa.Connection]:
        """Transactions that name the same `lock` run one at a time, on all nodes."""
        try:
            with self.engine.begin() as connection:
                if not self.is_sqlite:
                    connection.exec_driver_sql(_LET_GO)
                if lock and self.is_sqlite:
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                elif lock:
                    key = sa.func.hashtext(f"credence {lock}")
                    connection.execute(sa.select(sa.func.pg_advisory_xact_lock(key)))
                yield connection
        except (sa.exc.OperationalError, sa.exc.InternalError, sa.exc.TimeoutError) as error:
            raise _refusal(error) from error

    def close(self) -> None:
        self.engine.dispose()


@cache
def connect(url: str) -> Database:
    """For a process that keeps its connection for life."""
    return Database(url)


def _refusal(error: Exception) -> ServiceError:
    cause = getattr(error, "orig", error)
    code = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None)
    event(logger, "The database failed.", logging.ERROR, cause=code or type(cause).__name__)
    if code in _FULL:
        return ServiceError(
            507,
            "storage_full",
            "The database's disk is full, so this was not stored. What was stored before is "
            "intact. Delete datasets or jobs, or give the server more space.",
        )
    return ServiceError(
        503, "storage_unavailable", "The database is not answering. Try again shortly."
    )
