import time
import weakref
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from app.caller import Caller
from app.datasets import columns, recent
from app.datasets.columns import store_table, stored_table
from app.datasets.schemas import Dataset
from app.errors import ServiceError
from app.settings import Settings
from app.storage import blobs, tables
from app.storage.expiry import expire
from app.storage.migrate import SetupError, prepare
from core.errors import InputError
from core.kernel.tiles import LONG
from core.mle import fit_mle
from core.model import ModelSpec, build_model


@pytest.fixture
def settings(tmp_path):
    return Settings(data_dir=tmp_path / "new")


@pytest.fixture
def db(settings):
    db = prepare(settings)
    yield db
    db.close()


def store(db, days_old=0, data=None):
    table = pa.table(data or {"x": [1.5, 2.5]})
    created_at = datetime.now(UTC) - timedelta(days_old)
    columns = [{"name": name, "type": "number", "missing": 0} for name in table.column_names]
    fields = {"rows": len(table), "columns": columns, "read_as": {}, "warnings": []}
    dataset = Dataset(id=tables.new_id(), created_at=created_at, **fields)
    store_table(db, "me", dataset, table)
    return dataset.id


def values(db, column):
    with db.transaction() as connection:
        return set(connection.scalars(sa.select(column)))


def test_the_migrations_make_todays_tables(db):
    options = {
        "include_name": lambda name, kind, _: kind != "table" or name in tables.metadata.tables
    }
    with db.transaction() as connection:
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, tables.metadata) == []


def test_only_its_owner_can_read_the_database(db, settings):
    store(db)
    assert not any(path.stat().st_mode & 0o077 for path in settings.data_dir.iterdir())


def test_what_a_newer_version_wrote_is_refused(db, settings):
    id = store(db)
    with db.transaction() as connection:
        connection.execute(tables.datasets.update().values(format=2))
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(ServiceError, match="newer"):
        stored_table(Caller("me", settings.database), id, ())
    with pytest.raises(SetupError, match="newer"):
        prepare(settings)


def test_a_column_is_whole_across_chunks(db, settings, monkeypatch):
    monkeypatch.setattr(blobs, "_CHUNK_BYTES", 7)
    table = stored_table(Caller("me", settings.database), store(db), ())
    assert table["x"].values.tolist() == [1.5, 2.5]


@pytest.fixture
def read(settings, monkeypatch):
    """Gives a dataset's column, and counts the blobs read."""

    def read(id, owner="me"):
        return stored_table(Caller(owner, settings.database), id, ())["x"].values

    def counted(*arguments):
        read.blobs += 1
        return blobs.read_blob(*arguments)

    read.blobs = 0
    monkeypatch.setattr(columns, "read_blob", counted)
    return read


def test_only_the_last_datasets_columns_are_kept_and_none_can_be_changed(db, read):
    first, second = store(db), store(db)
    assert read(first) is read(first)
    assert not read(first).flags.writeable
    assert (read(second).tolist(), read(first).tolist(), read.blobs) == ([1.5, 2.5], [1.5, 2.5], 3)


def test_no_column_is_kept_past_the_bound(db, read, monkeypatch):
    monkeypatch.setattr(recent, "MOST_BYTES", 15)
    id = store(db)
    assert (read(id).tolist(), read(id).tolist(), read.blobs) == ([1.5, 2.5], [1.5, 2.5], 2)


def test_kept_columns_are_refused_to_others_and_once_deleted_and_then_leave(db, read, monkeypatch):
    monkeypatch.setattr(recent, "SECONDS", 0.5)
    kept = weakref.ref(read(id := store(db)))
    assert kept() is not None
    with pytest.raises(InputError, match="no dataset"):
        read(id, owner="you")
    with db.transaction() as connection:
        blobs.delete_with_blobs(connection, tables.datasets, tables.datasets.c.id == id)
    with pytest.raises(InputError, match="no dataset"):
        read(id)
    end = time.monotonic() + 10
    while kept() is not None and time.monotonic() < end:
        time.sleep(0.02)
    assert kept() is None


def test_a_long_dataset_gives_one_fit_whether_kept_or_not(db, settings):
    x, noise = np.random.default_rng(0).normal(size=(2, LONG))
    gappy = np.where(x > 3, np.nan, x)
    data = {"y": x + noise, "x": x, "gappy": gappy, "g": np.where(noise > 1, "a", "b")}
    id = store(db, data=data)
    for term, column in [("x", x), ("gappy", gappy), ("g", noise <= 1)]:
        spec = ModelSpec(formula=f"y ~ {term}")
        first, second = (
            fit_mle(build_model(spec, stored_table(Caller("me", settings.database), id, ())))
            for _ in range(2)
        )
        assert first.parameters == second.parameters
        given = ~np.isnan(column)
        slope = np.polyfit(column[given], data["y"][given], 1)[0]
        assert list(first.parameters.values())[1].estimate == pytest.approx(slope)


def test_nothing_expires_unless_asked(db, settings):
    old, new = store(db, days_old=9000), store(db, days_old=1)
    expire(db, settings)
    assert values(db, tables.datasets.c.id) == {old, new}
    expire(db, Settings(keep_datasets_days=2))
    assert values(db, tables.datasets.c.id) == values(db, tables.blobs.c.parent) == {new}
