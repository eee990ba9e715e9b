import re

import pytest

from app.main import app, create_app
from app.settings import Settings

OPENAPI = app.openapi()
SCHEMAS = OPENAPI["components"]["schemas"]
POSTS = {path: item["post"] for path, item in OPENAPI["paths"].items() if "post" in item}
del POSTS["/v1/datasets"]  # it takes a file


def schema_of(message, media_type="application/json"):
    return SCHEMAS[message["content"][media_type]["schema"]["$ref"].rpartition("/")[2]]


@pytest.mark.parametrize("path", POSTS)
def test_every_post_has_an_example_that_runs(client, path):
    example = POSTS[path]["requestBody"]["content"]["application/json"].get("example")
    assert example, f"Give the request schema of {path} `model_config = example(...)`."
    response = client.post(path, json=example)
    assert response.status_code == 200, response.text
    declared = schema_of(POSTS[path]["responses"]["200"])
    assert set(declared["required"]) <= set(response.json()) <= set(declared["properties"])
    assert isinstance(response.json()["warnings"], list)


def test_examples_and_answers_keep_the_order_of_keys(client):
    path = "/v1/bayes/update"
    example = POSTS[path]["requestBody"]["content"]["application/json"]["example"]
    assert list(client.post(path, json=example).json()["posterior"]) == ["ill", "healthy"]


@pytest.mark.parametrize("path", POSTS)
def test_every_post_declares_its_problems(path):
    for status in ("413", "415", "422", "503"):
        problem = schema_of(POSTS[path]["responses"][status], "application/problem+json")
        assert {"code", "detail"} <= set(problem["required"])


def test_docs_load_only_from_the_service(client):
    links = re.findall(r'(?:src|href)="([^"]+)"', client.get("/docs").text)
    assert len(links) >= 2
    for link in links:
        assert re.match("/[^/]", link)
        assert client.get(link).status_code == 200


def test_health(client):
    assert client.get("/health").json()["status"] == "ok"


def test_the_openapi_document_is_made_before_the_first_request(serve):
    fresh = create_app(Settings(workers=1))
    with serve(fresh):
        assert fresh.openapi_schema
