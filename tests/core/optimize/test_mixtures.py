"""The highest sound maximum of a mixture, beside EM from many starts."""

import numpy as np
import pytest
from scipy import special, stats

from core.model import ModelSpec, build_model
from core.table import Table


@np.errstate(all="ignore")
def best_by_em(y, design, count, counts=False):
    """Of normal regressions, or of Poisson means for `counts`."""
    rng, n = np.random.default_rng(0), len(y)
    through = rng.integers(n, size=(100, count, design.shape[1]))
    means = (np.linalg.pinv(design[through]) @ y[through][..., None])[..., 0] @ design.T
    logs = stats.t.logpdf(y, 3, means, y.std() * 10 ** rng.uniform(-1.5, 0, (100, count, 1)))
    for step in range(1, 501):
        shares = special.softmax(logs, axis=1)
        held = shares.sum(axis=2, keepdims=True)
        gram = design.T * shares[:, :, None] @ design + 1e-9 * np.eye(design.shape[1])
        means = np.linalg.solve(gram, (shares * y @ design)[..., None])[..., 0] @ design.T
        sds = np.sqrt((shares * (y - means) ** 2).sum(axis=2, keepdims=True) / held)
        logs = np.log(held / n) + (
            special.xlogy(y, means) - means - special.gammaln(y + 1)
            if counts
            else -(((y - means) / sds) ** 2) / 2 - np.log(sds * np.sqrt(2 * np.pi))
        )
        if step in (50, 500):
            heights = special.logsumexp(logs, axis=1).sum(axis=1)
            usual = np.take_along_axis(sds, held.argmax(axis=1, keepdims=True), axis=1)
            collapsed = ((held < 10) & (sds < usual / 10)).any(axis=(1, 2)) & (not counts)
            heights[collapsed | ~np.isfinite(heights)] = -np.inf
            logs = logs[np.unique(-heights.round(1), return_index=True)[1][:8]]
    return heights.max()


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("kind", ["sample", "lines", "counts"])
def test_too_few_components_share_out_unequal_groups_at_their_best(fit, kind, seed):
    rng, count = np.random.default_rng(seed), 2 + seed % 2
    group = rng.choice(5, 120, p=rng.dirichlet(np.full(5, 2)))
    x, centres = rng.normal(size=120), rng.normal(0, 4, 5)[group]
    y = {
        "sample": rng.normal(centres, rng.uniform(0.3, 1.2, 5)[group]),
        "lines": rng.normal(centres * x, 0.7),
        "counts": rng.poisson(np.exp(3 + centres / 4)),
    }[kind]
    design = np.vander(x, 1 + (kind == "lines"))
    family = "poisson" if kind == "counts" else "normal"
    text = "y ~ x" if kind == "lines" else "y ~ 1"
    found = fit(text, {"x": x, "y": y}, family=family, components=count)
    assert found.converged
    assert found.log_likelihood > best_by_em(y, design, count, kind == "counts") - 0.01


def test_a_few_far_rows_of_a_long_table_get_their_component(fit, rng):
    groups = [rng.normal(0, 1, 6000), rng.normal(2.2, 1, 5000), rng.normal(40, 1, 12)]
    y, both = np.concatenate(groups), np.concatenate(groups[:2])
    parts = [len(g) / len(y) * stats.norm.pdf(y, g.mean(), g.std()) for g in (both, groups[2])]
    found = fit("y ~ 1", {"y": y}, components=2)
    assert found.log_likelihood == pytest.approx(np.log(sum(parts)).sum(), abs=1e-3)


