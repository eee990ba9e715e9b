import json
import socket
import time

import pytest

from app.belief.conjugate.schemas import ConjugateResponse
from app.belief.schemas import UpdateResponse
from app.inline import INLINE_BYTES
from app.workers import Workers

JSON = {"Content-Type": "application/json"}
COIN = {"prior": "beta(1, 1)", "family": "binomial", "successes": 7, "trials": 10}
CONJUGATES = [
    COIN,
    COIN | {"future_trials": 20},
    {"prior": "gamma(2, 1)", "family": "poisson", "observations": [0, 3]},
    {"prior": "gamma(0.5, 1)", "family": "exponential"},
    {"prior": "normal(0, 1)", "family": "normal", "observations": [1], "sigma": 2},
    {"prior": "normal_inverse_gamma(0, 1, 0.5, 1)", "family": "normal"},
    {"prior": "dirichlet(1, 1)", "family": "categorical", "observations": ["a", "é"]},
]
UPDATE = {"prior": ["a", "b"], "evidence": [{"likelihood": {"a": 0, "b": 1}}]}


@pytest.fixture
def trips(monkeypatch):
    """The calls that go to a worker."""
    calls, run = [], Workers.run
    monkeypatch.setattr(Workers, "run", lambda *args: calls.append(args) or run(*args))
    return calls


@pytest.mark.parametrize(
    ("path", "schema", "body"),
    [
        ("update", UpdateResponse, UPDATE),
        *(("conjugate", ConjugateResponse, b) for b in CONJUGATES),
    ],
)
def test_the_server_answers_as_a_worker_and_the_schema_would(client, trips, path, schema, body):
    inline = client.post(f"/v1/bayes/{path}", json=body)
    assert not trips
    padded = json.dumps(body).ljust(INLINE_BYTES + 1)
    far = client.post(f"/v1/bayes/{path}", content=padded, headers=JSON)
    assert trips
    assert inline.text == far.text == schema.model_validate_json(inline.text).model_dump_json()
    for name in far.headers.keys() - {"date", "x-request-id"}:
        assert inline.headers[name] == far.headers[name]


@pytest.mark.parametrize(
    "body",
    [
        COIN | {"future_trials": 10**5},
        COIN | {"prior": f"beta(1{' + 1' * 50}, 1)"},
        COIN | {"level": 0.01},
        {"prior": f"dirichlet({'1,' * 20}1)", "family": "categorical"},
    ],
)
def test_a_small_body_that_may_be_slow_goes_to_a_worker(client, trips, body):
    assert client.post("/v1/bayes/conjugate", json=body).status_code == 200
    assert trips


def test_a_body_may_come_in_pieces(client):
    body = json.dumps(COIN).encode()
    head = (
        "POST /v1/bayes/conjugate HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    with socket.create_connection((client.base_url.host, client.base_url.port)) as connection:
        for piece in (head.encode(), body[:9], body[9:]):
            connection.sendall(piece)
            time.sleep(0.02)
        assert b'"beta(8, 4)"' in connection.makefile("rb").read()


def test_it_is_counted_under_its_route(client):
    client.post("/v1/bayes/conjugate", json=COIN | {"trials": 1})
    assert 'route="/v1/bayes/conjugate",status="422"' in client.get("/metrics").text
