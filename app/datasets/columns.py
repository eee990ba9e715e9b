"""The stored form of a table: a blob per column, so that a model reads only those it uses."""

from functools import partial

import pyarrow as pa
import sqlalchemy as sa

from app.caller import Caller
from app.datasets.cells import Cells
from app.datasets.recent import RecentTable
from app.datasets.schemas import Dataset
from app.errors import ServiceError
from app.storage.blobs import read_blob, write_blob
from app.storage.database import Database, connect
from app.storage.tables import datasets, owned
from core.errors import InputError, Path
from core.table import Table

FORMAT = 1  # each column is an Arrow IPC stream, compressed with LZ4


def store_table(db: Database, owner: str, dataset: Dataset, table: pa.Table) -> None:
    encoded = [_encode(column) for column in table.columns]  # before SQLite's one writer is taken
    with db.transaction() as connection:
        connection.execute(
            datasets.insert().values(
                id=dataset.id,
                owner=owner,
                created_at=dataset.created_at.timestamp(),
                format=FORMAT,
                description=dataset.model_dump_json(),
            )
        )
        for position, content in enumerate(encoded):
            write_blob(connection, dataset.id, position, content)


def described(caller: Caller, id: str, field: Path) -> Dataset:
    with connect(caller.database).transaction() as connection:
        row = connection.execute(
            sa.select(datasets).where(owned(datasets, caller.owner, id))
        ).first()
    if row is None:
        raise _unknown(field)
    if row.format > FORMAT:
        detail = "A newer Credence stored this dataset. Upgrade every server and worker."
        raise ServiceError(503, "newer_format", detail)
    return Dataset.model_validate_json(row.description)


def stored_table(caller: Caller, id: str, field: Path) -> Table:
    db, dataset = connect(caller.database), described(caller, id, field)

    def load(position: int) -> pa.ChunkedArray:
        with db.transaction() as connection:
            content = read_blob(connection, id, position)
        if content is None:  # deleted since
            raise _unknown(field)
        return _decode(content)

    cells = {
        column.name: Cells(dataset.rows, partial(load, position))
        for position, column in enumerate(dataset.columns)
    }
    return RecentTable(id, cells, field)


def _unknown(field: Path) -> InputError:
    detail = "There is no dataset with this id. Upload the file to /v1/datasets."
    return InputError("unknown_dataset", detail, field)


def _encode(column: pa.ChunkedArray) -> bytes:
    table, sink = pa.table({"values": column}), pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def _decode(content: bytes) -> pa.ChunkedArray:
    options = pa.ipc.IpcReadOptions(use_threads=False)
    return pa.ipc.open_stream(content, options=options).read_all().column(0)
