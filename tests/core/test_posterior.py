import numpy as np
import pytest
from scipy import special, stats

from core.deadline import Deadline
from core.errors import InputError
from core.kernel import tiles
from core.model import ModelSpec, build_model
from core.posterior import sample_posterior, summarise_posterior
from core.sample import SamplerOptions
from core.sample.chains import Chains
from core.sample.diagnostics import mean_error
from core.sample.sampler import Sampler
from core.table import Table

RNG = np.random.default_rng(7)
X = RNG.standard_normal(120)
NOISE = RNG.standard_normal(120)
TWO_GROUPS = np.concatenate([NOISE[:70] - 2.5, NOISE[70:] + 2.5])


def sample(data, options=None, beta=1.0, seed=0, **model):
    built = build_model(ModelSpec(**model), Table(data))
    options = SamplerOptions(**{"min_ess": 3000} | (options or {}))
    return sample_posterior(built, options, inverse_temperature=beta, seed=seed)


def assert_moments(result, **truth):
    """The mean and the variance, each within four of its Monte Carlo errors."""
    assert result.converged, result.warnings
    for name, (mean, sd) in truth.items():
        found = result.parameters.get(name) or result.derived[name]
        assert abs(found.mean - mean) < 4 * found.mcse, name
        squares = (result.draws[name] - mean) ** 2
        assert abs(squares.mean() - sd**2) < 4 * mean_error(squares[None])[0], name
        assert found.sd == pytest.approx(result.draws[name].std(ddof=1)), name


def on_grid(log_density, *axes):
    """Gives the mean and sd of any function of the axes, by quadrature."""
    grid = np.meshgrid(*axes, indexing="ij")
    weights = special.softmax(log_density(*grid))

    def moments(function):
        values = function(*grid)
        mean = (weights * values).sum()
        return mean, np.sqrt((weights * (values - mean) ** 2).sum())

    return moments


def codes(result):
    return [warning.code for warning in result.warnings]


@pytest.mark.parametrize("moves", ["auto", "stretch", "de"])
@pytest.mark.parametrize("beta", [1.0, 0.3])
def test_a_conjugate_posterior_with_only_the_likelihood_tempered(moves, beta):
    model = {"likelihood": "y ~ poisson(rate)", "priors": {"rate": "gamma(2, 1)"}}
    options = {"moves": moves, "min_ess": 2000}
    result = sample({"y": [0, 3, 1, 2]}, options, beta, **model, derived={"wait": "log(rate)"})
    shape, rate = 2 + 6 * beta, 1 + 4 * beta
    truth = stats.gamma(shape, scale=1 / rate)
    log_moments = special.psi(shape) - np.log(rate), np.sqrt(special.polygamma(1, shape))
    assert_moments(result, rate=(truth.mean(), truth.std()), wait=log_moments)
    assert truth.cdf(result.parameters["rate"].interval) == pytest.approx([0.025, 0.975], abs=0.012)
    assert result.diagnostics.moves[0] == ("antithetic" if moves == "auto" else moves)


def test_the_errors_of_antithetic_draws_are_as_stated_and_the_tails_are_served():
    """Across seeds, the mean's error in units of its mcse must have a spread of 1."""
    model = {"likelihood": "y ~ poisson(rate)", "priors": {"rate": "gamma(2, 1)"}}
    results = [sample({"y": [0, 3, 1, 2]}, {"min_ess": 1000}, seed=s, **model) for s in range(100)]
    found = [result.parameters["rate"] for result in results]
    assert np.std([(each.mean - 8 / 5) / each.mcse for each in found]) == pytest.approx(1, abs=0.25)
    assert min(each.ess_tail for each in found) >= 750
    assert np.median([r.parameters["rate"].ess_bulk / r.diagnostics.draws for r in results]) > 1.5


