import json
import os
import subprocess
import sys
import threading
from hashlib import sha256

import pytest

from app.answering import COMPUTATIONS, JSON
from app.caller import Caller
from app.main import app, create_app
from app.reports.serving import exhibited
from app.settings import Settings
from benchmarks.service.cluster import AS_JOB
from benchmarks.service.work import csv_file, ended, logistic, upload
from tests.app.reports.cases import ALL, AWKWARD
from tests.app.reports.pages import AS_HTML, Page

PATHS = app.openapi()["paths"]
KEY, OTHER_KEY = "k" * 20, "o" * 20
UPDATE = {"prior": ["a", "b"], "evidence": []}


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    folder, keys = tmp_path_factory.mktemp("reports"), f"{KEY},{OTHER_KEY}"
    return Settings(workers=1, job_workers=1, data_dir=folder, drain_seconds=0, api_keys=keys)


@pytest.fixture(scope="module")
def client(serve, settings):
    with serve(create_app(settings)) as client:
        client.headers["Authorization"] = f"Bearer {KEY}"
        yield client


def finished(client, path, request):
    job = ended(client, client.post(path, json=request, headers=AS_JOB).json()["id"])
    return f"/v1/jobs/{job['id']}"


def arguments(command):
    """What a real shell would give each curl."""
    script = f"curl() {{ printf '%s\\0' \"$@\" ''; }}; CREDENCE_API_KEY=mine\n{command}"
    output = subprocess.run(["sh", "-c", script], capture_output=True, check=True).stdout
    return [call.split("\0") for call in output.decode().split("\0\0")[:-1]]


@pytest.mark.parametrize("path", [path for path in PATHS if path in COMPUTATIONS])
def test_every_endpoint_gives_a_page_that_needs_nothing_else(client, path):
    operation = PATHS[path]["post"]
    request = operation["requestBody"]["content"]["application/json"]["example"]
    request = request | ({"replications": 2} if "replications" in request else {})
    response = client.post(path, json=request, headers=AS_HTML)
    assert operation["responses"]["200"]["content"].keys() == {"application/json", "text/html"}
    assert response.headers["content-type"] == "text/html; charset=utf-8"
    assert response.headers["content-security-policy"].startswith("default-src 'none';")
    assert response.headers["vary"] == "Accept"

    page = Page(response.text)
    elements, sections = list(page.root.iter()), page.root.findall(".//section")
    assert (sections[0].get("id"), sections[-1].get("id")) == ("conclusion", "reproduce")
    assert page.conclusion
    assert not {each.tag for each in elements} & {"script", "link", "img", "image", "a"}
    ids = [each.get("id") for each in elements if each.get("id")]
    links = {each.get("xlink:href") or each.get("clip-path") for each in elements} - {None}
    assert len(ids) == len(set(ids))
    assert {each.removeprefix("url(").strip("#)") for each in links} <= set(ids)
    assert all(each.get("aria-label") for each in page.root.iter("svg"))
    assert KEY not in response.text


@pytest.mark.parametrize(
    ("accept", "is_html"),
    [
        ("*/*", False),
        ("", False),
        ("application/json, text/html", False),
        ("text/html;q=0.5, */*", False),
        ("text/html;q=0", False),
        ("text/*, text/html;q=0.1, application/json;q=0.2", False),
        ("text/plain", False),
        ("TEXT/HTML", True),
        ("text/html, */*", True),
        ("application/json; q=0.4, text/*; q=0.5", True),
        ("text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8", True),
    ],
)
def test_html_only_where_it_is_preferred(client, accept, is_html):
    response = client.post("/v1/bayes/update", json=UPDATE, headers={"Accept": accept})
    assert response.headers["content-type"].startswith("text/html") == is_html
    assert response.headers["vary"] == "Accept"


def test_what_has_no_answer_stays_json(client):
    request = {"model": {"formula": "y ~ absent"}, "data": {"y": [1, 2]}}
    problem = client.post("/v1/mle", json=request, headers=AS_HTML)
    assert (problem.status_code, problem.json()["code"]) == (422, "unknown_column")
    job = finished(client, "/v1/mle", request)
    assert client.get(job, headers=AS_HTML).json()["status"] == "failed"
    assert client.get(f"{job}/result", headers=AS_HTML).json() == problem.json()


