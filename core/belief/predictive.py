"""What a conjugate posterior expects of the next data."""

import math

import numpy as np
from scipy.special import cython_special as scalar

from core.belief.curves import Beta, Gamma
from core.belief.search import first_whole
from core.belief.summary import Summary
from core.language.constants import write_call


def next_successes(posterior: Beta, level: float, trials: int = 1) -> Summary:
    a, b, tail = posterior.a, posterior.b, (1 - level) / 2
    if trials == 1:
        text = write_call("bernoulli", (posterior.mean,))
        lower, upper = int(b / (a + b) < tail), int(posterior.mean > tail)
    else:
        text = write_call("beta_binomial", (trials, a, b))
        k = np.arange(float(trials))
        # Ratios of neighbouring probabilities keep their digits at any a and b.
        logs = np.zeros(trials + 1)
        np.log((trials - k) * (a + k) / ((k + 1) * (b + k[::-1]))).cumsum(out=logs[1:])
        weights = np.exp(logs - logs.max())
        below, above = weights.cumsum(), weights[::-1].cumsum()
        lower = int(below.searchsorted(tail * below[-1]))
        upper = trials - int(above.searchsorted(tail * below[-1], "right"))
    sd = posterior.sd * math.sqrt(trials * (a + b + trials))
    return Summary(text, trials * posterior.mean, sd, (float(lower), float(upper)))


def next_events(posterior: Gamma, level: float, exposure: float = 1) -> Summary:
    shape, odds = posterior.shape, exposure / posterior.rate
    mean = shape * odds
    sd = math.sqrt(mean) * math.sqrt(1 + odds)

    def probability_up_to(count: float) -> float:
        if odds < 1:  # pass the smaller of p and 1 − p, which has all its digits
            return scalar.betaincc(count + 1.0, shape, odds / (1 + odds))
        return scalar.betainc(shape, count + 1.0, 1 / (1 + odds))

    def quantile(probability: float) -> float:
        score = scalar.ndtri(probability)
        guess = mean + sd * score + (1 + 2 * odds) * (score**2 - 1) / 6  # Cornish and Fisher's
        count = first_whole(lambda count: probability_up_to(count) >= probability, guess)
        # Past the whole numbers that a float holds, the count is as good as continuous.
        return exposure * posterior.quantile(probability) if count is None else float(count)

    interval = quantile((1 - level) / 2), quantile((1 + level) / 2)
    text = write_call("negative_binomial", (mean, shape))
    return Summary(text, mean, sd, interval)


def next_wait(posterior: Gamma, level: float) -> Summary:
    shape, scale = posterior.shape, posterior.rate
    mean = scale / (shape - 1) if shape > 1 else math.inf
    sd = mean * math.sqrt(shape / (shape - 2)) if shape > 2 else math.inf
    lower, upper = (
        scale * scalar.expm1(-math.log(survival) / shape)
        for survival in ((1 + level) / 2, (1 - level) / 2)
    )
    return Summary(write_call("lomax", (shape, scale)), mean, sd, (lower, upper))
