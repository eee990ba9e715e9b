"""What a conjugate posterior expects of the next data."""

import math
from bisect import bisect_left

import numpy as np
from scipy import special

from core.belief.curves import Beta, Gamma
from core.belief.summary import Summary
from core.language.constants import write_call


def next_successes(posterior: Beta, level: float, trials: int = 1) -> Summary:
    a, b = posterior.a, posterior.b
    k = np.arange(trials)
    # Ratios of neighbouring probabilities keep their digits at any a and b.
    log_ratios = np.log((trials - k) * (a + k) / ((k + 1) * (b + (trials - k - 1))))
    probabilities = special.softmax(np.r_[0, log_ratios.cumsum()])
    tail = (1 - level) / 2
    lower = int(probabilities.cumsum().searchsorted(tail))
    upper = trials - int(probabilities[::-1].cumsum().searchsorted(tail, "right"))
    text = (
        write_call("bernoulli", (posterior.mean,))
        if trials == 1
        else write_call("beta_binomial", (trials, a, b))
    )
    sd = posterior.sd * math.sqrt(trials * (a + b + trials))
    return Summary(text, trials * posterior.mean, sd, (lower, upper))


def next_events(posterior: Gamma, level: float, exposure: float = 1) -> Summary:
    shape, odds = posterior.shape, exposure / posterior.rate
    mean = shape * odds

    def probability_up_to(count: float) -> float:
        if odds < 1:  # pass the smaller of p and 1 − p, which has all its digits
            return float(special.betaincc(count + 1, shape, odds / (1 + odds)))
        return float(special.betainc(shape, count + 1, 1 / (1 + odds)))

    def quantile(probability: float) -> float:
        if probability_up_to(2**53) < probability:  # the count is as good as continuous
            return exposure * posterior.quantile(probability)
        return bisect_left(range(2**53), probability, key=probability_up_to)

    interval = quantile((1 - level) / 2), quantile((1 + level) / 2)
    text = write_call("negative_binomial", (mean, shape))
    return Summary(text, mean, math.sqrt(mean) * math.sqrt(1 + odds), interval)


def next_wait(posterior: Gamma, level: float) -> Summary:
    shape, scale = posterior.shape, posterior.rate
    mean = scale / (shape - 1) if shape > 1 else math.inf
    sd = mean * math.sqrt(shape / (shape - 2)) if shape > 2 else math.inf
    lower, upper = (
        scale * float(special.expm1(-math.log(survival) / shape))
        for survival in ((1 + level) / 2, (1 - level) / 2)
    )
    return Summary(write_call("lomax", (shape, scale)), mean, sd, (lower, upper))
