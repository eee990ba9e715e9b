import numpy as np
import pytest
from scipy import special, stats

from core.distributions.family import POSITIVE, REAL
from core.errors import InputError
from core.kernel.surface import Total
from core.model.defaults import spans
from core.model.domains import positions_of
from core.model.space import Unconstrained, tempered
from tests.core.differences import check_derivatives, slopes
from tests.core.model.examples import DATA, build, near_start, refusal, somewhere

X, Y, Z = DATA["x"], DATA["y"], DATA["z"]
MODELS = [
    ("y ~ x * g + I(x^2) + offset(z)", {}),
    ("y ~ 0 + g + x", {"priors": {"x": "gamma(3, 2)", "g": "student_t(5, 0, 2)"}}),
    ("y ~ x * z", {"bounds": {"Intercept": [0, 4], "x": [None, 0.1]}}),
    ("y ~ x", {"components": 3, "priors": {"w": "dirichlet(2, 3, 4)"}}),
    ("y ~ 1", {"formulas": {"sigma": "~ x"}, "family": "student_t"}),
    ("rating ~ x + offset(z)", {"family": "ordinal"}),
    ("g ~ x", {"family": "categorical"}),
    ("y ~ (1 | h)", {"priors": {"sd(h)": "gamma(9, 3)"}}),
    ("y ~ (x || h)", {}),
    ("y ~ (x | h)", {}),
    ("y ~ (x + z | h)", {}),
    ("y ~ (x + z | h)", {"priors": {"cor(h)": "lkj(3)"}}),
    (
        None,
        {
            "likelihood": "y ~ normal(a[g], s)",
            "priors": {"a": "normal(m + 1, t)", "m": "normal(0, 1)", "t": "gamma(9, 9)"},
            "bounds": {"a": [0, 3]},
        },
    ),
]


@pytest.mark.parametrize(("text", "options"), MODELS)
def test_echoed_priors_give_the_same_model(text, options):
    model = build(text, **options)
    again = build(text, **options | {"priors": model.priors.texts})
    assert again.priors.texts == model.priors.texts
    points = near_start(model, 3, 0.3)
    assert (again.log_prior.value(points) == model.log_prior.value(points)).all()
    assert (again.log_likelihood.value(points) == model.log_likelihood.value(points)).all()


@pytest.mark.parametrize(("text", "options"), MODELS)
def test_coordinates_have_their_jacobian_and_derivatives(text, options):
    model = build(text, **options)
    space, (point,) = model.space, near_start(model, 1, 0.3)
    theta, log_jacobian = space.constrain(point[None]), space.log_jacobian(point[None])
    np.testing.assert_allclose(space.unconstrain(theta)[0], point, atol=1e-10)
    numeric = np.linalg.slogdet(slopes(space.constrain, point)[:, space.free])[1]
    assert log_jacobian[0] == pytest.approx(numeric, abs=1e-7)
    check_derivatives(model.log_prior, point)


@pytest.mark.parametrize(("text", "options"), MODELS)
def test_a_tempered_posterior_is_the_sum_of_its_parts(text, options):
    model = build(text, **options)
    likelihood, prior, points = model.log_likelihood, model.log_prior, near_start(model, 3, 0.3)
    surface = tempered(likelihood, prior, 0.3)
    expected = 0.3 * likelihood.value(points) + prior.value(points)
    np.testing.assert_allclose(surface.value(points), expected, rtol=1e-12)
    check_derivatives(surface, points[0])


@pytest.mark.parametrize(("text", "options"), MODELS)
def test_draws_follow_the_density(text, options):
    """Stein's identity: for a bounded f, f′(u) + f(u) × the score has mean 0."""
    model = build(text, **options)
    draws = model.priors.draw(np.random.default_rng(0), np.tile(model.start, (20_000, 1)))
    points = model.space.unconstrain(draws)
    scores = model.log_prior.gradient(points)[1][:, : model.fixed]
    points = points[:, : model.fixed]
    f = np.tanh((points - points.mean(axis=0)) / points.std(axis=0))
    for terms in (scores, (1 - f**2) / points.std(axis=0) + f * scores):
        assert (abs(terms.mean(axis=0)) < 4.5 * terms.std(axis=0) / len(terms) ** 0.5).all()


