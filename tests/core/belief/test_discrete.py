import math
from fractions import Fraction

import numpy as np
import pytest

from core.belief.discrete import Evidence, update
from core.errors import InputError, TooLargeError


def random_problem(seed):
    rng = np.random.default_rng(seed)
    names = list("abcde")
    prior = dict(zip(names, rng.dirichlet(np.ones(5)), strict=True))
    likelihoods = [dict(zip(names, 3 * rng.random(5), strict=True)) for _ in range(6)]
    return prior, [Evidence(each, repeat=int(rng.integers(1, 9))) for each in likelihoods]


@pytest.mark.parametrize("seed", range(10))
def test_each_step_equals_exact_arithmetic(seed):
    prior, evidence = random_problem(seed)
    result = update(prior, evidence)
    joint = {name: Fraction(p) for name, p in prior.items()}
    for piece, step in zip(evidence, result.steps, strict=True):
        before = sum(joint.values())
        likelihood = {name: Fraction(p) ** piece.repeat for name, p in piece.likelihood.items()}
        joint = {name: p * likelihood[name] for name, p in joint.items()}
        total, best = sum(joint.values()), max(likelihood.values())
        for name in prior:
            assert math.isclose(step.posterior[name], joint[name] / total, rel_tol=1e-12)
            assert math.isclose(step.bayes_factors[name], likelihood[name] / best, rel_tol=1e-12)
        assert step.log_evidence == pytest.approx(math.log(total / before), abs=1e-12)
    assert result.posterior == step.posterior
    assert result.log_evidence == pytest.approx(math.log(total), abs=1e-12)


@pytest.mark.parametrize("seed", range(10))
def test_order_and_batching_do_not_matter(seed):
    prior, evidence = random_problem(seed)
    once = update(prior, evidence)
    first = update(prior, evidence[:3])
    second = update(first.posterior, evidence[3:])
    assert update(prior, evidence[::-1]).log_posterior == pytest.approx(once.log_posterior)
    assert second.log_posterior == pytest.approx(once.log_posterior)
    assert first.log_evidence + second.log_evidence == pytest.approx(once.log_evidence)


def test_a_hypothesis_recovers_from_below_the_smallest_float():
    against, towards = ({"a": a, "b": 1 - a} for a in (0.25, 0.75))
    result = update(["a", "b"], [Evidence(against, repeat=10**6), Evidence(towards, repeat=10**6)])
    assert result.steps[0].posterior["a"] == 0
    assert result.posterior["a"] == pytest.approx(0.5)
    assert result.warnings == []


def test_a_huge_common_term_keeps_the_prior():
    piece = Evidence(log_likelihood={"a": -1e30, "b": -1e30, "c": 0})
    result = update({"a": 0.3, "b": 0.7, "c": 0}, [piece])
    assert result.posterior == pytest.approx({"a": 0.3, "b": 0.7, "c": 0})
    assert result.log_evidence == -1e30


def test_log_posterior_is_exact_near_certainty():
    result = update(["a", "b"], [Evidence({"a": 1, "b": 1e-30})])
    assert math.isclose(result.log_posterior["a"], -1e-30)


def test_no_evidence_leaves_the_prior():
    result = update({"a": 0.333333, "b": 0.333333, "c": 0.333333}, [])
    assert result.posterior == pytest.approx(dict.fromkeys("abc", 1 / 3), rel=1e-12)
    assert result.log_evidence == 0


HALF = {"cat": 0.5, "dog": 0.5}
FIRST = ("evidence", 0)


@pytest.mark.parametrize(
    ("prior", "field", "mention"),
    [
        ([], ("prior",), "at least one"),
        (["a", "b", "a"], ("prior",), "'a' twice"),
        ({"a": 0.5, "b": 0.4}, ("prior",), "sum to 0.9"),
        ({"a": -0.5, "b": 1.5}, ("prior", "a"), "-0.5"),
        ({"a": math.nan}, ("prior", "a"), "nan"),
    ],
)
def test_a_prior_must_be_a_distribution(prior, field, mention):
    with pytest.raises(InputError, match=mention) as caught:
        update(prior, [])
    assert (caught.value.code, caught.value.field) == ("invalid_prior", field)


@pytest.mark.parametrize(
    ("piece", "code", "place", "mention"),
    [
        (Evidence({"cat": 0, "dog": 1}, name="bark"), "impossible_evidence", (), "'bark'"),
        (Evidence({"cat": 1, "dgo": 1}), "unknown_hypothesis", ("likelihood", "dgo"), "mean 'dog'"),
        (Evidence({"cat": 1}), "missing_hypothesis", ("likelihood",), "'dog'"),
        (Evidence({"cat": -1, "dog": 1}), "invalid_evidence", ("likelihood", "cat"), "-1"),
        (Evidence(None, {"cat": 1e308}), "invalid_evidence", ("log_likelihood", "cat"), "outside"),
        (Evidence(), "invalid_evidence", (), "exactly one"),
        (Evidence(HALF, HALF), "invalid_evidence", (), "exactly one"),
        (Evidence(HALF, repeat=0), "invalid_evidence", ("repeat",), "from 1"),
        (Evidence(HALF, repeat=10**400), "invalid_evidence", ("repeat",), "from 1"),
    ],
)
def test_bad_evidence_is_refused_by_name(piece, code, place, mention):
    with pytest.raises(InputError, match=mention) as caught:
        update({"cat": 1, "dog": 0}, [piece])
    assert (caught.value.code, caught.value.field) == (code, FIRST + place)


def test_hypotheses_times_evidence_is_bounded():
    with pytest.raises(TooLargeError, match="1,001 hypotheses"):
        update([str(i) for i in range(1001)], [Evidence()] * 1000)
