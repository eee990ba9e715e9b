"""Posterior draws against quadrature, and simulation-based calibration."""

import numpy as np
import pytest
from scipy import special, stats

from core.deadline import Deadline
from core.evaluate import evaluate
from core.groups.draws.move import EffectsMove
from core.groups.marginal import integrated
from core.groups.sampling import with_effects
from core.groups.shares import Shares
from core.posterior import sample_posterior
from core.sample.chains import Chains
from core.sample.diagnostics import mean_error
from core.sample.options import SamplerOptions
from core.sample.run import as_chains
from core.sample.sampler import Sampler

# Pairs of binary rows with a wide spread: the case in which Laplace's approximation is worst.
PAIRS = {"g": np.arange(80) // 2, "y": np.repeat([[0, 0], [0, 1], [1, 1]], [17, 7, 16], 0).ravel()}
PAIRS_MODEL = {
    "likelihood": "y ~ bernoulli(logistic(a[g]))",
    "priors": {"a": "normal(0, tau)", "tau": "half_normal(3)"},
}


def sample(model, steps, beta=1.0, seed=0, walkers=64):
    """The run over the fixed coordinates, as it was before, and the draws of all."""
    rng = np.random.default_rng(seed)
    sampler = Sampler(model, SamplerOptions(walkers=walkers), rng, Deadline(600))
    warm = sampler.warm_up(beta)
    fixed = warm.run.points
    draws = with_effects(sampler, warm, 0)
    draws.extend(steps)
    return fixed, draws


def errors(series, truths):
    """How many Monte Carlo errors each mean, of walkers × steps, lies from its truth."""
    chains = np.array([as_chains(each) for each in series])
    return np.abs(chains.mean(axis=(1, 2)) - truths) / mean_error(chains)


@pytest.mark.parametrize("beta", [1.0, 0.3])
def test_laplaces_error_does_not_reach_the_draws(beta, build):
    model = build(PAIRS, **PAIRS_MODEL)
    taus, z = np.linspace(0.005, 16, 1600), np.linspace(-8, 8, 1601)
    a = taus[:, None] * z
    p, weights = special.expit(a), stats.norm.pdf(z) * (z[1] - z[0])
    log_marginal = np.log([(1 - p) ** 2 @ weights, p * (1 - p) @ weights, p**2 @ weights]).T
    approximate = integrated(model).likelihood.value(np.log(taus)[:, None])
    density = log_marginal @ [17, 7, 16] + (beta - 1) * approximate - taus**2 / 18
    mass = special.softmax(density)
    last = [a**k * p**2 @ weights / (p**2 @ weights) for k in (1, 2)]
    truths = np.array([np.log(taus), np.log(taus) ** 2, *last]) @ mass

    fixed, draws = sample(model, 150, beta)
    u, effect = draws.points[:, :, 0], draws.points[:, :, -1]
    assert errors([u, u**2, effect, effect**2], truths).max() < 4
    assert errors([fixed[:, :, 0]], truths[0]) > 4  # so the check can fail
    assert draws.divergences < 0.01


@pytest.mark.parametrize("together", [0, 1])
def test_effects_that_multiply_each_other(together, build, monkeypatch):
    """Given the one slope, the thirty scores integrate out in closed form."""
    y = 2 * stats.norm.ppf((np.arange(30) + 0.5) / 30)
    model = build(
        {"y": y, "p": np.arange(30), "i": np.zeros(30)},
        likelihood="y ~ normal(a[i] * t[p], sigma)",
        priors={"a": "lognormal(0, 0.2)", "t": "normal(0, 1)", "sigma": "lognormal(-0.3, 0.1)"},
        group_effects=["a", "t"],
    )
    log_a, log_sigma = np.meshgrid(np.linspace(-1.5, 2, 300), np.linspace(-1, 0.6, 200))
    variance = np.exp(2 * log_a) + np.exp(2 * log_sigma)
    density = -15 * np.log(variance) - y @ y / 2 / variance
    mass = special.softmax(density - 12.5 * log_a**2 - 50 * (log_sigma + 0.3) ** 2)
    truths = [
        (mass * f).sum() for f in (log_sigma, log_a, log_a**2, y[-1] * np.exp(log_a) / variance)
    ]

    if not together:
        monkeypatch.setattr(EffectsMove, "join", lambda move: None)
    _, draws = sample(model, 120)
    assert ("hamiltonian" in draws.moves) == together
    points = draws.points
    sigma, slope, score = (
        points[:, :, model.space.coordinate[model.names.index(name)]]
        for name in ("sigma", "a[0]", "t[29]")
    )
    assert errors([sigma, slope, slope**2, score], truths).max() < 4


@pytest.mark.parametrize("beta", [1.0, 0.4])
@pytest.mark.parametrize("centred", [True, False])
def test_normal_effects_in_either_spelling(centred, beta, build):
    y, se = np.array([2.8, 0.8, -0.3, 0.7, -2.1]), np.array([1.5, 1, 1.6, 1.1, 0.9])
    model = build(
        {"y": y, "se": se, "g": np.arange(5)},
        likelihood=f"y ~ normal({'a[g]' if centred else 'mu + tau * a[g]'}, se)",
        priors={"a": "normal(mu, tau)" if centred else "normal(0, 1)"}
        | {"mu": "normal(0, 2)", "tau": "half_normal(2)"},
    )
    mu, tau = np.meshgrid(np.linspace(-10, 10, 201), np.linspace(0.025, 11.975, 240))
    marginal = stats.norm.logpdf(y, mu[..., None], np.hypot(tau[..., None], se)).sum(axis=2)
    mass = special.softmax(beta * marginal - mu**2 / 8 - tau**2 / 8)
    share = tau**2 / (tau**2 + se[0] ** 2)
    mean = mu + share * (y[0] - mu)
    truths = [(mass * f).sum() for f in (tau, mean, mean**2 + share * se[0] ** 2, mean * mu)]

    _, draws = sample(model, 200, beta)
    before = draws.points
    draws.keep(slice(None, None, 2))
    draws.extend(3)
    assert np.array_equal(draws.points[:, :-3], before[:, ::2])
    assert draws.log_prob.shape == draws.points.shape[:2]
    theta = model.space.constrain(before.reshape(-1, 7)).T.reshape(7, *before.shape[:2])
    mu, tau, first = (theta[model.names.index(name)] for name in ("mu", "tau", "a[0]"))
    first = first if centred else mu + tau * first
    assert errors([tau, first, first**2, first * mu], truths).max() < 4


def test_effects_alone(build):
    """With no fixed parameter, each gamma effect has its conjugate posterior."""
    model = build(
        {"y": [0, 1, 9, 12], "g": [0, 0, 1, 1]},
        likelihood="y ~ poisson(r[g])",
        priors={"r": "gamma(2, 1)"},
        group_effects=["r"],
    )
    rates = np.exp(np.moveaxis(sample(model, 100)[1].points, 2, 0))
    assert errors([*rates, *rates**2], [1, 23 / 3, 12 / 9, 23 * 24 / 9]).max() < 4


@pytest.mark.parametrize(("family", "replications"), [("normal", 60), ("poisson", 100)])
def test_ranks_of_the_truth_are_uniform_with_four_groups(family, replications, build):
    rng, g, ranks = np.random.default_rng(0), np.repeat(np.arange(4), 3), []
    priors = {"Intercept": "normal(1, 1)", "sd(Intercept|g)": "half_normal(1)"}
    priors |= {"sigma": "lognormal(0, 0.3)"} if family == "normal" else {}
    for seed in range(replications):
        mu, tau = rng.normal(1, 1), abs(rng.normal())
        effects = rng.normal(0, tau, 4)
        eta = mu + effects[g]
        y = (
            rng.normal(eta, rng.lognormal(0, 0.3))
            if family == "normal"
            else rng.poisson(np.exp(eta))
        )
        model = build({"y": y, "g": g}, formula="y ~ (1 | g)", family=family, priors=priors)
        theta = model.space.constrain(sample(model, 1, seed=seed)[1].points[:, -1])
        drawn = theta[
            :, [*map(model.names.index, [*priors][:2]), model.names.index("Intercept|g[0]")]
        ]
        drawn = np.column_stack([drawn, drawn[:, 0] + drawn[:, 2]])
        below = (drawn < [mu, tau, effects[0], eta[0]]).sum(axis=0)
        ranks.append((below + rng.random(4)) / (len(drawn) + 1))
    for column in np.transpose(ranks):
        assert stats.kstest(column, "uniform").pvalue > 0.001
        assert stats.kstest(np.abs(2 * column - 1), "uniform").pvalue > 0.001  # sees a wrong spread


@pytest.mark.parametrize(
    ("likelihood", "outer"),
    [
        ("k ~ poisson(exp(mu + s * a[g] + t * b[h]))", np.arange(12) % 3),
        ("k ~ poisson(exp(mu + s * a[g] + t * b[h]))", np.arange(12) // 4),
        ("y ~ bernoulli(logistic(mu + s * a[g] + t * b[h] * x))", np.arange(12) // 2),
    ],
    ids=["crossed", "nested", "slopes"],
)
def test_each_tier_against_importance_sampling_from_the_prior(likelihood, outer, build):
    rng, g = np.random.default_rng(0), np.arange(12) // 2
    x, k = rng.normal(size=12), rng.poisson(np.exp(rng.normal(-1, 0.7, 6))[g])
    priors = {"a": "normal(0, 1)", "b": "normal(0, 1)", "mu": "normal(-1, 0.5)"}
    priors |= dict.fromkeys("st", "half_normal(0.7)")
    data = {"g": g, "h": outer, "x": x, "k": k, "y": 1 * (k > 0)}
    model = build(data, likelihood=likelihood, priors=priors)

    (mu, s, t), a, b = (rng.normal(size=(size, 200_000)) for size in (3, 6, outer.max() + 1))
    mu, s, t = mu / 2 - 1, 0.7 * np.abs(s), 0.7 * np.abs(t)
    if "poisson" in likelihood:
        eta = mu + s * a[g] + t * b[outer]
        weights = special.softmax(k @ eta - np.exp(eta).sum(axis=0))
    else:
        eta = mu + s * a[g] + t * b[outer] * x[:, None]
        weights = special.softmax(data["y"] @ eta - np.log1p(np.exp(eta)).sum(axis=0))

    def statistics(mu, s, t, a, b):
        return np.array([mu, s, t, a, a**2, b, b**2, a * s, mu * b])

    wanted = statistics(mu, s, t, a[0], b[0])
    truths = wanted @ weights
    doubts = np.sqrt((wanted - truths[:, None]) ** 2 @ weights**2)
    points = as_chains(sample(model, 100, walkers=128)[1].points)
    theta = model.space.constrain(np.concatenate(points)).T.reshape(-1, *points.shape[:2])
    found = statistics(*theta[[*map(model.names.index, ["mu", "s", "t", "a[0]", "b[0]"])]])
    gaps = np.abs(found.mean(axis=(1, 2)) - truths)
    assert (gaps < 4 * np.hypot(mean_error(found), doubts)).all()
    assert (np.hypot(mean_error(found), doubts) < 0.04 * found.std(axis=(1, 2))).all()


def test_four_large_groups_reach_the_mouth_of_their_funnel(build):
    rng, g = np.random.default_rng(0), np.arange(600) % 4
    t = rng.uniform(1, 2, 600)
    y = rng.poisson(t)
    priors = {"Intercept": "normal(0, 2)", "sd(Intercept|g)": "half_normal(1)"}
    formula = "y ~ offset(log(t)) + (1 | g)"
    model = build({"y": y, "t": t, "g": g}, formula=formula, family="poisson", priors=priors)

    eta, mu, tau = np.linspace(-0.5, 0.5, 401), np.arange(-3, 3, 0.01), np.geomspace(3e-3, 5, 120)
    rows = np.bincount(g, y)[:, None] * eta - np.bincount(g, t)[:, None] * np.exp(eta)
    rows = special.softmax(rows, axis=1).T
    mass = np.array([(stats.norm.pdf(eta, mu[:, None], each) @ rows).prod(axis=1) for each in tau])
    mass *= stats.norm.pdf(mu, 0, 2) * (stats.norm.pdf(tau) * tau)[:, None]
    mass /= mass.sum()
    far = np.sqrt(tau[79] * tau[80])  # the edge of a cell
    share = mass[80:].sum() / mass[20:].sum()

    found = sample_posterior(model, SamplerOptions(min_ess=4000))
    drawn = found.draws["sd(Intercept|g)"]
    counted = drawn > np.sqrt(tau[19] * tau[20])
    assert 0.005 < share < 0.03
    assert (drawn > far).sum() / counted.sum() == pytest.approx(share, rel=0.4)
    assert found.diagnostics.draws < 15_000  # no walker was stuck there


def test_many_batches_and_blocks_give_the_same_draws_on_any_cores(build, monkeypatch):
    rng, g = np.random.default_rng(0), np.arange(400) % 40
    data = {"g": g, "h": rng.integers(5, size=400), "x": rng.normal(size=400)}
    data["y"] = rng.poisson(np.exp(rng.normal(size=40)[g] + 0.3 * data["h"]))
    model = build(data, formula="y ~ x + (1 | g) + (1 | h)", family="poisson")
    for name in (
        "joint.WORTH_A_THREAD",
        "draws.move.BLOCK_CELLS",
        "shares.BLOCK_CELLS",
        "joint._BLOCK_ROWS",
    ):
        monkeypatch.setattr(f"core.groups.{name}", 4000 if "CELLS" in name else 50)
    found = []
    for count in (1, 3):
        monkeypatch.setattr("core.kernel.tiles.cores", lambda count=count: count)
        found.append(sample(model, 2, walkers=32)[1].points)
    assert np.array_equal(*found)


def test_past_the_time_limit_no_integral_is_begun_and_the_answer_says_so(build, monkeypatch):
    monkeypatch.setattr("core.sample.sampler._LEAST_GRACE", 0)
    model, hurried = build(PAIRS, **PAIRS_MODEL), SamplerOptions(max_seconds=1e-9)
    posterior = sample_posterior(model, hurried)
    assert (posterior.converged, posterior.draws) == (False, None)
    assert [each.code for each in posterior.warnings] == ["time_limit"]
    for found in evaluate(model, ["wbic", "loo", "free_energy"], hurried).criteria.values():
        assert (found.deviance, [each.code for each in found.reasons]) == (None, ["time_limit"])


@pytest.mark.parametrize(
    ("likelihood", "y", "log_density"),
    [
        (
            "student_t(3, a[g], 0.5)",
            [5, 0, -1, -0.6, 0.9, 1.4],
            lambda y, a: stats.t.logpdf(y, 3, a, 0.5),
        ),
        ("poisson(exp(a[g]))", [0, 0, 40, 50, 2, 3], lambda y, a: y * a - np.exp(a)),
    ],
)
def test_a_group_that_outgrows_the_guide_mixes(likelihood, y, log_density, build):
    """The first has two peaks, or a tail as long as its prior's."""
    priors = {"a": "normal(0, tau)", "tau": "lognormal(1, 0.5)"}
    model = build({"y": y, "g": np.arange(6) // 2}, likelihood=f"y ~ {likelihood}", priors=priors)
    a, taus = np.linspace(-80, 30, 5501), np.exp(1 + 0.5 * (z := np.linspace(-5, 5, 101)))
    groups = np.exp(log_density(np.reshape(y, (3, 2, 1)), a).sum(axis=1))
    prior = stats.norm.pdf(a, 0, taus[:, None])
    first = groups[0] * (stats.norm.pdf(z) * (prior @ groups[1:].T).prod(axis=1) @ prior)
    found = sample_posterior(model)
    draws = found.draws["a[0]"]
    moments = np.array([draws, draws**2])
    truths = np.array([a, a**2]) @ first / first.sum()
    assert (np.abs(moments.mean(axis=(1, 2)) - truths) < 4 * mean_error(moments)).all()
    assert found.diagnostics.draws < 15_000


def test_the_guide_does_not_cut_off_the_tail_of_a_separating_coefficient(build):
    rng, g, z = np.random.default_rng(0), np.arange(600) % 30, 1 * (np.arange(600) < 20)
    x = rng.normal(size=600)
    y = (x + rng.normal(size=30)[g] + rng.logistic(size=600) > 0) | z
    priors = {"a": "normal(0, tau)", "tau": "half_normal(1)", "b": "cauchy(0, 2.5)"}
    text = "y ~ bernoulli(logistic(a[g] + x + b * z))"
    model = build({"y": y, "g": g, "x": x, "z": z}, likelihood=text, priors=priors)
    draws = Chains(Sampler(model, SamplerOptions(), rng, Deadline(600))).draws
    b = draws.points[:, :, model.space.coordinate[model.names.index("b")]]
    # Beyond 12 the likelihood is level, so the posterior is the prior.
    ratio = stats.cauchy.sf(80, scale=2.5) / stats.cauchy.sf(12, scale=2.5)
    assert errors([(b > 80) - ratio * (b > 12)], 0) < 4
    assert (b > 12).mean() > 0.2


def test_the_guide_does_not_cut_off_the_shelf_of_a_dispersion(build):
    rng, g = np.random.default_rng(0), np.arange(600) % 30
    x = rng.normal(size=600) / 2
    y = rng.poisson(np.exp(x + rng.normal(size=30)[g]))
    priors = {"a": "normal(0, 1)", "phi": "lognormal(1, 2)"}
    text = "y ~ negative_binomial(exp(a[g] + x), phi)"
    model = build({"y": y, "g": g, "x": x}, likelihood=text, priors=priors, group_effects=["a"])
    logs, a = np.linspace(1, 12, 45), np.linspace(-4, 4, 161)
    means, density = np.exp(x[:, None] + a), stats.norm.logpdf(logs, 1, 2)
    for k, phi in enumerate(np.exp(logs)):
        groups = stats.nbinom.logpmf(y[:, None], phi, phi / (phi + means)).reshape(20, 30, -1)
        density[k] += special.logsumexp(groups.sum(axis=0) - a**2 / 2, axis=1).sum()
    beyond = special.softmax(density)[logs > 7.1].sum()
    found = [sample_posterior(model, seed=seed).draws["phi"] for seed in range(4)]
    assert np.mean(np.log(np.hstack(found)) > 7.125) == pytest.approx(beyond, rel=0.3)


@pytest.mark.parametrize(
    ("formula", "family", "factored"),
    [
        ("y ~ x + offset(x^2 / 9) + (1 | g)", "poisson", True),
        ("y ~ 0 + (1 | g)", "poisson", True),
        ("y ~ x + (1 + z | g)", "poisson", True),
        ("y ~ x + (1 | g) + (1 | h)", "gamma", True),
        ("y ~ (1 + x | g)", "poisson", False),
    ],
)
def test_the_shares_add_up_to_the_joint_density(formula, family, factored, build):
    rng, g = np.random.default_rng(0), np.arange(600) % 5
    data = {"g": g, "h": rng.integers(3, size=600), "x": rng.normal(size=600)}
    data |= {"y": rng.integers(1, 60, 600), "z": rng.integers(2, size=600), "w": g % 2 + 1}
    model = build(data, formula=formula, family=family, weights="w")
    joint = integrated(model).joint
    theta = joint.parameters(rng.normal(0, 0.5, (4, model.fixed)))
    effects, shares = rng.normal(size=(joint.size, 4)), Shares(joint, joint.pattern.component, 4)
    pooled = shares.pooled(theta)
    assert bool(pooled) == factored
    gaps = shares(theta, pooled, effects).sum(axis=0) - joint.value(theta, effects)
    assert np.ptp(gaps) < 1e-7
