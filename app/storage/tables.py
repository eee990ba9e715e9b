"""Our tables as they are today. Times are seconds since 1970."""

import re
import secrets
import time

import sqlalchemy as sa

metadata = sa.MetaData()

datasets = sa.Table(
    "datasets",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("owner", sa.Text, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("format", sa.Integer, nullable=False),  # of its blobs
    sa.Column("description", sa.Text, nullable=False),  # JSON, as the API gives it
    sa.Index("datasets_by_owner", "owner", "id"),
)

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("owner", sa.Text, nullable=False),
    sa.Column("endpoint", sa.Text, nullable=False),
    sa.Column("media_type", sa.Text, nullable=False),
    sa.Column("request_id", sa.Text),
    sa.Column("idempotency_key", sa.Text),  # its digest
    sa.Column("fingerprint", sa.Text),  # of the request that came with that key
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("progress", sa.Double, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("claim", sa.Text),  # names the one attempt that may write to this row
    sa.Column("error", sa.Text),  # a problem document
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("started_at", sa.Double),
    sa.Column("finished_at", sa.Double),
    sa.Index("jobs_by_owner", "owner", "id"),
    sa.Index("jobs_by_status", "status", "owner"),
    sa.Index("jobs_by_idempotency_key", "owner", "idempotency_key", unique=True),
)

blobs = sa.Table(
    "blobs",
    metadata,
    sa.Column("parent", sa.Text, primary_key=True),  # a dataset or a job
    sa.Column("part", sa.Integer, primary_key=True),
    sa.Column("chunk", sa.Integer, primary_key=True),
    sa.Column("content", sa.LargeBinary, nullable=False),
)

nodes = sa.Table(
    "nodes",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("beats", sa.BigInteger, nullable=False),
)

api_keys = sa.Table(
    "api_keys",
    metadata,
    sa.Column("owner", sa.Text, primary_key=True),
    sa.Column("digest", sa.Text, nullable=False),
)


def new_id() -> str:
    """Sorts by time, and cannot be guessed."""
    return f"{time.time_ns():016x}{secrets.token_hex(8)}"


def owned(table: sa.Table, owner: str, id: str) -> sa.ColumnElement[bool]:
    """Another's row is as absent as one that never was."""
    if not re.fullmatch("[0-9a-f]{32}", id):
        return sa.false()  # PostgreSQL would refuse some such text, not just fail to find it
    return (table.c.owner == owner) & (table.c.id == id)


def newest_first(table: sa.Table, owner: str, limit: int, before: str | None) -> sa.Select:
    page = sa.select(table).where(table.c.owner == owner).order_by(table.c.id.desc()).limit(limit)
    return page.where(table.c.id < before) if before else page