@pytest.mark.parametrize(("text", "options"), MODELS)
def test_the_prior_integrates_to_one(text, options):
    """By bridge sampling against a normal. A formula's effects have a test of their own."""
    model, rng = build(text, **options), np.random.default_rng(1)
    size = model.fixed if text else model.space.dimension
    beyond = model.space.free[size:]
    parts = [
        part
        for part in model.priors.parts
        if not np.isin(positions_of([part.expression], part.inputs), beyond).any()
    ]
    prior = Unconstrained(Total(parts), model.space, jacobian=True)
    own = model.space.unconstrain(model.priors.draw(rng, np.tile(model.start, (20_000, 1))))
    mean, root = own[:, :size].mean(axis=0), np.linalg.cholesky(np.cov(own[:, :size].T))
    normal = stats.multivariate_normal(mean, stats.Covariance.from_cholesky(root))
    other = own.copy()
    other[:, :size] = normal.rvs(len(own), rng)
    odds = [prior.value(points) - normal.logpdf(points[:, :size]) for points in (own, other)]
    assert special.expit(odds[1]).mean() / special.expit(-odds[0]).mean() == pytest.approx(1, 0.02)


def test_group_effects_are_multivariate_normal():
    priors = {"sd(g)": "exponential(1)", "cor(Intercept,x|g)": "lkj(1)", "sigma": "half_flat()"}
    model = build("y ~ 0 + (x | g)", priors=priors)
    assert model.names[:4] == ["sd(Intercept|g)", "sd(x|g)", "cor(Intercept,x|g)", "Intercept|g[a]"]
    effects = np.array([[0.1, -1, 2], [0.3, 0.5, -0.2]])
    theta = np.array([[2, 0.5, -0.6, *effects.ravel(), 1.5]])
    density = stats.multivariate_normal(cov=[[4, -0.6], [-0.6, 0.25]]).logpdf(effects.T).sum()
    assert model.priors.surface.value(theta) == pytest.approx(density - 2.5 - np.log(2))
    level = np.searchsorted(["a", "b", "c"], DATA["g"])
    expected = stats.norm(effects[0, level] + effects[1, level] * X, 1.5).logpdf(Y).sum()
    assert model.likelihood.value(theta) == pytest.approx(expected)


def test_nested_and_crossed_groups():
    model = build("y ~ (1 | h/site) + (1 | g)")
    assert {name: len(each) for name, each in model.effects.items()} == {
        "Intercept|h": 2,
        "Intercept|h:site": 4,
        "Intercept|g": 3,
    }
    assert "Intercept|h:site[u:10]" in model.names
    assert model.d == 5


@pytest.mark.parametrize(
    ("prior", "bounds", "truth"),
    [
        ("normal(1, 2)", [0, None], stats.truncnorm(-0.5, np.inf, 1, 2)),
        ("normal(1, 2)", [None, 0], stats.truncnorm(-np.inf, -0.5, 1, 2)),
        ("normal(0, 1)", [40, 41], stats.truncnorm(40, 41)),
        ("normal(0, 1)", [-50, -45], stats.truncnorm(-50, -45)),
        ("exponential(2)", [None, 1e-3], stats.truncexpon(2e-3, 0, 0.5)),
        ("uniform(0, 10)", [-5, 2], stats.uniform(0, 2)),
        ("flat()", [1, 3], stats.uniform(1, 2)),
        ("half_flat()", [None, 3], stats.uniform(0, 3)),
    ],
)
def test_bounds_renormalise_a_prior(prior, bounds, truth):
    model = build(likelihood="y ~ normal(m, 1)", priors={"m": prior}, bounds={"m": bounds})
    values = truth.ppf([0.1, 0.5, 0.9])
    assert model.priors.surface.value(values[:, None]) == pytest.approx(truth.logpdf(values))
    draws = model.priors.draw(np.random.default_rng(0), np.zeros((2000, 1)))[:, 0]
    assert stats.kstest(draws, truth.cdf).pvalue > 1e-3
    assert not model.priors.improper


