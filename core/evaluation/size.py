"""Whether there are enough rows for the criteria that count on many."""

from collections.abc import Iterator

from core.errors import Notice
from core.model import Model

_ROWS_PER_PARAMETER = 10
_FEW_ROWS, _MANY_TRIALS = 30, 5


def small_sample(model: Model) -> Iterator[Notice]:
    trials = _trials(model)
    if trials < _ROWS_PER_PARAMETER * model.d:
        yield Notice(
            "small_sample",
            f"It rests on a large-sample approximation, but the sample is only {trials:.0f} for"
            f" d = {model.d}: fewer than {_ROWS_PER_PARAMETER} observations a parameter.",
        )


def lumped_trials(model: Model, predictive: bool = False) -> Iterator[Notice]:
    """WAIC and LOO need only enough rows. The others also need log n near the log of the trials."""
    trials = _trials(model)
    each = trials / model.n
    enough = max(_FEW_ROWS, _ROWS_PER_PARAMETER * model.d, 0 if predictive else each)
    if each >= _MANY_TRIALS and model.n < enough:
        yield Notice(
            "few_binomial_rows",
            f"There are {trials:,.0f} trials, but it counts rows: n = {model.n}. Use the family"
            " 'bernoulli' instead, with a row for the successes and one for the failures, and"
            " their counts as 'weights'.",
        )


def _trials(model: Model) -> float:
    """How many observations the rows hold: more than n only where they are binomial."""
    for law in model.law.singles() if model.law else ():
        if law.family.name == "binomial" and model.inputs.is_data(law.arguments[0]):
            return float((model.weights * model.inputs.data(law.arguments[0])).sum())
    return model.n
