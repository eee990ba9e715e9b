"""The integrated likelihood against multivariate normal densities, quadrature and dense Laplace."""

import numpy as np
import pytest
from scipy import optimize, special, stats

from core.errors import InputError, TooLargeError
from core.groups.levels import ByGroup
from core.groups.marginal import integrated
from core.kernel import tiles

RNG = np.random.default_rng(0)
G = np.concatenate([np.arange(12), RNG.integers(11, size=108)])  # the last group has one row
X, W, C = RNG.normal(3, 1, 120), RNG.normal(size=120), RNG.integers(5, size=120)
ETA = RNG.normal(size=12)[G] + 0.3 * (X - 3)
DATA = {
    "g": G,
    "s": G // 3,
    "c": C,
    "x": X,
    "w": W,
    "se": RNG.uniform(0.5, 2, 120),
    "y": ETA + RNG.normal(size=120),
    "k": RNG.poisson(np.exp(ETA + 1)),
    "b": RNG.binomial(1, special.expit(ETA)),
    "o": np.digitize(ETA + RNG.logistic(size=120), [-1, 1]),
}
Y, SE = DATA["y"], DATA["se"]
LINE = {"Intercept": 0.4, "x": -0.2, "sigma": 1.3}
MEAN, NOISE = 0.4 - 0.2 * X, 1.3**2 * np.eye(120)


def shared(codes, columns=(1,), covariance=1.0):
    """The covariance of the rows that one group term gives."""
    design = np.column_stack([np.broadcast_to(each, 120) for each in columns])
    return (codes[:, None] == codes) * (design @ np.atleast_2d(covariance) @ design.T)


def statement(likelihood, **priors):
    return {"likelihood": likelihood, "priors": priors}


def slopes(sd, other, cor):
    values = {"sd(Intercept|g)": sd, "sd(x|g)": other, "cor(Intercept,x|g)": cor}
    covariance = [[sd**2, sd * other * cor], [sd * other * cor, other**2]]
    return (
        {"formula": "y ~ x + (1 + x | g)"},
        LINE | values,
        MEAN,
        NOISE + shared(G, (1, X), covariance),
    )


