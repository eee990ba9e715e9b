"""Checks the mixture example of docs/examples.md by other means than Credence's.

    python examples/mixture_check.py

Sequential Monte Carlo carries particles from the prior to the posterior. The product of the mean
weights is the evidence, and WBIC is read off on the way, at β = 1 / log n.
"""

from pathlib import Path

import numpy as np
from scipy.special import log_ndtr, logsumexp, softmax

BILLS = np.loadtxt(
    Path(__file__).parents[1] / "app/examples/penguins.csv", delimiter=",", skiprows=1, usecols=1
)
LENGTHS, COUNTS = np.unique(BILLS, return_counts=True)
# Credence's default priors for this data, as its answer gives them. The weights' is uniform.
CENTRE, SPREAD, LOG_SIGMA = 45.8548, 13.3772, 0.98412


def log_likelihood(z: np.ndarray) -> np.ndarray:
    """`z` is particles × (mean, scale, weight) × components, standard normal under the prior."""
    mean, scale, weight = z.transpose(1, 0, 2)[..., None]
    sigma, shares = np.exp(LOG_SIGMA + scale), -log_ndtr(weight)  # the second is exponential
    bells = np.exp(-0.5 * ((LENGTHS - CENTRE - SPREAD * mean) / sigma) ** 2) / sigma
    density = (shares * bells).sum(1) / shares.sum(1) / np.sqrt(2 * np.pi)
    return np.log(density + 1e-300) @ COUNTS


def deviances(components: int, particles: int = 20_000) -> tuple[float, float]:
    """Twice the free energy, and twice WBIC."""
    rng = np.random.default_rng(0)
    z = rng.standard_normal((particles, 3, components))
    z[:, 0].sort()  # the labels are exchangeable, so one order stands for all
    fit, log_evidence, found = log_likelihood(z), 0.0, []
    beta, warm = 0.0, 1 / np.log(len(BILLS))
    for ladder in (np.geomspace(1e-4, warm, 25), np.geomspace(warm, 1, 16)[1:]):
        for colder in ladder:
            log_weights, beta = (colder - beta) * fit, colder
            log_evidence += logsumexp(log_weights) - np.log(particles)
            kept = rng.choice(particles, particles, p=softmax(log_weights))
            z, fit = z[kept], fit[kept]
            for _ in range(12):
                step = rng.permutation(z) - rng.permutation(z)
                moved = z + step * rng.choice([0.1, 0.3, 0.6], (particles, 1, 1))
                moved_fit = log_likelihood(moved)
                gain = beta * (moved_fit - fit) - 0.5 * (moved**2 - z**2).sum((1, 2))
                in_order = (np.diff(moved[:, 0]) > 0).all(1)
                taken = in_order & (np.log(rng.random(particles)) < gain)
                z[taken], fit[taken] = moved[taken], moved_fit[taken]
        found.append(-2 * fit.mean())
    return -2 * log_evidence, found[0]


if __name__ == "__main__":
    for components in (1, 2, 3):
        free_energy, wbic = deviances(components)
        print(f"{components} components: WBIC {wbic:.1f}, free energy {free_energy:.1f}")
