"""A quick version of `benchmarks/calibration.py`."""

import pytest

from benchmarks.calibration import CASES, calibrate


@pytest.mark.parametrize(("case", "replications"), [("glm", 120), ("mixture", 24)])
def test_the_truth_has_a_uniform_rank_among_the_draws(case, replications):
    found = calibrate(CASES[case], replications, min_ess=200)
    assert found.uniform, found.p_values
    assert found.unconverged == 0


@pytest.mark.parametrize(
    ("case", "replications", "power"), [("glm", 60, 4), ("glm", 60, 0.25), ("mixture", 12, 0.1)]
)
def test_a_posterior_of_the_wrong_width_is_caught(case, replications, power):
    found = calibrate(CASES[case], replications, min_ess=200, inverse_temperature=power)
    assert not found.uniform
