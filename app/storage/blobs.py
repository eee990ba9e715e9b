"""Bytes of any size. In the database, they commit with their row and reach every node."""

import sqlalchemy as sa

from app.storage.tables import blobs

_CHUNK_BYTES = 8 * 2**20


def write_blob(connection: sa.Connection, parent: str, part: int, content: bytes) -> None:
    for chunk, start in enumerate(range(0, len(content) or 1, _CHUNK_BYTES)):
        piece = content[start : start + _CHUNK_BYTES]
        row = {"parent": parent, "part": part, "chunk": chunk, "content": piece}
        connection.execute(blobs.insert(), row)


def read_blob(connection: sa.Connection, parent: str, part: int) -> bytes | None:
    """One statement reads it, so it is whole or absent even while it is being deleted."""
    query = sa.select(blobs.c.content).filter_by(parent=parent, part=part).order_by(blobs.c.chunk)
    chunks = connection.scalars(query).all()
    return b"".join(chunks) if chunks else None


def delete_with_blobs(
    connection: sa.Connection, table: sa.Table, where: sa.ColumnElement[bool]
) -> int:
    parents = connection.scalars(table.delete().where(where).returning(table.c.id)).all()
    for parent in parents:
        connection.execute(blobs.delete().filter_by(parent=parent))
    return len(parents)
