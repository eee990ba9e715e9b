"""A job's blobs."""

import sqlalchemy as sa

from app.errors import ServiceError
from app.storage.blobs import read_blob
from app.storage.database import Database
from app.storage.tables import jobs, owned

REQUEST, RESULT, EXHIBITS = 0, 1, 2


def read_parts(db: Database, owner: str, id: str, *parts: int) -> tuple[sa.Row, list[bytes]]:
    """The job's row, and each part; empty if the job has none."""
    with db.transaction() as connection:
        query = sa.select(jobs).where(owned(jobs, owner, id))
        if connection.execute(query).first():
            found = [read_blob(connection, id, part) or b"" for part in parts]
            if row := connection.execute(query).first():  # or it was deleted between the parts
                return row, found
    raise unknown_job()


def unknown_job() -> ServiceError:
    return ServiceError(404, "unknown_job", "There is no job with this id.")
