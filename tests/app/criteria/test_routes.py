import io
import json
from pathlib import Path

import numpy as np
import pytest

from tests.core.criteria.normal_mean import NormalMean

PATH = "/v1/criteria"
REFERENCE = Path(__file__).parents[4] / "shared" / "reference"
MODEL = NormalMean(np.random.default_rng(0).normal(0.5, 1, 30))
rng = np.random.default_rng(1)
MU = MODEL.sample(rng)
DRAWS = MODEL.log_likelihood(MU)
FIELDS = {
    "log_likelihood": DRAWS,
    "tempered_log_likelihood": MODEL.log_likelihood(MODEL.sample(rng, power=MODEL.beta)),
    "log_likelihood_at_mean": MODEL.log_likelihood(MU.mean()),
}


def saved(kind, save, *arrays, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return {"content": file.getvalue(), "headers": {"Content-Type": f"application/x-{kind}"}}


def npy(array):
    return saved("npy", np.save, array)


def npz(**arrays):
    return saved("npz", np.savez, **arrays)


def edited(body, edit):
    return body | {"content": edit(body["content"])}


def with_value(value):
    draws = DRAWS.copy()
    draws[1, 2, 3] = value
    return draws


@pytest.fixture
def post(client):
    def send(body):
        response = client.post(PATH, **body)
        assert response.status_code == 200, response.text
        return response.json()

    return send


def test_all_criteria_match_their_closed_forms(post):
    result = post({"json": {name: values.tolist() for name, values in FIELDS.items()}})
    exact = MODEL.exact()
    for key in ("waic", "loo", "dic", "wbic"):
        criterion = result["criteria"][key]
        assert abs(criterion["deviance"] - exact[key]) < 3 * criterion["mcse"] < 0.5
        assert criterion["reliable"]
        assert sum(result["pointwise"][key]) == pytest.approx(criterion["deviance"])
    assert abs(result["rlct"]["estimate"] - exact["rlct"]) < 3 * result["rlct"]["mcse"] < 0.2
    assert (result["n"], result["chains"], result["draws"]) == (30, 4, 2000)
    assert (len(result["pareto_k"]), result["warnings"]) == (30, [])
    assert post(npz(**FIELDS)) == result


@pytest.mark.parametrize(
    "draws",
    [DRAWS.reshape(-1, 30), np.asfortranarray(DRAWS), DRAWS.astype(">f8"), np.float32(DRAWS)],
)
def test_any_layout_gives_the_same_criteria(post, draws):
    expected, result = post(npy(DRAWS)), post(npy(draws))
    assert result["pointwise"]["loo"] == pytest.approx(expected["pointwise"]["loo"])
    assert (list(result["criteria"]), result["rlct"]) == (["waic", "loo"], None)


def test_weights_are_repeated_rows(post):
    counts = np.arange(30) % 3 + 1
    weighted = post(npz(**FIELDS, weights=counts))
    repeated = post(npz(**{name: each.repeat(counts, axis=-1) for name, each in FIELDS.items()}))
    assert weighted["n"] == 60
    for key, criterion in repeated["criteria"].items():
        for name in ("deviance", "watanabe", "mcse", "se"):
            assert weighted["criteria"][key][name] == pytest.approx(criterion[name])


@pytest.mark.parametrize(
    ("changes", "key", "code"),
    [
        ({"tempered_log_likelihood": DRAWS[::-1]}, "wbic", "not_tempered"),
        ({"tempered_log_likelihood": DRAWS * MODEL.beta}, "wbic", "not_tempered"),
        ({"tempered_log_likelihood": with_value(-np.inf)}, "wbic", "not_finite"),
        ({"log_likelihood": with_value(-np.inf)}, "loo", "not_finite"),
        ({"log_likelihood": with_value(-1e300)}, "waic", "not_finite"),
        ({"log_likelihood": with_value(-50)}, "loo", "high_pareto_k"),
        ({"log_likelihood": MODEL.log_likelihood(np.sort(MU))}, "waic", "not_converged"),
        ({"log_likelihood_at_mean": DRAWS.max(axis=(0, 1))}, "dic", "penalties_disagree"),
    ],
)
def test_doubts(post, changes, key, code):
    criterion = post(npz(**FIELDS | changes))["criteria"][key]
    assert not criterion["reliable"]
    assert code in [reason["code"] for reason in criterion["reasons"]]


@pytest.mark.parametrize(
    ("draws", "codes"),
    [(DRAWS[0].T, ["few_draws", "maybe_transposed"]), (DRAWS[0, :2, :1], ["few_draws"])],
)
def test_warnings(post, draws, codes):
    assert [warning["code"] for warning in post(npy(draws))["warnings"]] == codes


def as_json(log_likelihood, **others):
    return {"json": {"log_likelihood": log_likelihood, **others}}


SMALL = [[-1, -2], [-2, -1]]
REFUSALS = [
    (as_json([]), "invalid_shape", "at least two draws"),
    (as_json([[], []]), "invalid_shape", "one row"),
    (as_json([[-1, -2]]), "invalid_shape", "[1, 2]"),
    (as_json([[-1, -2], [-1]]), "invalid_shape", "log_likelihood[1] has 1"),
    (as_json([SMALL, [[-1, -2], [-1]]]), "invalid_shape", "log_likelihood[1][1] has 1"),
    (as_json([[-1, -2], [-1, None]]), "invalid_value", "log_likelihood[1][1]"),
    (as_json([SMALL, [[-1, "a"], [1, 2]]]), "invalid_value", "log_likelihood[1][0][1]"),
    (as_json(SMALL, weights=[1, 0.5]), "invalid_value", "weights[1] is 0.5"),
    (as_json(SMALL, log_likelihood_at_mean=[-1]), "invalid_shape", "covers 1 rows"),
    (as_json(SMALL, tempered_log_likelihood=[[-1], [-2]]), "invalid_shape", "covers 1 rows"),
    (npy(with_value(np.nan)), "invalid_value", "log_likelihood[1][2][3] is nan"),
    (npy(np.float32(with_value(np.inf))), "invalid_value", "log_likelihood[1][2][3] is inf"),
    (npy(DRAWS[0, 0]), "invalid_shape", "[30]"),
    (npy(DRAWS[None]), "invalid_shape", "[1, 4, 500, 30]"),
    (npy(np.array(SMALL, dtype=object)), "malformed_array", "object"),
    (npy(np.array(SMALL, dtype=complex)), "malformed_array", "complex"),
    (edited(npy(DRAWS), lambda file: file[:-8]), "malformed_array", "whole file"),
    (edited(npy(DRAWS), lambda file: b""), "malformed_array", "numpy.save"),
    (edited(npy(DRAWS), lambda file: file.replace(b"}", b"(", 1)), "malformed_array", "numpy.save"),
    (edited(npz(**FIELDS), lambda file: file[:-30]), "malformed_array", "numpy.savez"),
    (saved("npz", np.savez_compressed, log_likelihood=SMALL), "malformed_array", "compressed"),
    (npz(log_liklihood=SMALL), "unknown_field", "Did you mean 'log_likelihood'"),
    (npz(weights=[1]), "missing_field", "log_likelihood"),
    (npz(log_likelihood=SMALL, weights=SMALL), "invalid_shape", "one number for each row"),
]


@pytest.mark.parametrize(("body", "code", "words"), REFUSALS)
def test_refusals(client, body, code, words):
    problem = client.post(PATH, **body).json()
    assert (problem["status"], problem["code"]) == (422, code)
    assert words in problem["detail"]


def test_binary_bodies_are_declared_and_taken_here_alone(client):
    declared = client.get("/openapi.json").json()["paths"][PATH]["post"]["requestBody"]["content"]
    refusal = client.post(PATH, content=b"1,2", headers={"Content-Type": "text/csv"})
    assert (refusal.status_code, len(declared)) == (415, 3)
    assert all(media_type in refusal.json()["detail"] for media_type in declared)
    assert client.post("/v1/bayes/update", **npy(SMALL)).status_code == 415


@pytest.mark.skipif(not REFERENCE.exists(), reason="The reference cases are not beside this clone.")
def test_agrees_with_the_loo_package_of_r(post):
    cases = [json.loads(file.read_text()) for file in (REFERENCE / "draws").glob("*.json")]
    assert cases
    for case in cases:
        result = post(npy(np.loadtxt(REFERENCE / case["matrix_file"], delimiter=",")))
        for expected in case["expect"]:
            _, key, name = expected["path"]
            assert result["criteria"][key][name] == pytest.approx(expected["value"], abs=1e-6)


def test_two_draws_make_no_criterion_reliable(post):
    for criterion in post(npy(DRAWS[0, :2]))["criteria"].values():
        assert "few_draws" in [reason["code"] for reason in criterion["reasons"]]
