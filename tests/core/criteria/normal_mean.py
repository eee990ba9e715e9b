"""y ~ normal(mu, 1) with mu ~ normal(0, prior_sd), where every criterion has a closed form."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter


def log_normal(y, mean, variance=1.0):
    return -0.5 * (np.log(2 * np.pi * variance) + (y - mean) ** 2 / variance)


@dataclass
class NormalMean:
    y: np.ndarray
    prior_sd: float = 5.0

    @property
    def beta(self):
        return 1 / np.log(len(self.y))

    def posterior(self, power=1.0):
        variance = 1 / (power * len(self.y) + self.prior_sd**-2)
        return power * self.y.sum() * variance, variance

    def sample(self, rng, shape=(4, 500), power=1.0, rho=0.0):
        """Chains of mu with autocorrelation `rho`."""
        mean, variance = self.posterior(power)
        noise = rng.standard_normal(shape)
        noise[:, 1:] *= np.sqrt(1 - rho**2)
        return mean + np.sqrt(variance) * lfilter([1], [1, -rho], noise)

    def log_likelihood(self, mu):
        return log_normal(self.y, np.asarray(mu)[..., None])

    def left_out(self):
        variance = 1 / (len(self.y) - 1 + self.prior_sd**-2)
        return log_normal(self.y, (self.y.sum() - self.y) * variance, 1 + variance)

    def exact(self):
        """The deviances, and the learning coefficient."""
        y, n = self.y, len(self.y)
        mean, variance = self.posterior()
        hot_mean, hot = self.posterior(self.beta)
        penalties = variance**2 / 2 + variance * (y - mean) ** 2
        return {
            "waic": 2 * (penalties - log_normal(y, mean, 1 + variance)).sum(),
            "loo": -2 * self.left_out().sum(),
            "dic": -2 * log_normal(y, mean).sum() + 2 * n * variance,
            "wbic": -2 * log_normal(y, hot_mean).sum() + n * hot,
            "rlct": (self.beta * n) ** 2 * (hot**2 / 2 + hot * (y.mean() - hot_mean) ** 2),
        }


def assert_calibrated(estimates, errors, truth):
    """Over a few hundred runs, the reported error is the real one."""
    misses, errors = np.array(estimates) - truth, np.array(errors)
    assert 0.8 < np.sqrt(np.mean(misses**2) / np.mean(errors**2)) < 1.25
    assert np.mean(np.abs(misses) < 2 * errors) > 0.88
