"""Creates the database, or brings it up to this version. Any number of nodes may do so at once."""

import sqlite3
from contextlib import closing
from pathlib import Path

import sqlalchemy as sa
from alembic import command, config, util
from dbos import DBOS
from dbos import error as dbos_error

from app.errors import ServiceError
from app.settings import Settings
from app.storage.database import Database

_UNUSABLE = (OSError, sqlite3.Error, sa.exc.DBAPIError, ServiceError, dbos_error.DBOSException)


class SetupError(Exception):
    """The database cannot be used. The message is for the operator."""


def prepare(settings: Settings) -> Database:
    try:
        db = Database(settings.database)
    except (ValueError, sa.exc.ArgumentError):
        raise SetupError("CREDENCE_DATABASE_URL is not a well-formed URL.") from None
    place = db.engine.url.set(query={}).render_as_string(hide_password=True)
    try:
        if db.is_sqlite:
            _create_file(Path(str(db.engine.url.database)))
        with db.transaction(lock="migration") as connection:
            alembic = config.Config(attributes={"connection": connection})
            alembic.set_main_option("script_location", "app.storage:migrations")
            command.upgrade(alembic, "head")
        DBOS.migrate(settings.database)
    except util.CommandError as error:
        raise SetupError(f"{place} was written by a newer Credence. Upgrade this one.") from error
    except _UNUSABLE as error:
        cause = getattr(error.__cause__ or error, "orig", error.__cause__ or error)
        setting = "CREDENCE_DATA_DIR" if db.is_sqlite else "CREDENCE_DATABASE_URL"
        raise SetupError(f"Cannot use {place} ({setting}): {cause}") from error
    return db


def _create_file(path: Path) -> None:
    """Only its owner may read it. Write-ahead logging lets readers pass a long upload."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():  # closing any handle on it would drop this process's SQLite locks
        path.touch(mode=0o600)
    with closing(sqlite3.connect(path, timeout=60)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
