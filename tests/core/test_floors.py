import numpy as np
import pytest

from core.compare import compare
from core.floors import with_floors
from core.model import ModelSpec, build_model
from core.posterior import sample_posterior
from core.table import Table

TWO = {"formula": "y ~ 1", "components": 2}


def exact(seed):
    rng = np.random.default_rng(seed)
    return 20 + 2 * rng.normal(size=200) + 8 * (rng.random(200) < 0.6)


def build(y, **spec):
    return build_model(ModelSpec(**spec), Table({"y": y}))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "spec",
    [
        TWO,
        TWO | {"family": "lognormal", "start": {"sigma": 0.001}},
        {"likelihood": "y ~ mixture(w, normal(a, s), normal(b, t))"},
    ],
    ids=str,
)
def test_rounding_leaves_a_mixture_s_posterior_as_it_was(spec, seed):
    unrounded, rounded = (
        sample_posterior(build(y, **spec)) for y in (exact(seed), exact(seed).round())
    )
    assert rounded.converged
    assert [each.code for each in rounded.warnings] == ["scale_floor"]
    assert not unrounded.warnings
    for name, truth in unrounded.parameters.items():
        assert rounded.parameters[name].median == pytest.approx(truth.median, abs=truth.sd), name


def test_the_floor_is_half_a_step_also_for_the_default_sent_back():
    model = build(exact(0).round() / 10, **TWO)
    again = build(exact(0).round() / 10, **TWO, priors=model.priors.texts)
    for each in (model, again):
        assert with_floors(each).lower[each.names.index("sigma[2]")] == 0.05


@pytest.mark.parametrize(
    ("y", "spec"),
    [
        (exact(0).round(2), {}),
        (np.append(np.zeros(50), exact(0)), {}),
        (exact(0).round(), {"priors": {"sigma": "lognormal(0, 1)"}}),
        (exact(0).round(), {"bounds": {"sigma": [0.01, None]}}),
    ],
    ids=["few ties", "no grid", "own prior", "own bounds"],
)
def test_no_floor_is_set_without_cause(y, spec):
    model = build(y, **TWO, **spec)
    assert with_floors(model) is model


def test_ties_are_no_evidence_for_a_second_component():
    y = np.random.default_rng(0).normal(0, 2, 150).round()
    specs = [ModelSpec(name="one", formula="y ~ 1"), ModelSpec(name="two", **TWO)]
    found = compare(specs, Table({"y": y}), ["free_energy"])
    assert found.verdict.evidence.model == "one"


def test_the_step_at_small_values_does_not_widen_a_component_at_large_ones():
    rng = np.random.default_rng(0)
    logs = rng.normal(0.7, 0.5, 300), rng.normal(5, 0.05, 150)
    y = np.ceil(np.exp(np.concatenate(logs)))
    found = sample_posterior(build(y, **TWO, family="lognormal"))
    assert found.converged
    assert found.parameters["sigma[2]"].median == pytest.approx(np.log(y[300:]).std(), rel=0.1)