@pytest.mark.parametrize("scale", ["s", "s / sqrt(x)", "sqrt(s)", "2 * s * x"])
def test_the_argument_filled_renormalises_a_prior(scale):
    model = build(likelihood=f"y ~ normal(0, {scale})", priors={"s": "cauchy(0, 2)"})
    assert (model.lower[0], model.smooth) == (0, True)
    assert model.priors.surface.value(np.ones((1, 1))) == pytest.approx(
        stats.halfcauchy(0, 2).logpdf(1)
    )


def test_a_positive_prior_needs_no_barrier():
    priors = {"a": "half_normal(1)", "b": "exponential(1)"}
    assert build(likelihood="y ~ normal(0, a + b * x)", priors=priors).smooth


def test_the_defaults_are_the_documented_ones():
    model = build("y ~ x + offset(z)")
    theta, named = somewhere(model)
    at_means = named["Intercept"] + named["x"] * X.mean() + Z.mean()
    expected = (
        stats.norm(Y.mean(), 2.5 * Y.std()).logpdf(at_means)
        + stats.norm(0, 2.5 * Y.std() / X.std()).logpdf(named["x"])
        + stats.expon(0, Y.std()).logpdf(named["sigma"])
    )
    assert list(model.priors.texts) == ["Intercept_centered", "x", "sigma"]
    assert model.priors.surface.value(theta) == pytest.approx(expected, rel=1e-5)


def test_a_prior_for_the_intercept_applies_where_the_predictors_are_zero():
    priors = {
        "(Intercept)": "normal(1, 2)",
        "x ^ 2": "flat()",
        "C(g)": "flat()",
        "sigma": "half_flat()",
    }
    model = build("y ~ x^2 + C(g)", priors=priors)
    theta, named = somewhere(model)
    assert model.priors.surface.value(theta) == pytest.approx(
        stats.norm(1, 2).logpdf(named["Intercept"])
    )
    assert model.priors.improper == ["x ^ 2", "C(g)", "sigma"]


@pytest.mark.parametrize(
    ("text", "family", "unit", "origin"),
    [
        ("y ~ x * z + (x | g)", "normal", 1e4, 50),
        ("y ~ poly(x, 2) + scale(z) + (x + z | g)", "student_t", 1e-6, -9),
        ("y ~ 0 + g + x", "normal", 1e3, 50),
        ("y ~ x * z * h + x^2 + I(x^3 / 10)", "normal", 1e3, 50),
        ("positive ~ x * z", "gamma", 1e5, 0),
        ("positive ~ x", "lognormal", 1e-5, 0),
        ("coin ~ x * g + x^2", "bernoulli", 1, 0),
        ("rating ~ x * z", "ordinal", 1, 0),
    ],
)
def test_units_and_origins_change_no_prior_prediction(text, family, unit, origin):
    """Draws from the default priors give the same likelihoods, but for the Jacobian."""
    column = text.split()[0]
    moved = {"x": 1000 * (X + 20), "z": (Z - 5) / 1000, column: unit * (DATA[column] + origin)}
    values = []
    for model in (build(text, family=family), build(text, moved, family=family)):
        theta = model.priors.draw(np.random.default_rng(0), np.tile(model.start, (4000, 1)))
        values.append(model.likelihood.value(theta))
    moved_back = values[1] + len(X) * np.log(unit)
    if "|" in text:  # the effects are drawn along other axes
        assert stats.ks_2samp(values[0], moved_back).pvalue > 1e-3
    else:
        np.testing.assert_allclose(values[0], moved_back, rtol=1e-3)


@pytest.mark.parametrize("term", ["x", "I(x^2)", "x:z", "I(x^2 * z / 10)", "h"])
def test_a_term_has_the_same_default_in_every_model(term):
    def default(text):
        texts, name = build(text).priors.texts, term.replace("h", "h[T.v]")
        return texts.get(name) or texts[f"{name}_centered"]

    others = ["1", "x + z + dose", "x * z * h + I(x^2) + I(x^3)", "0 + g"]
    assert len({default(f"y ~ {other} + {term}") for other in others}) == 1