HYPER = {"mu": "normal(0, 5)", "tau": "half_normal(1)"}
AT = {"mu": 0.4, "tau": 0.8, "sigma": 1.3}
TRIPLE = np.array([[1, 0.3, -0.5], [0.3, 1, 0.2], [-0.5, 0.2, 1]]) * np.outer(
    *[[0.8, 0.3, 0.5]] * 2
)
# A model, values of its fixed parameters, and the mean and covariance of the rows that they give.
NORMAL = {
    "intercepts": (
        {"formula": "y ~ x + (1 | g)"},
        LINE | {"sd(Intercept|g)": 0.8},
        MEAN,
        NOISE + 0.64 * shared(G),
    ),
    "slopes": slopes(0.8, 0.3, -0.6),
    "correlation near 1": slopes(0.8, 0.3, 1 - 1e-13),
    "sd near 0": slopes(0.8, 1e-5, 0.5),
    "three correlated": (
        {"formula": "y ~ x + (1 + x + w | g)"},
        LINE
        | {"sd(Intercept|g)": 0.8, "sd(x|g)": 0.3, "sd(w|g)": 0.5}
        | {"cor(Intercept,x|g)": 0.3, "cor(Intercept,w|g)": -0.5, "cor(x,w|g)": 0.2},
        MEAN,
        NOISE + shared(G, (1, X, W), TRIPLE),
    ),
    "nested and crossed": (
        {"formula": "y ~ x + (1 | s) + (1 | g) + (0 + w | c)"},
        LINE | {"sd(Intercept|s)": 0.5, "sd(Intercept|g)": 0.8, "sd(w|c)": 2},
        MEAN,
        NOISE + 0.25 * shared(G // 3) + 0.64 * shared(G) + 4 * shared(C, [W]),
    ),
    "modelled sigma": (
        {"formula": "y ~ x + (1 | g)", "formulas": {"sigma": "~ w"}},
        {
            "Intercept": 0.4,
            "x": -0.2,
            "sigma:Intercept": 0.1,
            "sigma:w": 0.3,
            "sd(Intercept|g)": 0.8,
        },
        MEAN,
        np.diag(np.exp(0.2 + 0.6 * W)) + 0.64 * shared(G),
    ),
    "centred": (
        statement(
            "y ~ normal(a[g], sigma * se)", a="normal(mu, tau)", sigma="exponential(1)", **HYPER
        ),
        AT,
        0.4,
        NOISE * SE**2 + 0.64 * shared(G),
    ),
    "non-centred": (
        statement("y ~ normal((mu + tau * z[g]) * x, sigma)", z="normal(0, 1)", **HYPER),
        AT,
        0.4 * X,
        NOISE + 0.64 * shared(G, [X]),
    ),
    "two with one prior": (
        statement(
            "y ~ normal(mu + tau * z[g] + tau * u[c], sigma)",
            z="normal(0, 1)",
            u="normal(1, 2)",
            **HYPER,
        ),
        AT,
        1.2,
        NOISE + 0.64 * shared(G) + 2.56 * shared(C),
    ),
    "a prior on another effect, tightly": (
        statement(
            "y ~ normal(a[g], sigma)",
            a="normal(d[s] + s, t)",
            d="normal(mu, tau)",
            t="exponential(1)",
            **HYPER,
        ),
        AT | {"t": 1e-9},
        0.4 + G // 3,
        NOISE + 0.64 * shared(G // 3),
    ),
    "beside a fixed indexed parameter": (
        statement("y ~ normal(a[g] + d[b], sigma)", a="normal(mu, tau)", d="normal(0, 1)", **HYPER),
        AT | {"d[0]": 1, "d[1]": 3},
        1.4 + 2 * DATA["b"],
        NOISE + 0.64 * shared(G),
    ),
    "positive, on the log scale": (
        statement("y ~ normal(log(a[g]), sigma)", a="lognormal(mu, tau)", **HYPER),
        AT,
        0.4,
        NOISE + 0.64 * shared(G),
    ),
}

ITEMS = statement(
    "b ~ bernoulli(logistic(a[c] * (t[g] - d[c])))",
    **{"a": "lognormal(0, 0.3)", "t": "normal(0, 1)", "d": "normal(mu, tau)"} | HYPER,
) | {"group_effects": ["a", "t", "d"]}
LAPLACE = {
    "logistic": {"formula": "b ~ x + (1 | g)", "family": "bernoulli"},
    "poisson slopes": {"formula": "k ~ x + (1 + x | g) + (1 | c)", "family": "poisson"},
    "negative binomial": {"formula": "k ~ x + (1 | s) + (1 | g)", "family": "negative_binomial"},
    "ordinal": {"formula": "o ~ x + (1 | g)", "family": "ordinal"},
    "varying sigma": {"formula": "y ~ x + (1 | g)", "formulas": {"sigma": "~ (1 | g)"}},
    "gamma effects": statement("k ~ poisson(r[g])", r="gamma(tau, 0.5)", tau="exponential(1)"),
    "t effects": statement("y ~ normal(a[g], sigma)", a="student_t(5, mu, tau)", **HYPER),
    "item response": ITEMS,
    "three slopes": {"formula": "k ~ x + (1 + x + I(x^2) | g)", "family": "poisson"},
    "effects on effects": statement(
        "k ~ poisson(exp(a[g] * x + u[s]))",
        a="normal(mu * u[s], tau)",
        u="normal(0, tau)",
        **HYPER,
    ),
}


def near_start(model, walkers=1):
    noise = np.random.default_rng(1).normal(0, 0.1, (walkers, model.fixed))
    return model.space.unconstrain(model.start[None])[:, : model.fixed] + noise @ model.basis.T


@pytest.mark.parametrize("name", NORMAL)
def test_normal_errors_are_exact(name, build, point):
    spec, values, mean, covariance = NORMAL[name]
    model = build(DATA, **spec)
    found = integrated(model)
    assert found.exact
    expected = stats.multivariate_normal(cov=covariance).logpdf(Y - mean)
    assert found.likelihood.value(point(model, values))[0] == pytest.approx(expected, abs=1e-9)


def test_weights_repeat_rows_and_held_out_rows_count_for_nothing(build, point):
    counts, values = DATA["o"], slopes(0.8, 0.3, -0.6)[1]
    weighted = build(DATA, G == 3, formula="y ~ x + (1 + x | g)", weights="o")
    repeated = build(
        {name: np.repeat(each, counts * (G != 3)) for name, each in DATA.items()},
        formula="y ~ x + (1 + x | g)",
    )
    one, other = (integrated(m).likelihood.value(point(m, values)) for m in (weighted, repeated))
    assert one == pytest.approx(other, abs=1e-9)


def test_precise_data_far_from_the_origin_keeps_its_digits(build, point):
    means, errors = 1e3 * np.array([1.0, -2, 0.5]), 2.0**-12 * np.array([1, -1, 2, -2] * 5)
    data = {"g": np.repeat([0, 1, 2], 20), "y": (2.0**20 + means[:, None] + errors).ravel()}
    model, sigma, tau = build(data, formula="y ~ (1 | g)"), 4e-4, 1e3
    at = point(model, {"Intercept": 2.0**20, "sd(Intercept|g)": tau, "sigma": sigma})
    within = stats.norm.logpdf(errors, 0, sigma).sum() + np.log(2 * np.pi * sigma**2 / 20) / 2
    between = stats.norm.logpdf(means, 0, np.hypot(tau, sigma / 20**0.5)).sum()
    assert integrated(model).likelihood.value(at)[0] == pytest.approx(
        3 * within + between, abs=1e-4
    )


@pytest.mark.parametrize("name", LAPLACE)
def test_laplace_matches_a_dense_computation(name, build):
    model = build(DATA, **LAPLACE[name])
    found, (fixed,) = integrated(model), near_start(model)
    surfaces, size = (model.log_likelihood, model.log_prior), model.space.dimension - model.fixed
    directions = np.eye(model.space.dimension)[:, model.fixed :]

    def loss(effects):
        parts = [each.gradient(np.append(fixed, effects)[None]) for each in surfaces]
        return -sum(v[0] for v, _ in parts), -sum(g[0, model.fixed :] for _, g in parts)

    def curvature(effects):
        return -sum(each.hessian(np.append(fixed, effects), directions) for each in surfaces)

    mode = optimize.minimize(loss, np.zeros(size), jac=True, hess=curvature, method="trust-exact").x
    mode -= np.linalg.solve(curvature(mode), loss(mode)[1])
    expected = -loss(mode)[0] - np.linalg.slogdet(curvature(mode) / (2 * np.pi))[1] / 2
    assert not found.exact
    total = found.likelihood.value(fixed[None]) + found.prior.value(fixed[None])
    assert total[0] == pytest.approx(expected, abs=1e-6)

    theta, sds = found.effects(fixed)
    whole = np.append(fixed, mode)
    moved = model.space.push_forward(whole, directions)
    assert theta == pytest.approx(model.space.constrain(whole[None])[0], abs=1e-6)
    assert sds**2 == pytest.approx(np.diag(moved @ np.linalg.solve(curvature(mode), moved.T)))


@pytest.mark.parametrize(
    ("prior", "density"),
    [("normal(mu, tau)", stats.norm(0.4, 0.8)), ("laplace(mu, tau)", stats.laplace(0.4, 0.8))],
)
def test_laplace_is_near_quadrature_in_each_group(prior, density, build, point):
    model = build(DATA, **statement("k ~ poisson(exp(a[g]))", a=prior, **HYPER))
    grid = np.linspace(-8, 8, 4001)
    rows = stats.poisson.logpmf(DATA["k"][:, None], np.exp(grid))
    joint = (np.arange(12)[:, None] == G) @ rows + density.logpdf(grid)
    expected = special.logsumexp(joint, axis=1) + np.log(grid[1] - grid[0])
    (found,) = ByGroup(model, "g")(point(model, {"mu": 0.4, "tau": 0.8}))
    assert found == pytest.approx(expected, abs=0.05)


def test_the_two_spellings_agree_under_laplace(build, point):
    centred = statement("k ~ poisson(exp(a[g]))", a="student_t(4, mu, tau)", **HYPER)
    other = statement("k ~ poisson(exp(mu + tau * z[g]))", z="student_t(4, 0, 1)", **HYPER)
    models = [build(DATA, **spec) for spec in (centred, other)]
    one, two = (integrated(m).likelihood.value(point(m, {"mu": 0.4, "tau": 0.8})) for m in models)
    assert one == pytest.approx(two, abs=1e-8)


@pytest.mark.parametrize("name", [*NORMAL, *LAPLACE])
def test_derivatives_match_differences(name, build):
    model = build(DATA, **(LAPLACE.get(name) or NORMAL[name][0]))
    surface, at = integrated(model).likelihood, near_start(model)
    steps = 1e-4 * model.basis.T
    slope = (surface.value(at + steps) - surface.value(at - steps)) / 2e-4
    value, gradient = surface.gradient(at)
    assert value == pytest.approx(surface.value(at), abs=1e-9)
    assert gradient[0] @ model.basis == pytest.approx(slope, rel=1e-5, abs=1e-5)

    along = np.random.default_rng(2).normal(size=model.fixed)
    values = surface.value(at + 1e-3 * np.outer([-1, 0, 1], model.basis @ along))
    bend = along @ surface.hessian(at[0], model.basis) @ along
    assert bend == pytest.approx(values @ [1, -2, 1] / 1e-6, rel=1e-4, abs=1e-4)


def test_the_approach_to_a_boundary_is_smooth(build):
    """The gap to the limit, and so the slope, shrinks by e² for each unit of the coordinate."""
    model = build(DATA, formula="y ~ x + (1 + x | g)")
    surface = integrated(model).likelihood
    for name, sign in [("sd(x|g)", -1), ("cor(Intercept,x|g)", 1)]:
        points = np.repeat(near_start(model), 4, axis=0)
        at = model.space.coordinate[model.names.index(name)]
        points[:, at] = sign * np.array([10, 11, 30, 60])
        values, gradients = surface.gradient(points)
        if sign > 0:
            assert gradients[0, at] / gradients[1, at] == pytest.approx(np.e**2, rel=1e-3)
        assert values[2] == pytest.approx(values[3], abs=1e-9)
        assert np.abs(gradients[2:, at]).max() < 1e-9


def test_a_prior_too_tight_to_compute_gives_no_number(build, point):
    spec = statement("b ~ bernoulli(q[g])", q="beta(tau, tau)", tau="exponential(1)")
    model = build(DATA, **spec)
    points = np.vstack([point(model, {"tau": 10.0**power}) for power in range(8, 60)])
    values = integrated(model).likelihood.value(points)
    assert np.isfinite(values[0])
    assert values[np.isfinite(values)] == pytest.approx(120 * np.log(0.5), abs=1e-3)


@pytest.mark.parametrize("name", ["poisson slopes", "item response"])
def test_a_value_depends_on_neither_its_batch_nor_the_cores(name, build, monkeypatch):
    model = build(DATA, **LAPLACE[name])
    surface, points = integrated(model).likelihood, near_start(model, 450)
    points[7] = np.nan
    monkeypatch.setattr("core.groups.joint.WORTH_A_THREAD", 0)
    monkeypatch.setattr("core.groups.joint.BLOCK_CELLS", 10_000)
    monkeypatch.setattr(tiles, "cores", lambda: 1)
    together = surface.value(points)
    assert np.flatnonzero(~np.isfinite(together)).tolist() == [7]
    assert together[:5] == pytest.approx([surface.value(p[None])[0] for p in points[:5]], abs=1e-8)
    monkeypatch.setattr(tiles, "cores", lambda: 3)
    assert np.array_equal(together, integrated(model).likelihood.value(points), equal_nan=True)


def test_thousands_of_nested_groups_match_the_analysis_of_variance(build, point):
    y = np.random.default_rng(3).normal(size=(1000, 5, 3))
    rows = np.arange(y.size)
    model = build(
        {"y": y.ravel(), "g": rows // 3, "s": rows // 15}, formula="y ~ (1 | s) + (1 | g)"
    )
    at = point(model, {"Intercept": 0, "sd(Intercept|s)": 0.5, "sd(Intercept|g)": 2, "sigma": 1})
    groups, schools = y.mean(axis=2, keepdims=True), y.mean(axis=(1, 2), keepdims=True)
    strata = [(y - groups, 10_000, 1), (groups - schools, 4000, 13), (schools, 1000, 16.75)]
    expected = -0.5 * sum(
        y.size * (part**2).mean() / variance + count * np.log(2 * np.pi * variance)
        for part, count, variance in strata
    )
    found = integrated(model)
    assert found.likelihood.value(at)[0] == pytest.approx(expected, abs=1e-7)
    assert found.joint.cells == 11_000


@pytest.mark.parametrize(
    ("name", "column"),
    [("slopes", "g"), ("slopes", "s"), ("a prior on another effect, tightly", "s")],
)
def test_by_group_gives_each_level_its_normal_density(name, column, build, point):
    spec, values, mean, covariance = NORMAL[name]
    model = build(DATA, **spec)
    found = ByGroup(model, column)
    levels = [DATA[column] == int(level) for level in found.levels]
    expected = [
        stats.multivariate_normal(cov=covariance[np.ix_(own, own)]).logpdf((Y - mean)[own])
        for own in levels
    ]
    assert np.sum(levels) == 120
    assert found(point(model, values))[0] == pytest.approx(expected, abs=1e-9)


def test_a_model_without_effects_is_its_own_integral(build, point):
    model = build(DATA, formula="y ~ x")
    at, rows = point(model, LINE), stats.norm.logpdf(Y, MEAN, 1.3)
    assert integrated(model).likelihood.value(at)[0] == pytest.approx(rows.sum())
    assert ByGroup(model, "c")(at)[0] == pytest.approx(np.bincount(C, rows))


@pytest.mark.parametrize(
    ("name", "column", "code"),
    [
        ("intercepts", "c", "not_nested"),
        ("nested and crossed", "s", "not_nested"),
        ("a prior on another effect, tightly", "g", "not_nested"),
        ("intercepts", "gg", "unknown_column"),
        ("intercepts", "gaps", "bad_value"),
    ],
)
def test_by_group_refuses(name, column, code, build):
    model = build(DATA | {"gaps": [*G[:-1].tolist(), None]}, **NORMAL[name][0])
    with pytest.raises(InputError, match=f"'{column}'") as caught:
        ByGroup(model, column)
    assert caught.value.code == code


@pytest.mark.parametrize(
    ("likelihood", "prior"),
    [
        ("y ~ laplace(a[g], sigma)", "normal(mu, tau)"),
        ("y ~ normal(x > a[g], sigma)", "normal(mu, tau)"),
        ("y ~ normal(a[g], sigma)", "uniform(mu - tau, mu + tau)"),
    ],
)
def test_kinks_and_steps_are_refused_with_a_cure_that_works(likelihood, prior, build):
    spec = statement(likelihood, a=prior, **HYPER)
    with pytest.raises(InputError, match="kink or a step in the group effect 'a'"):
        integrated(build(DATA, **spec, group_effects=["a"]))
    assert integrated(build(DATA, **spec, group_effects=[])).exact


def test_too_many_crossed_effects_are_refused(build):
    rows = np.arange(6400)
    data = {"y": np.cos(rows), "g": rows // 2, "c": (rows + 1) // 2 % 3200}
    with pytest.raises(TooLargeError, match="3,200 group effects cross"):
        integrated(build(data, formula="y ~ (1 | g) + (1 | c)"))


@pytest.mark.parametrize("terms", ["(1 + x | g)", "(1 | g) + (1 | h)"])
def test_a_sampled_crowd_keeps_modes_that_serve_its_gradients(build, terms):
    rng = np.random.default_rng(0)
    g, h, x = rng.integers(30, size=400), rng.integers(9, size=400), rng.normal(size=400)
    data = {"y": rng.poisson(np.exp(np.sin(g) + np.cos(h) + x / 3)), "g": g, "h": h, "x": x}
    model = build(data, formula=f"y ~ x + {terms}", family="poisson")
    points = rng.normal(0, 0.3, (100, model.fixed))
    values, gradients = integrated(model).likelihood.gradient(points[::-3])
    sampled = integrated(model, sampled=True).likelihood
    np.testing.assert_allclose(sampled.value(points)[::-3], values, rtol=0, atol=2e-3)
    np.testing.assert_allclose(sampled.gradient(points[::-3])[1], gradients, rtol=0, atol=5e-3)