def test_the_shelf_at_a_small_group_scale_is_reached():
    g, se = np.arange(12), 0.55
    y = NOISE[:12] / NOISE[:12].std()
    priors = {"u": "normal(mu, tau)", "mu": "normal(0, 5)", "tau": "half_normal(2)"}
    model = {"likelihood": f"y ~ normal(u[g], {se})", "priors": priors}
    result = sample({"y": y, "g": g}, {"min_ess": 8000}, **model, derived={"low": "log(tau)"})

    def log_density(mu, log_tau):
        variance = np.exp(2 * log_tau) + se**2
        rows = -6 * np.log(variance) - 6 * ((mu - y.mean()) ** 2 + 1) / variance
        return rows - mu**2 / 50 - np.exp(2 * log_tau) / 8 + log_tau

    moments = on_grid(log_density, np.linspace(-4, 4, 300), np.linspace(-12, 2.5, 600))
    assert_moments(result, mu=moments(lambda mu, _: mu), low=moments(lambda _, log_tau: log_tau))


def test_the_shelf_at_a_large_inverse_dispersion_is_covered():
    """As phi grows the likelihood becomes Poisson's, and a walker out there would be stuck."""
    y = np.random.default_rng(1).negative_binomial(3, 0.5, 60)
    spec = ModelSpec(formula="y ~ 1", family="negative_binomial")
    model, rng = build_model(spec, Table({"y": y})), np.random.default_rng(0)
    run = Sampler(model, SamplerOptions(), rng, Deadline(60)).warm_up().run
    points = np.median(run.points, axis=(0, 1)) + np.outer(np.arange(7), [0, 1])  # in log phi
    ratios = run.target.log_density(points) - run.proposal.log_density(points)
    assert ratios.max() < ratios[0] + np.log(5)


@pytest.mark.parametrize(
    "options", [{"moves": "x"}, {"min_ess": 0}, {"precision": -1}, {"walkers": 1.5}]
)
def test_a_bad_option_is_refused_by_name(options):
    with pytest.raises(InputError) as caught:
        SamplerOptions(**options)
    assert caught.value.field == ("sampler", *options)


def test_flat_priors_give_students_t_for_a_regression_on_calendar_years():
    year, y = np.arange(2000.0, 2012), NOISE[:12] + 0.3 * np.arange(12)
    priors = {"Intercept": "flat()", "year": "flat()", "sigma": "half_flat()"}
    result = sample({"year": year, "y": y}, formula="y ~ year", priors=priors)
    fit = stats.linregress(year, y)
    assert_moments(result, year=(fit.slope, fit.stderr * np.sqrt(10 / 7)))


@pytest.mark.parametrize(("count", "move"), [(20, "antithetic"), (110, "hamiltonian")])
def test_many_skewed_coefficients_are_bent_to_or_else_sampled_by_hamiltonian_steps(count, move):
    """One row for each rate, whose posteriors are known gammas."""
    y = 1 + np.arange(count) % 4
    model = {"likelihood": "y ~ poisson(rate[g])", "priors": {"rate": "gamma(1, 1)"}}
    result = sample({"y": y, "g": np.arange(count)}, {"min_ess": 1500}, **model)
    assert move in result.diagnostics.moves
    assert_moments(
        result, **{f"rate[{g}]": ((1 + y[g]) / 2, (1 + y[g]) ** 0.5 / 2) for g in range(8)}
    )


def test_a_prior_in_conflict_with_the_data_gives_two_modes():
    y = 8.5 + 0.3 * NOISE[:12]
    priors = {"mu": "normal(0, 1)", "sigma": "half_cauchy(1)"}
    result = sample({"y": y}, likelihood="y ~ normal(mu, sigma)", priors=priors)

    def log_density(mu, log_sigma):
        squares = len(y) * ((mu - y.mean()) ** 2 + y.var()) * np.exp(-2 * log_sigma)
        return -(mu**2) / 2 - np.log1p(np.exp(2 * log_sigma)) - 11 * log_sigma - squares / 2

    moments = on_grid(log_density, np.linspace(-5, 11, 1500), np.linspace(-3, 5, 500))
    assert 0.05 < moments(lambda mu, _: mu > 6)[0] < 0.95
    assert_moments(result, mu=moments(lambda mu, _: mu))


