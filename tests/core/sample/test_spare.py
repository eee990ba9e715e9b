import numpy as np
import pytest
from scipy import stats

from core.deadline import NEVER
from core.model import ModelSpec, build_model
from core.posterior import sample_posterior
from core.sample.folding import find_folding, to_points
from core.sample.moves import SpareMove
from core.sample.run import Run
from core.sample.target import Target
from core.table import Table

Y = np.array([-1.2, -0.4, 0.1, 0.3, 1.1, 2.5])


@pytest.mark.parametrize("count", [2, 3])
def test_the_move_keeps_exact_draws_exact(count):
    rng, names = np.random.default_rng(0), "abc"[:count]
    likelihood = f"y ~ mixture(w, {', '.join(f'normal({name}, 1)' for name in names)})"
    weights = "beta(0.7, 0.7)" if count == 2 else "dirichlet(0.7, 0.7, 0.7)"
    priors = dict.fromkeys(names, "normal(0, 2)") | {"w": weights}
    model = build_model(ModelSpec(likelihood=likelihood, priors=priors), Table({"y": Y}))
    target = Target(model.log_likelihood, model.log_prior)
    folding = find_folding(model, target, rng.normal(size=(5, model.fixed)))
    units = folding.components

    # Exact draws, by rejection from the prior.
    means, shares = rng.normal(0, 2, (80_000, count)), rng.dirichlet([0.7] * count, 80_000)
    chances = (stats.norm.pdf(Y[:, None, None], means) * shares).sum(axis=2).prod(axis=0)
    theta = np.empty((80_000, len(model.names)))
    theta[:, units[:, 1]], theta[:, units[:, 0]] = shares, means
    theta[:, units[0, 1]] = shares[:, 0]
    exact = folding.fold(to_points(model, theta[rng.random(80_000) < chances / chances.max()]))

    start, others = exact[:3000], exact[3000:]
    move = SpareMove(target := folding.confine(target), rng, folding, units, start[:64] + 1)
    run = Run(target, start, [(move, 1)], rng, NEVER)
    run.extend(60)
    assert len(others) > 3000
    assert move.acceptance > 0.2
    for ends, truth in zip(run.points[:, -1].T, others.T, strict=True):
        assert stats.ks_2samp(ends, truth).pvalue > 1e-3


@pytest.mark.parametrize(("components", "spare"), [(2, False), (3, True)])
def test_it_serves_only_where_a_component_is_spare(components, spare):
    y = np.random.default_rng(0).normal(size=300) + np.arange(300) % 2 * 3
    model = build_model(ModelSpec(formula="y ~ 1", components=components), Table({"y": y}))
    assert ("spare" in sample_posterior(model).diagnostics.moves) == spare
