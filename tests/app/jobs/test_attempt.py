import pytest

from app.jobs.attempt import Attempt
from app.jobs.membership import MISSED_BEATS, Membership, count_nodes
from app.jobs.store import Jobs
from app.reports.serving import Exhibited
from app.settings import Settings
from app.storage.migrate import prepare


@pytest.fixture
def db(tmp_path):
    db = prepare(Settings(data_dir=tmp_path))
    yield db
    db.close()


def test_only_the_latest_attempt_can_end_a_job(db):
    jobs = Jobs(db)
    id = jobs.submit("me", "/v1/mle", "application/json", b"body", None, most=1).id
    stalled, successor = Attempt.start(db, id), Attempt.start(db, id)
    assert not stalled.report(0.5)
    assert not stalled.finish(Exhibited(b"late"))
    assert stalled.is_superseded()
    assert successor.finish(Exhibited(b"first"))
    assert not successor.finish(Exhibited(b"second"))
    assert Attempt.start(db, id) is None
    assert jobs.result(jobs.get("me", id)) == b"first"


def test_a_silent_node_is_struck_off_and_may_return(db):
    watcher, other = Membership(db), Membership(db)
    for _ in range(2 * MISSED_BEATS):
        other.beat()
        watcher.beat()
    for _ in range(MISSED_BEATS):
        assert count_nodes(db) == 2
        watcher.beat()
    assert count_nodes(db) == 1
    other.beat()
    assert count_nodes(db) == 2