def test_a_spike_prior_does_not_hide_the_mass_where_the_data_points():
    y = 4 + 0.5 * NOISE[:10]
    spec = ModelSpec(likelihood="y ~ normal(m, 3)", priors={"m": "cauchy(0, 0.001)"})
    model, deadline = build_model(spec, Table({"y": y})), Deadline(60)
    sampler = Sampler(model, SamplerOptions(), np.random.default_rng(0), deadline)
    sampler.warm_up(1 / np.log(10))  # as WBIC does; at this temperature the data has no peak
    chains = Chains(sampler)
    chains.sample(deadline)
    found = summarise_posterior(chains)
    grid = np.linspace(-15, 15, 8000)  # m = sinh(grid) / 1000, so the prior is sech(grid)
    moments = on_grid(
        lambda u: -np.log(np.cosh(u)) - 10 * (np.sinh(u) / 1000 - y.mean()) ** 2 / 18, grid
    )
    mean, sd = moments(lambda u: np.sinh(u) / 1000)
    assert found.converged
    assert found.parameters["m"].mean == pytest.approx(mean, abs=4 * sd / np.sqrt(1000))


def test_a_search_for_modes_that_was_cut_short_is_not_called_converged(monkeypatch):
    monkeypatch.setattr(Deadline, "share", lambda self, fraction: Deadline(0))
    result = sample({"y": NOISE}, likelihood="y ~ cauchy(m, 1)", priors={"m": "normal(0, 1)"})
    assert not result.converged
    assert "search for the posterior's modes" in result.warnings[0].message


def test_a_start_that_only_the_data_rule_out_is_no_error():
    model = {"likelihood": "y ~ uniform(0, top)", "priors": {"top": "half_flat()"}}
    result = sample({"y": np.arange(1.0, 21)}, **model, start={"top": 1})
    assert result.parameters["top"].median == pytest.approx(stats.pareto(19, 0, 20).median(), 0.01)


def test_a_narrow_mode_among_many_is_found_from_a_wrong_start():
    t = np.linspace(0, 1, 50) ** 1.3 * 60
    y = np.sin(7.3 * t) + 0.5 * NOISE[:50]
    model = {"likelihood": "y ~ normal(sin(f * t), 0.5)", "priors": {"f": "uniform(0, 10)"}}
    result = sample({"t": t, "y": y}, **model, start={"f": 2})
    grid = np.linspace(0, 10, 100_001)
    moments = on_grid(lambda f: -2 * ((y - np.sin(np.outer(f, t))) ** 2).sum(axis=1), grid)
    assert result.diagnostics.annealed
    assert_moments(result, f=moments(lambda f: f))


def test_a_change_point_has_a_stepped_posterior():
    t = np.arange(30.0)
    y = NOISE[:30] + 1.2 * (t > 17)
    model = {"likelihood": "y ~ normal(1.2 * (t > c), 1)", "priors": {"c": "uniform(0, 30)"}}
    grid = np.arange(0.005, 30, 0.01)
    moments = on_grid(lambda c: -0.5 * ((y - 1.2 * (t > c[:, None])) ** 2).sum(axis=1), grid)
    assert_moments(sample({"t": t, "y": y}, **model), c=moments(lambda c: c))


@pytest.mark.parametrize("y", [TWO_GROUPS[40:100], NOISE[:60]], ids=["apart", "spare"])
def test_mixture_components_are_reported_in_order(y):
    priors = {"w": "beta(2, 2)", "a": "normal(0, 2)", "b": "normal(0, 2)"}
    result = sample(
        {"y": y}, likelihood="y ~ mixture(w, normal(a, 1), normal(b, 1))", priors=priors
    )

    def log_density(w, a, b):
        rows = (
            w * np.exp(-((each - a) ** 2) / 2) + (1 - w) * np.exp(-((each - b) ** 2) / 2)
            for each in y
        )
        return sum(map(np.log, rows)) + np.log(w * (1 - w)) - (a**2 + b**2) / 8

    means = np.linspace(-6, 6, 141)
    moments = on_grid(log_density, np.arange(0.01, 1, 0.02), means, means + 0.04)
    assert result.diagnostics.relabelled
    assert_moments(
        result,
        a=moments(lambda w, a, b: np.minimum(a, b)),
        b=moments(lambda w, a, b: np.maximum(a, b)),
        w=moments(lambda w, a, b: np.where(a < b, w, 1 - w)),
    )