def test_a_hierarchy_with_a_covariate_of_the_groups():
    priors = {
        "a": "normal(m[h] + b * site, 2)",
        "a[9]": "cauchy(0, 1)",
        "m": "flat()",
        "b": "flat()",
    }
    model = build(likelihood="y ~ normal(a[site], 1)", priors=priors, group_effects=[])
    theta, named = somewhere(model)
    means = [
        named[f"m[{h}]"] + named["b"] * site for h, site in zip("uvv", (10, 11, 12), strict=True)
    ]
    expected = stats.norm(means, 2).logpdf(theta[0, 1:4]).sum() + stats.cauchy.logpdf(theta[0, 0])
    assert model.priors.surface.value(theta) == pytest.approx(expected)


def test_a_simplex_is_dirichlet():
    model = build(likelihood="y ~ normal(p[g], 1)", priors={"p": "dirichlet(1, 2, 3)"})
    weights = special.softmax([[1.0, 2, 0]])
    expected = stats.dirichlet([1, 2, 3]).logpdf(weights[0])
    assert (model.d, model.priors.surface.value(weights)) == (2, pytest.approx(expected))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"priors": {"intercept": "normal(0, 1)"}}, "'Intercept'"),
        ({"priors": {"x": "Normal(0, 1)"}}, "'normal'"),
        ({"priors": {"x": "normal(0)"}}, "normal(mu, sigma)"),
        ({"priors": {"x": "normal(0, -1)"}}, "above 0"),
        ({"priors": {"x": "normal(0, tau)"}}, "a number"),
        ({"priors": {"x": "poisson(1)"}}, "continuous"),
        ({"priors": {"x": "uniform(2, 1)"}}, "below"),
        ({"priors": {"x": "3"}}, "normal(0, 1)"),
        ({"priors": {"Intercept_centered": "gamma(1, 1)"}}, "'Intercept' takes any"),
        ({"priors": {"sigma": "uniform(-2, -1)"}}, "No value is left"),
        ({"priors": {"cor(g)": "uniform(-1, 1)"}}, "lkj(1) is uniform"),
        ({"bounds": {"x": [2, 1]}}, "No value is left"),
        ({"start": {"sigma": -1}}, "outside its range"),
        ({"start": {"cor(Intercept,x|g)": 1.5}}, "outside its range"),
    ],
)
def test_refusals(options, words):
    assert words in refusal("y ~ x + (x | g)", **options).detail


@pytest.mark.parametrize(
    ("key", "prior", "harmless"),
    [
        ("x", "normal(0, 2.5)", True),
        ("x", "student_t(3,-1e-05,2)", True),
        ("sigma", "gamma(2, 0.1)", True),
        ("x", "exponential(1)", False),
        ("x", "uniform(-1, 1)", False),
        ("sigma", "normal(1, 2)", False),
    ],
)
def test_a_plain_prior_means_what_the_parser_makes_of_it(key, prior, harmless):
    assert spans(prior, POSITIVE if key == "sigma" else REAL) == harmless
    plain, parsed = (build("y ~ x", priors={key: text}) for text in (prior, f"({prior})"))
    assert (plain.lower.tolist(), plain.upper.tolist()) == (
        parsed.lower.tolist(),
        parsed.upper.tolist(),
    )
    points = near_start(parsed, 3, 0.3)
    assert (plain.log_prior.value(points) == parsed.log_prior.value(points)).all()


@pytest.mark.parametrize(
    "prior",
    [
        "normal(0, -1)",
        "normal(nan, 1)",
        "normal(0, inf)",
        "normal(0, 1_0)",
        "normal(0, 1]",
        "normal(0)",
    ],
)
def test_a_fault_in_a_plain_prior_is_refused_at_once(prior):
    with pytest.raises(InputError):
        build("y ~ x", priors={"x": prior})
