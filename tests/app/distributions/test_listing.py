import json
import re
from pathlib import Path

import pytest

from tests.core.model.examples import DATA, build

DOCS = Path(__file__).parents[3] / "docs"
MODELS, FAMILIES = ((DOCS / f"{page}.md").read_text("utf-8") for page in ("models", "families"))


@pytest.fixture(scope="module")
def listing(client):
    return client.get("/v1/distributions").json()


def test_entries(listing):
    by_name = {each["name"]: each for each in listing["distributions"]}
    assert by_name["gamma"]["signature"] == "gamma(shape, rate)"
    assert by_name["gamma"]["arguments"][1] == {"name": "rate", "domain": "above 0"}
    uses = [by_name[name]["uses"] for name in ("gamma", "poisson", "flat", "lkj", "mixture")]
    assert uses == [["likelihood", "prior"], ["likelihood"], ["prior"], ["prior"], ["likelihood"]]
    (poisson,) = (each for each in listing["families"] if each["name"] == "poisson")
    assert poisson["links"] == ["log", "identity", "inverse"]


def test_the_manual_covers_the_listing(listing):
    for each in listing["distributions"]:
        assert f"`{each['signature']}`" in FAMILIES
    for each in listing["families"]:
        assert f"| `{each['name']}` |" in FAMILIES
    for name in listing["functions"]:
        assert re.search(rf"\b{name}\b", MODELS)


@pytest.mark.parametrize("example", re.findall(r"```json model\n(.*?)```", MODELS, re.DOTALL))
def test_the_manuals_models_build(example):
    options = json.loads(example)
    columns = {"visits": "count", "age": "x", "clinic": "g", "years": "positive", "plate": "site"}
    data = {new: DATA[old] for new, old in columns.items()}
    assert not build(options.pop("formula", None), data, **options).priors.missing