def test_components_with_different_priors_keep_their_labels():
    priors = {"a": "normal(2, 1)", "b": "normal(-2, 1)"}
    model = {"likelihood": "y ~ mixture(w, normal(a, 1), normal(b, 1))", "priors": priors}
    result = sample({"y": TWO_GROUPS}, **model)
    assert not result.diagnostics.relabelled
    assert result.parameters["a"].mean == pytest.approx(TWO_GROUPS[70:].mean(), abs=0.15)


@pytest.mark.parametrize("seed", range(3))
def test_terms_of_one_height_are_ordered_by_their_rates(seed):
    x = np.linspace(0, 10, 120) ** 2 / 5
    data = {"x": x, "y": 2 * np.exp(-0.15 * x) + 2 * np.exp(-1.5 * x) + 0.1 * NOISE}
    priors = dict.fromkeys(["a", "b", "r", "s"], "lognormal(0, 1.5)")
    likelihood = "y ~ normal(a * exp(-r * x) + b * exp(-s * x), sigma)"
    found = sample(data, seed=seed, likelihood=likelihood, priors=priors).parameters
    assert found["r"].interval == pytest.approx((0.15, 0.15), abs=0.03)
    assert found["s"].interval == pytest.approx((1.5, 1.5), abs=0.5)


def test_components_that_differ_in_scale_are_ordered_by_it():
    y = np.concatenate([NOISE - NOISE.mean(), 8 * (X - X.mean())])
    found = sample({"y": y}, {"min_ess": 500}, formula="y ~ 1", components=2).parameters
    assert found["sigma[1]"].interval[1] < 2 < 5 < found["sigma[2]"].interval[0]


def test_mirror_images_in_sign_both_appear():
    y = 1.5 * np.tanh(X) + NOISE
    priors = {"a": "normal(0, 1)", "b": "normal(0, 1)"}
    result = sample(
        {"x": X, "y": y},
        likelihood="y ~ normal(a * tanh(b * x), 1)",
        priors=priors,
        derived={"ab": "a * b"},
    )

    def log_density(a, b):
        return (
            -(a**2 + b**2 + sum((v - a * np.tanh(b * u)) ** 2 for u, v in zip(X, y, strict=True)))
            / 2
        )

    moments = on_grid(log_density, *[np.linspace(-5, 5, 301)] * 2)
    assert_moments(result, a=moments(lambda a, b: a), ab=moments(lambda a, b: a * b))


def test_annealing_on_samples_of_the_rows_ends_at_the_whole_posterior():
    y = np.random.default_rng(0).standard_cauchy(3000) + 4
    result = sample({"y": y}, likelihood="y ~ cauchy(m, 1)", priors={"m": "normal(0, 100)"})
    moments = on_grid(
        lambda m: -np.log1p((y - m[:, None]) ** 2).sum(axis=1), np.linspace(3.7, 4.3, 400)
    )
    assert_moments(result, m=moments(lambda m: m))


@pytest.mark.parametrize("rows", [3, 4, 12])
def test_few_rows_give_the_whole_of_students_tails(rows):
    y, outside = NOISE[:rows], []
    model = {"likelihood": "y ~ normal(m, s)", "priors": {"m": "flat()", "s": "half_flat()"}}
    truth = stats.t(rows - 2, y.mean(), np.sqrt(y.var() / (rows - 2)))
    for seed in range(8):
        draws = sample({"y": y}, {"min_ess": 1000}, seed=seed, **model).draws["m"]
        outside.append(np.mean(abs(truth.cdf(draws) - 0.5) > 0.475))
    assert np.mean(outside) == pytest.approx(0.05, abs=0.008)  # four standard errors


