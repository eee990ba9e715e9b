"""The key that is generated where the operator sets none. Only its digest is kept."""

import sys

import sqlalchemy as sa

from app.access import DEFAULT_OWNER, digest, new_key
from app.storage.database import Database
from app.storage.tables import api_keys


def generated_owners(db: Database) -> dict[str, str]:
    """By digest. The first server to ask makes the key, and shows it that once."""
    with db.transaction(lock="keys") as connection:
        stored = connection.scalar(sa.select(api_keys.c.digest))
        key = "" if stored else _store_new(connection)
    if key:
        notice = (
            f"Your API key, shown only now:\n\n    {key}\n\nSend it as 'Authorization: Bearer KEY'."
        )
    else:
        notice = "Requests need the API key that was shown when this database was first served."
    print(f"{notice} `credence new-key` replaces it.", file=sys.stderr, flush=True)
    return {stored or digest(key): DEFAULT_OWNER}


def replace_key(db: Database) -> str:
    with db.transaction(lock="keys") as connection:
        connection.execute(api_keys.delete())
        return _store_new(connection)


def _store_new(connection: sa.Connection) -> str:
    key = new_key()
    connection.execute(api_keys.insert().values(owner=DEFAULT_OWNER, digest=digest(key)))
    return key
