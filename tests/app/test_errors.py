import pytest

UPDATE = "/v1/bayes/update"
JSON = {"Content-Type": "application/json"}
GZIP = JSON | {"Content-Encoding": "gzip"}


@pytest.mark.parametrize(
    ("method", "path", "sent", "status", "code", "mention"),
    [
        ("POST", "/bayes/update", {}, 404, "not_found", f"Did you mean '{UPDATE}'"),
        ("GET", "/static-offline-docs/absent.js", {}, 404, "not_found", "/docs"),
        ("POST", f"{UPDATE}/", {}, 404, "not_found", f"Did you mean '{UPDATE}'"),
        ("POST", UPDATE, {"headers": GZIP}, 415, "unsupported_media_type", "uncompressed"),
        ("POST", "/v1/datasets", {"content": "cars.csv"}, 422, "no_data", "--data-binary @"),
        ("GET", UPDATE, {}, 405, "method_not_allowed", "takes POST"),
        ("POST", UPDATE, {"data": {"a": "1"}}, 415, "unsupported_media_type", "Content-Type"),
        ("POST", UPDATE, {"content": "{}"}, 415, "unsupported_media_type", "Content-Type"),
        ("POST", UPDATE, {"content": "{", "headers": JSON}, 422, "malformed_json", "column 1"),
        ("POST", UPDATE, {"json": {"priors": []}}, 422, "unknown_field", "mean 'prior'"),
    ],
)
def test_failures_are_problem_documents(client, method, path, sent, status, code, mention):
    response = client.request(method, path, **sent)
    problem = response.json()
    assert response.headers["content-type"] == "application/problem+json"
    assert (response.status_code, problem["status"], problem["code"]) == (status, status, code)
    assert mention in problem["detail"]


def test_a_wrong_method_is_told_the_right_one(client):
    assert client.get(UPDATE).headers["allow"] == "POST"
    assert client.put("/v1/jobs/1").headers["allow"] == "DELETE, GET"