@pytest.mark.parametrize(("rows", "moments"), [(3, 0), (4, 1), (5, 2)])
def test_a_moment_that_does_not_exist_is_null(rows, moments):
    """Student's t with two fewer degrees of freedom than rows."""
    priors = {"m": "flat()", "s": "half_flat()"}
    result = sample({"y": NOISE[:rows]}, likelihood="y ~ normal(m, s)", priors=priors)
    found = result.parameters["m"]
    assert (found.mean is not None, found.sd is not None) == (moments > 0, moments > 1)
    assert codes(result) == [["no_mean"], ["no_sd"], []][moments]
    assert result.converged
    assert found.interval[0] < NOISE[:rows].mean() < found.interval[1]


def test_a_derived_ratio_with_no_mean_is_flagged():
    derived = {"ratio": "1 / m", "square": "m^2", "rare": "m > 0.3"}
    result = sample({"y": NOISE - NOISE.mean()}, likelihood="y ~ normal(m, 1)", derived=derived)
    assert codes(result) == ["heavy_tail"]
    assert "'ratio'" in result.warnings[0].message


def test_vague_priors_on_a_mean_and_a_precision_give_students_t():
    y = 50 + 3 * NOISE[:10]
    priors = {"m": "normal(0, 1e6)", "t": "gamma(0.001, 0.001)"}
    result = sample({"y": y}, likelihood="y ~ normal(m, 1 / sqrt(t))", priors=priors)
    assert_moments(result, m=(y.mean(), stats.sem(y) * np.sqrt(9 / 7)))


def test_vague_priors_on_a_curve_do_not_hide_its_peak():
    t = np.arange(12.0)
    y = 5 * np.exp(-0.4 * t) + 0.2 * NOISE[:12]
    priors = {"a": "normal(0, 1e6)", "b": "gamma(0.001, 0.001)"}
    result = sample({"t": t, "y": y}, likelihood="y ~ normal(a * exp(-b * t), 0.2)", priors=priors)

    def log_density(a, b):
        squares = sum((v - a * np.exp(-b * u)) ** 2 for u, v in zip(t, y, strict=True))
        return -squares / 0.08 + stats.gamma.logpdf(b, 0.001, scale=1000)

    moments = on_grid(log_density, np.linspace(3, 7, 200), np.linspace(0.2, 0.7, 200))
    assert_moments(result, a=moments(lambda a, b: a), b=moments(lambda a, b: b))


def test_a_narrow_support_far_from_the_prior_is_found():
    y = 100 + np.linspace(-0.99, 0.97, 50)
    result = sample(
        {"y": y}, likelihood="y ~ uniform(m - 1, m + 1)", priors={"m": "normal(0, 1e3)"}
    )
    assert_moments(result, m=(99.99, 0.04 / np.sqrt(12)))


SCHOOLS = {"g": ["a", "b", "c", "d"], "y": [28, 8, -3, 7], "se": [15, 10, 16, 11]}
DECAY = {"t": np.arange(10.0), "y": 5 * np.exp(-np.arange(10.0)) + 0.1 * NOISE[:10]}
FLAT = {"a": "flat()", "b": "flat()"}
IMPROPER = {
    "separation": (
        {"x": [-2, -1, 1, 2], "y": [0, 0, 1, 1]},
        {"likelihood": "y ~ bernoulli(logistic(a + b * x))", "priors": FLAT},
    ),
    "two rows": (
        {"y": [1, 2]},
        {"likelihood": "y ~ normal(a, b)", "priors": {"a": "flat()", "b": "half_flat()"}},
    ),
    "collinear": (
        {"x": X, "y": NOISE},
        {"likelihood": "y ~ normal(a * x + 2 * b * x, 1)", "priors": FLAT},
    ),
    "product": (
        {"x": X, "y": X + NOISE},
        {"likelihood": "y ~ normal(a * b * x, 1)", "priors": FLAT},
    ),
    "far plateau": (
        DECAY,
        {
            "likelihood": "y ~ normal(a * exp(-b * t), 0.1)",
            "priors": {"a": "normal(0, 9)", "b": "half_flat()"},
        },
    ),
    "empty component": (
        {"y": TWO_GROUPS},
        {"likelihood": "y ~ mixture(w, normal(a, 1), normal(b, 1))", "priors": FLAT},
    ),
    "flat on the log of a group sd": (
        SCHOOLS,
        {"likelihood": "y ~ normal(u[g], se)", "priors": {"u": "normal(a, exp(b))", **FLAT}},
    ),
    "two groups": (
        {name: column[:2] for name, column in SCHOOLS.items()},
        {
            "likelihood": "y ~ normal(u[g], se)",
            "priors": {"u": "normal(a, b)", "a": "flat()", "b": "half_flat()"},
        },
    ),
    "perfect fit": ({"x": [1, 2, 3, 4, 5], "y": [2, 4, 6, 8, 10]}, {"formula": "y ~ x"}),
}


