"""Datasets, jobs, their blobs, nodes and keys."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    def columns(kind: Any, *names: str, nullable: bool = False, **options: Any) -> list[sa.Column]:
        return [sa.Column(name, kind, nullable=nullable, **options) for name in names]

    op.create_table(
        "datasets",
        *columns(sa.Text, "id", primary_key=True),
        *columns(sa.Text, "owner", "description"),
        *columns(sa.Double, "created_at"),
        *columns(sa.Integer, "format"),
    )
    op.create_index("datasets_by_owner", "datasets", ["owner", "id"])
    op.create_table(
        "jobs",
        *columns(sa.Text, "id", primary_key=True),
        *columns(sa.Text, "owner", "endpoint", "media_type", "status"),
        *columns(sa.Text, "request_id", "idempotency_key", "fingerprint", nullable=True),
        *columns(sa.Text, "claim", "error", nullable=True),
        *columns(sa.Integer, "attempts"),
        *columns(sa.Double, "progress", "created_at"),
        *columns(sa.Double, "started_at", "finished_at", nullable=True),
    )
    op.create_index("jobs_by_owner", "jobs", ["owner", "id"])
    op.create_index("jobs_by_status", "jobs", ["status", "owner"])
    op.create_index("jobs_by_idempotency_key", "jobs", ["owner", "idempotency_key"], unique=True)
    op.create_table(
        "blobs",
        *columns(sa.Text, "parent", primary_key=True),
        *columns(sa.Integer, "part", "chunk", primary_key=True),
        *columns(sa.LargeBinary, "content"),
    )
    op.create_table(
        "nodes", *columns(sa.Text, "id", primary_key=True), *columns(sa.BigInteger, "beats")
    )
    op.create_table(
        "api_keys", *columns(sa.Text, "owner", primary_key=True), *columns(sa.Text, "digest")
    )
