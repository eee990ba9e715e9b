"""Simulation-based calibration: draw parameters from the prior, simulate data, and fit it.

Under a right posterior, the true value's rank among the draws is uniform (Talts et al. 2018). Run
`python -m benchmarks.calibration [--replications N] [CASE ...]`.
"""

import argparse
import time
from dataclasses import dataclass

import numpy as np
from scipy import stats

from core.model import ModelSpec, build_model
from core.posterior import sample_posterior
from core.prediction.simulate import simulate
from core.sample import SamplerOptions
from core.table import Table

DRAWS = 99  # ranked against; far fewer than the effective draws, so nearly independent
ALPHA = 0.001


@dataclass(frozen=True)
class Case:
    """Every prior is given, since a default one would depend on the simulated data."""

    spec: ModelSpec
    data: dict  # its response `y` is a placeholder


def _rows(count):
    return {"x": np.linspace(-1, 1, count), "y": np.arange(count) % 2}


CASES = {
    "glm": Case(
        ModelSpec(
            formula="y ~ x",
            family="poisson",
            priors={"Intercept": "normal(0.5, 0.7)", "x": "normal(0, 1)"},
        ),
        _rows(15),
    ),
    "mixture": Case(
        ModelSpec(
            formula="y ~ 1",
            components=2,
            priors={"Intercept": "normal(0, 3)", "sigma": "lognormal(0, 0.3)"},
        ),
        _rows(30),
    ),
    "hierarchy": Case(
        ModelSpec(
            formula="y ~ 1 + (1 | g)",
            priors={
                "Intercept": "normal(0, 2)",
                "sd(g)": "half_normal(1)",
                "sigma": "lognormal(0, 0.5)",
            },
        ),
        _rows(16) | {"g": np.arange(16) // 4},
    ),
    "logistic_hierarchy": Case(
        ModelSpec(
            formula="y ~ 1 + (1 | g)",
            family="bernoulli",
            priors={"Intercept": "normal(0, 1)", "sd(g)": "half_normal(1.5)"},
        ),
        _rows(24) | {"g": np.arange(24) // 6},
    ),
}


@dataclass(frozen=True)
class Calibration:
    ranks: dict[str, np.ndarray]  # by quantity, spread over (0, 1)
    unconverged: int  # these count among the ranks too

    @property
    def p_values(self):
        """Kolmogorov–Smirnov, of the ranks and of their distance from the middle, which shows a
        wrong width. Bonferroni's correction covers both tests of every quantity."""
        found = {}
        for name, ranks in self.ranks.items():
            least = min(stats.kstest(u, "uniform").pvalue for u in (ranks, abs(2 * ranks - 1)))
            found[name] = min(1.0, 2 * len(self.ranks) * least)
        return found

    @property
    def uniform(self):
        return min(self.p_values.values()) >= ALPHA


def calibrate(case, replications, *, min_ess=1000, inverse_temperature=1.0, seed=0):
    """An `inverse_temperature` other than 1 gives a wrong posterior, which should be caught."""
    rng, options = np.random.default_rng(seed), SamplerOptions(min_ess=min_ess)
    truth = build_model(case.spec, Table(case.data))
    thetas = truth.priors.draw(rng, np.tile(truth.start, (replications, 1)))
    ranks, unconverged = [], 0
    for index, (theta, y) in enumerate(zip(thetas, simulate(truth, thetas, rng), strict=True)):
        model = build_model(case.spec, Table(case.data | {"y": y}))
        posterior = sample_posterior(
            model, options, inverse_temperature=inverse_temperature, seed=index
        )
        unconverged += not posterior.converged
        draws = np.column_stack([posterior.draws[name].ravel() for name in model.names])
        values = _quantities(model, np.vstack([theta, rng.choice(draws, DRAWS, replace=False)]))
        ranks.append((values[1:] < values[0]).sum(axis=0))
    spread = (np.array(ranks) + rng.random(np.shape(ranks))) / (DRAWS + 1)
    names = [*truth.names, "log_likelihood"]
    return Calibration(dict(zip(names, spread.T, strict=True)), unconverged)


def _quantities(model, theta):
    """The parameters, with components in order of their means, and then the log-likelihood, whose
    rank also catches a posterior that ignores the data."""
    ordered = theta.copy()
    for units in model.exchangeable:
        order = theta[:, units[:, 0]].argsort(axis=1)
        ordered[:, units] = np.take_along_axis(theta[:, units], order[:, :, None], axis=1)
    return np.column_stack([ordered, model.likelihood.value(theta)])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of: {', '.join(CASES)}")
    parser.add_argument("--replications", type=int, default=200)
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    print("| case | fits | not converged | least p | 90% intervals cover | uniform | seconds |")
    print("| --- " * 7 + "|")
    passed = True
    for name in arguments.cases or CASES:
        began, count = time.perf_counter(), arguments.replications
        found = calibrate(CASES[name], count)
        covered = [(abs(ranks - 0.5) < 0.45).mean() for ranks in found.ranks.values()]
        print(
            f"| {name} | {count} | {found.unconverged} | {min(found.p_values.values()):.3f}"
            f" | {min(covered):.1%} to {max(covered):.1%} | {'yes' if found.uniform else 'NO'}"
            f" | {time.perf_counter() - began:.0f} |",
            flush=True,
        )
        passed &= found.uniform
    raise SystemExit(not passed)


if __name__ == "__main__":
    main()