def test_the_command_sends_the_request_again(client):
    request = {"prior": [*AWKWARD, "`id` $(id) !! \n\t\u202e"], "evidence": []}
    page = Page(client.post("/v1/bayes/update", json=request, headers=AS_HTML).text)
    ((url, *options),) = arguments(page.command)
    assert url == str(client.base_url.join("/v1/bayes/update"))
    assert "Authorization: Bearer mine" in options
    assert json.loads(options[-1]) == request
    headers = AS_HTML | {"Content-Type": "application/json"}
    assert client.post(url, content=options[-1], headers=headers).text == page.html


def test_a_large_body_is_left_to_its_job(client):
    request = {"model": {"formula": "y ~ 1"}, "data": {"y": [i / 7 for i in range(20_000)]}}
    job = finished(client, "/v1/mle", request)
    page = Page(client.get(job, headers=AS_HTML).text)
    fetch, send = arguments(page.command)
    body = client.get(fetch[0]).content
    assert (json.loads(body), fetch[-1], send[-1]) == (request, "request.json", "@request.json")
    assert sha256(body).hexdigest() in page.html
    assert len(page.html) < 60_000
    for part in ("", "/result", "/request"):
        stranger = AS_HTML | {"Authorization": f"Bearer {OTHER_KEY}"}
        assert client.get(job + part, headers=stranger).status_code == 404


def test_a_job_keeps_its_plots_without_its_dataset(client):
    request = logistic(dataset := upload(client, csv_file(200)))
    plain = Page(client.post("/v1/posterior", json=request, headers=AS_HTML).text)
    job = finished(client, "/v1/posterior", request)
    assert client.delete(f"/v1/datasets/{dataset}").is_success
    page = Page(client.get(job, headers=AS_HTML).text)
    assert page.html == client.get(f"{job}/result", headers=AS_HTML).text
    assert page.plots >= ALL
    assert page.html.split('id="reproduce"')[0] == plain.html.split('id="reproduce"')[0]


def test_the_command_uploads_a_deleted_dataset_again(client, tmp_path):
    name, content = "Bob's 値 $(x).csv", b"x;y\n1;2,5\n2;-99\n3;3,5\n4;n/a\n5;6,5\n6;7\n"
    (tmp_path / name).write_bytes(content)
    stored = client.post("/v1/datasets?missing=-99", files={"file": (name, content)}).json()
    request = {"model": {"formula": "y ~ x"}, "dataset": stored["id"], "new_dataset": stored["id"]}
    page = Page(client.post("/v1/predict", json=request, headers=AS_HTML).text)
    client.delete(f"/v1/datasets/{stored['id']}")
    assert sha256(content).hexdigest() in page.html
    assert all(each["message"] in page.warnings for each in stored["warnings"])

    environment = {"PATH": os.environ["PATH"], "CREDENCE_API_KEY": KEY}
    subprocess.run(["sh", "-c", page.command], cwd=tmp_path, env=environment, check=True)
    again = (tmp_path / "report.html").read_text()
    assert again.split('id="reproduce"')[0] == page.html.split('id="reproduce"')[0]
    assert client.get("/v1/datasets").json()["datasets"] == []


def test_slow_plots_give_way_to_the_time_limit(monkeypatch):
    released = threading.Event()
    monkeypatch.setattr("core.exhibits.catalogue.replicates_of", lambda _: released.wait(60))
    body = b'{"model": {"formula": "y ~ 1"}, "data": {"y": [1, 3]}}'
    outcome = exhibited(Caller("", ""), "/v1/mle", body, JSON, time_limit=1)
    released.set()
    assert json.loads(outcome.answer)["converged"]
    assert b"replicates" not in outcome.exhibits


def test_a_body_with_a_byte_order_mark_gives_the_same_report(client):
    text, headers = '{"expression": "x - 1", "start": {"x": 3}}', AS_HTML | {"Content-Type": JSON}
    plain, marked = (
        client.post("/v1/roots", content=text.encode(encoding), headers=headers)
        for encoding in ("utf-8", "utf-8-sig")
    )
    assert (marked.status_code, marked.text) == (200, plain.text)


def test_plotting_loads_only_when_asked_for():
    script = """
import sys, app.main, app.jobs.node
from app.caller import Caller
from app.answering import JSON, answer
from app.reports.serving import exhibited
task = Caller("", ""), "/v1/mle", b'{"model": {"formula": "y ~ 1"}, "data": {"y": [1, 3]}}', JSON
assert isinstance(answer(*task), bytes) and "core.exhibits.fit" not in sys.modules
assert b"replicates" in exhibited(*task).exhibits
assert not {"matplotlib", "app.reports.html", "app.reports.describe"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
