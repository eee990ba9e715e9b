import pytest

from app.studies.schemas import StudyRequest

MEAN = {"likelihood": "y ~ normal(mu, 1)", "name": "mean"}
BODY = {
    "truth": {"model": MEAN, "values": {"mu": 1}},
    "models": [MEAN],
    "sizes": [25],
    "replications": 3,
}


def test_a_study_reports_every_criterion_and_repeats_itself(client):
    answer = client.post("/v1/studies", json=BODY).json()
    model = answer["sizes"][0]["models"]["mean"]
    assert [each["value"]["count"] for each in model["criteria"].values()] == [3] * 7
    assert model["generalization_loss"]["excess"].keys() == {"mean", "se", "sd", "count"}
    assert model["mle"]["mu"]["inverse_fisher"] == pytest.approx(1 / 25)
    assert answer == client.post("/v1/studies", json=BODY).json()


def test_one_sampler_option_leaves_the_others_rough():
    sampler = StudyRequest.model_validate(BODY | {"sampler": {"min_ess": 50}}).plan().sampler
    assert (sampler.min_ess, sampler.precision) == (50, 2)


@pytest.mark.parametrize(
    ("change", "status", "field"),
    [
        ({"replications": 1e7}, 413, ["replications"]),
        ({"replications": 0}, 422, ["replications"]),
        ({"sizes": []}, 422, ["sizes"]),
        ({"sizes": [5, 5]}, 422, ["sizes"]),
        ({"models": []}, 422, ["models"]),
        ({"design": "fixed"}, 422, ["data"]),
        ({"truth": {"model": MEAN}}, 422, ["truth", "values"]),
    ],
)
def test_refusals_name_the_field(client, change, status, field):
    response = client.post("/v1/studies", json=BODY | change)
    assert (response.status_code, response.json()["field"]) == (status, field)
