import numpy as np
import pytest
from scipy.special import softmax

from core.criteria.criterion import Criterion
from core.criteria.ranking import Rank, rank, stacking
from core.errors import Notice

pytestmark = pytest.mark.filterwarnings("error")
approx = pytest.approx
REASON = Notice("reason", "A reason.")


def loo(pointwise, weights=None, mcse=0.0):
    pointwise = np.array(pointwise, dtype=float)
    counts = np.ones(len(pointwise)) if weights is None else weights
    fields = {"mcse": mcse, "pointwise": pointwise, "weights": weights}
    return Criterion.of_loss(counts @ pointwise, counts.sum(), **fields)


def test_ranking_by_hand():
    weights = np.array([1, 2, 1])
    criteria = {
        "absent": Criterion.absent(REASON),
        "worse": loo([2, 2, 5], weights, mcse=0.3).doubted(REASON),
        "best": loo([1, 2, 2], weights, mcse=0.4),
    }
    paired = 2 * np.std([1, 0, 0, 3], ddof=1)
    assert rank(criteria, weights) == [
        Rank("best", 0, 0, 0, approx(1 / (1 + np.exp(-2))), True),
        Rank("worse", 4, approx(paired), approx(0.5), approx(1 / (1 + np.exp(2))), False),
        Rank("absent", None, None, None, None, False),
    ]


def test_without_pointwise_values_there_is_no_paired_error_or_stacking():
    criteria = {"far": Criterion.of_evidence(1e7), "near": Criterion.of_evidence(1e6)}
    assert rank(criteria)[1] == Rank("far", 9e6, None, 0, 0, True)
    assert stacking(criteria) == {"far": None, "near": None}
    assert [each.delta for each in rank({"absent": Criterion.absent(REASON)})] == [None]


def test_stacking_recovers_a_mixture_and_splits_twins():
    """Coins of 0.9 and 0.1, mixed 3 to 1, give the 70% of heads that were seen."""
    heads, tails = loo(-2 * np.log([0.9, 0.1])), loo(-2 * np.log([0.1, 0.9]))
    criteria = {"heads": heads, "tails": tails, "twin": tails, "none": Criterion.absent(REASON)}
    expected = {"heads": 0.75, "tails": 0.125, "twin": 0.125, "none": None}
    assert stacking(criteria, np.array([70, 30])) == approx(expected)


@pytest.mark.parametrize("spread", [1e-3, 0.1, 3, 1000])
@pytest.mark.parametrize(("rows", "models"), [(3, 8), (50, 1), (50, 4), (2000, 12)])
def test_no_model_could_improve_the_stack(spread, rows, models):
    rng = np.random.default_rng(rows)
    deviances = 1e4 + spread * (rng.standard_normal((models, rows)) + rng.random((models, 1)))
    shares = np.array([*stacking({str(k): loo(d) for k, d in enumerate(deviances)}).values()])
    densities = softmax(-deviances / 2, axis=0)
    assert shares.min() >= 0
    assert shares.sum() == approx(1)
    assert (densities / (shares @ densities)).mean(axis=1).max() < 1 + 1e-8
