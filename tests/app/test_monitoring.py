import json
import logging
import time
from datetime import datetime
from logging.handlers import BufferingHandler

from prometheus_client.parser import text_string_to_metric_families

from app.logs import _JsonLines, configure_logging, event
from benchmarks.service.cluster import eventually


def test_a_request_keeps_a_usable_id_or_is_given_one(client):
    def id_for(offered):
        return client.get("/absent", headers={"X-Request-ID": offered}).headers["x-request-id"]

    assert id_for("trace-1") == "trace-1"
    assert id_for('a "b"') not in ('a "b"', id_for('a "b"'))


def test_the_log_has_the_route_and_none_of_the_users_text(client, caplog):
    caplog.handler.setFormatter(_JsonLines())
    headers = {"X-Request-ID": "mine", "Authorization": "Bearer private"}
    client.get("/v1/datasets/private?private=1", headers=headers)
    eventually(lambda: "mine" in caplog.text)
    expected = {"request_id": "mine", "route": "/v1/datasets/{id}", "status": 404}
    assert json.loads(caplog.text.splitlines()[-1]).items() >= expected.items()
    try:
        raise KeyError(headers["Authorization"])
    except KeyError:
        logging.getLogger("app").exception("A bug.")
    assert "KeyError" in caplog.text
    assert "private" not in caplog.text


def test_metrics_count_requests_by_route(client):
    def count():
        families = text_string_to_metric_families(client.get("/metrics").text)
        wanted = ("credence_requests_total", {"route": "/v1/mle", "status": "415"})
        return sum(s.value for f in families for s in f.samples if (s.name, s.labels) == wanted)

    before = count()
    client.post("/v1/mle")
    assert count() == before + 1


def test_an_event_is_the_same_line_with_or_without_a_record(monkeypatch, capsys):
    monkeypatch.setattr(logging.root, "handlers", [])
    configure_logging("info")
    logger = logging.getLogger("app.test")
    event(logger, "é", count=1)
    event(logger, "unseen", logging.DEBUG)
    monkeypatch.setattr(logger, "handlers", [listener := BufferingHandler(9)])
    event(logger, "é", count=1)
    direct, recorded = map(json.loads, capsys.readouterr().out.splitlines())
    assert abs(datetime.fromisoformat(direct["time"]).timestamp() - time.time()) < 60
    assert direct | {"time": 0} == recorded | {"time": 0}
    assert len(listener.buffer) == 1
