"""Alembic migrations of the tables in `app.storage.tables`."""