@pytest.mark.parametrize("name", IMPROPER)
def test_an_improper_posterior_is_named_and_has_no_numbers(name):
    data, model = IMPROPER[name]
    result = sample(data, {"max_seconds": 5}, **model)
    assert not result.converged
    assert codes(result) == ["improper_posterior"]
    assert {each.mean for each in result.parameters.values()} == {None}


def test_mass_beyond_floating_point_is_not_called_converged():
    result = sample(
        {"y": [1, 1, 1]}, likelihood="y ~ bernoulli(p)", priors={"p": "beta(0.01, 0.01)"}
    )
    assert not result.converged
    assert "beyond_precision" in codes(result)


def test_running_out_of_time_is_said():
    result = sample({"x": X, "y": NOISE}, {"min_ess": 1e7, "max_seconds": 0.05}, formula="y ~ x")
    assert not result.converged
    assert codes(result) == ["time_limit"]


def test_a_parameter_without_a_prior_is_refused_with_a_suggestion():
    with pytest.raises(InputError, match=r'"k": "normal\(0, 30\)"') as caught:
        sample(DECAY, likelihood="y ~ normal(exp(-k * t), s)", start={"k": 3})
    assert caught.value.field == ("model", "priors")


def test_the_seed_alone_decides_the_numbers(monkeypatch):
    x = np.random.default_rng(0).standard_normal(3000)
    data, model = (
        {"x": x, "y": 1.0 * (np.roll(x, 1) < x)},
        {"formula": "y ~ x", "family": "bernoulli"},
    )
    found = []
    for cores, seed in ((1, 0), (3, 0), (3, 1)):
        monkeypatch.setattr(tiles, "cores", lambda cores=cores: cores)
        found.append(sample(data, seed=seed, **model).parameters)
    assert found[0] == found[1] != found[2]


@pytest.mark.parametrize("group_effects", [[], ["ability"]], ids=["plain", "integrated"])
def test_an_item_response_model_is_sampled_and_recovers_its_difficulties(group_effects):
    rng = np.random.default_rng(0)
    difficulty, ability = np.array([-1.5, -0.5, 0, 0.5, 1.5]), rng.standard_normal(110)
    person, item = (each.ravel() for each in np.meshgrid(range(110), range(5)))
    right = 1.0 * (rng.random(550) < special.expit(ability[person] - difficulty[item]))
    result = sample(
        {"right": right, "person": person, "item": item},
        {"min_ess": 300, "max_seconds": 200},
        likelihood="right ~ bernoulli(logistic(a[item] * (ability[person] - b[item])))",
        priors={"ability": "normal(0, 1)", "a": "lognormal(0, 0.3)", "b": "normal(0, 2)"},
        group_effects=group_effects,
    )
    assert result.converged
    for k, truth in enumerate(difficulty):
        found = result.parameters[f"b[{k}]"]
        assert found.sd < 0.6
        assert abs(found.mean - truth) < 3.5 * found.sd