def test_unlike_components_trade_places_from_a_start_that_has_them_the_wrong_way_round(fit, rng):
    y = np.concatenate([rng.laplace(-8, 1, 300), rng.normal(8, 1, 300)])
    text = "y ~ mixture(w, normal(a, s), student_t(4, b, t))"
    wrong = {"a": -8, "b": 8}
    led = fit(text, {"y": y}, {"restarts": 0}, start=wrong)
    right = fit(text, {"y": y}, {"restarts": 0}, start={"a": 8, "b": -8})
    assert right.log_likelihood > led.log_likelihood + 5
    assert fit(text, {"y": y}, start=wrong).log_likelihood == pytest.approx(right.log_likelihood)


def test_spikes_on_tied_values_do_not_hide_the_sound_maximum(fit, rng):
    groups = [rng.normal(0, 2, 300).round(), rng.normal(12, 2, 100).round(), rng.normal(40, 2, 30)]
    y, both = np.concatenate(groups), np.concatenate(groups[1:])
    parts = [len(g) / len(y) * stats.norm.pdf(y, g.mean(), g.std()) for g in (groups[0], both)]
    found = fit("y ~ 1", {"y": y}, components=2)
    assert found.converged
    assert found.log_likelihood >= np.log(sum(parts)).sum()


@pytest.mark.parametrize("family", ["bernoulli", "categorical"])
def test_components_that_are_certain_of_every_row_do_not_pass_a_probability_of_one(rng, family):
    x = rng.normal(size=50)
    y = np.where(x > 0, *{"bernoulli": (1, 0), "categorical": "ba"}[family]).tolist()
    model = build_model(ModelSpec("y ~ x", family=family, components=2), Table({"x": x, "y": y}))
    theta = np.where(["x" in name for name in model.names], 1e20, model.start)
    assert model.likelihood.value(theta[None]) == pytest.approx(0, abs=1e-9)


def test_a_component_that_the_start_leaves_idle_is_put_to_use(fit, rng):
    y = np.concatenate([rng.normal(0, 1, 100), rng.normal(6, 1, 100)])
    found = fit("y ~ 1", {"y": y}, components=2, start={"Intercept[2]": 1e4, "sigma[2]": 3})
    assert found.log_likelihood > best_by_em(y, np.ones((200, 1)), 2) - 0.01


@pytest.mark.parametrize("seed", range(4))
def test_a_long_censored_table_gives_its_early_failures_a_component(fit, seed):
    rng, means, shares = np.random.default_rng(seed), [1.2, 6, 9], [0.12, 0.48, 0.4]
    y = rng.lognormal(np.log(rng.choice(means, 2500, p=shares)), 0.25)
    data, options = {"y": y, "c": rng.binomial(1, 0.2, 2500)}, {"family": "weibull"}
    options |= {"components": 3, "censored": "c"}
    start = {f"Intercept[{k}]": np.log(mean) for k, mean in enumerate(means, 1)}
    guided = fit("y ~ 1", data, {"restarts": 0}, start=start, **options)
    assert fit("y ~ 1", data, **options).log_likelihood > guided.log_likelihood - 0.01


def test_restarts_reach_the_maximum_that_the_first_run_stopped_short_of(fit, rng):
    y = np.append(rng.normal(0, 1, 120), rng.normal(4, 1, 80))
    slow = {"method": "gradient_ascent", "learning_rate": 1e-3, "max_iterations": 50, "restarts": 2}
    found = fit("y ~ 1", {"y": y}, slow, components=2)
    assert found.converged
    assert found.log_likelihood == pytest.approx(best_by_em(y, np.ones((200, 1)), 2))


@pytest.mark.parametrize("seed", range(10))
def test_neither_a_spike_nor_a_stalled_climb_hides_a_sound_maximum(fit, seed):
    y = np.random.default_rng(seed).normal(size=80)
    found = fit("y ~ mixture(w, laplace(a, s), laplace(b, t))", {"y": y})
    w, a, s, b, t = (found.parameters[name].estimate for name in "wasbt")
    densities = w * stats.laplace.pdf(y, a, s) + (1 - w) * stats.laplace.pdf(y, b, t)
    assert found.log_likelihood == pytest.approx(np.log(densities).sum())
