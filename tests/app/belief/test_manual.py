import json
import re
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest

MANUAL = (Path(__file__).parents[3] / "docs" / "belief.md").read_text(encoding="utf-8")
EXAMPLES = dict(re.findall(r"```json /v1/(\S+)\n(.*?)```", MANUAL, re.DOTALL))


@pytest.mark.parametrize(
    ("path", "place", "quoted"),
    [
        ("bayes/update", "posterior.ill", 0.766),
        ("bayes/conjugate", "predictive.mean", 66.7),
        ("bayes/arms", "arms.variant.probability_best", 0.975),
        ("bayes/elicit", "largest_error", 0),
        ("probability/query", "marginals.sky.rain", 0.6),
    ],
)
def test_the_examples_give_the_figures_quoted(client, path, place, quoted):
    result = client.post(f"/v1/{path}", json=json.loads(EXAMPLES[path])).json()
    assert reduce(getitem, place.split("."), result) == pytest.approx(quoted, rel=1e-3)
