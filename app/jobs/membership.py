"""Nodes count heartbeats in the database, and take over from one whose count stands still.

Silence is measured in the watcher's own beats. So no clocks need agree, and a database outage,
which silences everyone, condemns nobody.
"""

import logging

import sqlalchemy as sa
from dbos import DBOS

from app.jobs.store import QUEUE
from app.logs import event
from app.storage.database import Database
from app.storage.tables import new_id, nodes

MISSED_BEATS = 5
logger = logging.getLogger(__name__)


class Membership:
    def __init__(self, db: Database) -> None:
        self._db, self.id = db, new_id()
        self._beats = 0
        self._heard: dict[tuple[str, int], int] = {}  # at which own beat each count was first seen

    def beat(self) -> None:
        """Announce this node, and strike off the silent ones."""
        beats = self._beats + 1
        with self._db.transaction() as connection:
            if not connection.execute(
                nodes.update().filter_by(id=self.id), {"beats": beats}
            ).rowcount:
                connection.execute(nodes.insert().values(id=self.id, beats=beats))
            counts = [(row.id, row.beats) for row in connection.execute(sa.select(nodes))]
        self._beats = beats
        self._heard = {count: self._heard.get(count, beats) for count in counts}
        for (node, count), since in self._heard.items():
            if beats - since >= MISSED_BEATS:
                with self._db.transaction() as connection:
                    connection.execute(nodes.delete().filter_by(id=node, beats=count))
                event(logger, "node lost", logging.WARNING, node=node)

    def take_over(self) -> None:
        """Queue again whatever is held by a node that has left or been struck off."""
        holders = {each.executor_id for each in _workflows("PENDING")}
        with self._db.transaction() as connection:  # read second, as a node joins before it claims
            present = set(connection.scalars(sa.select(nodes.c.id)))
        if gone := [node for node in holders - present - {self.id} if node]:
            event(logger, "jobs taken over", count=len(DBOS.recover_workflows(gone)))

    def leave(self) -> None:
        with self._db.transaction() as connection:
            connection.execute(nodes.delete().filter_by(id=self.id))


def drop_finished_workflows() -> None:
    """Our own rows say how their jobs ended."""
    if finished := [each.workflow_id for each in _workflows("SUCCESS", limit=1000)]:
        DBOS.delete_workflows(finished)


def count_nodes(db: Database) -> int:
    with db.transaction() as connection:
        return connection.execute(sa.select(sa.func.count()).select_from(nodes)).scalar_one()


def _workflows(status: str, limit: int | None = None) -> list:
    return DBOS.list_workflows(
        status=status, queue_name=QUEUE, limit=limit, load_input=False, load_output=False
    )
