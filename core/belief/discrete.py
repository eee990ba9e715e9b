"""Bayes' theorem over named hypotheses, one piece of evidence after another, in log space."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from core.errors import InputError, Notice, Path, TooLargeError, listed, suggest

MAX_CELLS = 1_000_000  # hypotheses × pieces of evidence
MAX_REPEAT = 10**15
MAX_LOG_LIKELIHOOD = 1e100  # with the two limits above, no sum can overflow
PRIOR_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Evidence:
    """An observation, made `repeat` times independently, and how likely each hypothesis makes it.

    Give one of `likelihood` (probabilities or densities) and `log_likelihood`.
    """

    likelihood: Mapping[str, float] | None = None
    log_likelihood: Mapping[str, float] | None = None
    repeat: int = 1
    name: str | None = None


@dataclass(frozen=True)
class Step:
    """Belief after one piece of evidence.

    `log_evidence` is that piece's own, given the earlier ones. The Bayes factors set each
    hypothesis against the one that best explains the piece, so they are at most 1.
    """

    name: str | None
    posterior: dict[str, float]
    log_evidence: float
    bayes_factors: dict[str, float]
    log_bayes_factors: dict[str, float]


@dataclass(frozen=True)
class Update:
    posterior: dict[str, float]
    log_posterior: dict[str, float]
    log_evidence: float
    steps: list[Step]
    warnings: list[Notice]


def update(prior: Mapping[str, float] | Sequence[str], evidence: Sequence[Evidence]) -> Update:
    """Update `prior`, given as probabilities or as names at equal odds, on each piece in turn."""
    if len(prior) * max(len(evidence), 1) > MAX_CELLS:
        raise TooLargeError(
            "too_many_cells",
            f"{len(prior):,} hypotheses × {len(evidence):,} pieces of evidence is over the limit "
            f"of {MAX_CELLS:,}. Merge equal pieces with 'repeat', or add their log-likelihoods.",
            ("evidence",),
        )
    belief, _ = _normalise(_log_prior(prior))
    steps, log_evidence = [], 0.0
    for index, piece in enumerate(evidence):
        logs = _log_likelihoods(piece, index, belief)
        live = [logs[name] for name, log in belief.items() if log > -math.inf]
        # Differences come first, so that a huge common term cannot round the belief away.
        anchor, best = max(live), max(logs.values())
        if anchor == -math.inf:
            raise InputError(
                "impossible_evidence",
                f"{_label(piece, index)} is impossible under every hypothesis that is still "
                "possible. Add a hypothesis that allows it, or soften a probability of 0.",
                ("evidence", index),
            )
        log_factors = {name: piece.repeat * (log - best) for name, log in logs.items()}
        belief, log_total = _normalise(
            {name: log + piece.repeat * (logs[name] - anchor) for name, log in belief.items()}
        )
        log_step = piece.repeat * anchor + log_total
        log_evidence += log_step
        steps.append(Step(piece.name, _exp(belief), log_step, _exp(log_factors), log_factors))
    return Update(_exp(belief), belief, log_evidence, steps, _ruled_out(belief))


def _log_prior(prior: Mapping[str, float] | Sequence[str]) -> dict[str, float]:
    if not prior:
        raise InputError("invalid_prior", "The prior needs at least one hypothesis.", ("prior",))
    if not isinstance(prior, Mapping):
        name, count = Counter(prior).most_common(1)[0]
        if count > 1:
            raise InputError("invalid_prior", f"The prior lists '{name}' twice.", ("prior",))
        return dict.fromkeys(prior, 0.0)
    for name, probability in prior.items():
        if not 0 <= probability <= 1:
            raise InputError(
                "invalid_prior",
                f"The prior probability of '{name}' is {probability}; it must be from 0 to 1.",
                ("prior", name),
            )
    total = math.fsum(prior.values())
    if round(abs(total - 1), 12) > PRIOR_TOLERANCE:
        raise InputError(
            "invalid_prior",
            f"The prior probabilities sum to {total:.10g}, not 1. Divide each by their sum, "
            "or list the hypotheses alone for equal odds.",
            ("prior",),
        )
    return {name: _log(probability) for name, probability in prior.items()}


def _log_likelihoods(
    piece: Evidence, index: int, hypotheses: Mapping[str, float]
) -> dict[str, float]:
    """The checked log-likelihoods of one observation, in the order of the hypotheses."""

    def refusal(code: str, complaint: str, *place: str) -> InputError:
        field: Path = ("evidence", index, *place)
        return InputError(code, f"{_label(piece, index)} {complaint}", field)

    if (piece.likelihood is None) == (piece.log_likelihood is None):
        raise refusal("invalid_evidence", "needs exactly one of 'likelihood' and 'log_likelihood'.")
    if not 1 <= piece.repeat <= MAX_REPEAT:
        raise refusal("invalid_evidence", f"must repeat from 1 to {MAX_REPEAT:,} times.", "repeat")

    logged = piece.likelihood is None
    key = "log_likelihood" if logged else "likelihood"
    values = piece.likelihood or piece.log_likelihood or {}
    for name, value in values.items():
        if name not in hypotheses:
            complaint = f"names '{name}', which is not in the prior.{suggest(name, hypotheses)}"
            raise refusal("unknown_hypothesis", complaint, key, name)
        if logged and not (abs(value) <= MAX_LOG_LIKELIHOOD or value == -math.inf):
            complaint = f"gives '{name}' a log-likelihood outside ±{MAX_LOG_LIKELIHOOD:g}."
            raise refusal("invalid_evidence", complaint, key, name)
        if not logged and not 0 <= value < math.inf:
            complaint = f"gives '{name}' a likelihood of {value}; it must be finite and 0 or more."
            raise refusal("invalid_evidence", complaint, key, name)
    if len(values) < len(hypotheses):
        missing = next(name for name in hypotheses if name not in values)
        raise refusal("missing_hypothesis", f"gives no {key} for '{missing}'.", key)
    return {name: values[name] if logged else _log(values[name]) for name in hypotheses}


def _label(piece: Evidence, index: int) -> str:
    return f"Evidence '{piece.name}'" if piece.name else f"evidence[{index}]"


def _normalise(logs: dict[str, float]) -> tuple[dict[str, float], float]:
    """Log weights as log probabilities, and the log of their total."""
    *others, peak = sorted(logs.values())
    rest = math.log1p(math.fsum(math.exp(log - peak) for log in others))  # exact near certainty
    return {name: log - peak - rest for name, log in logs.items()}, peak + rest


def _ruled_out(belief: dict[str, float]) -> list[Notice]:
    names = [f"'{name}'" for name, log in belief.items() if log == -math.inf]
    if not names:
        return []
    message = f"A probability of 0, which has no finite logarithm, rules out {listed(names)}."
    return [Notice("ruled_out", message)]


def _log(value: float) -> float:
    return math.log(value) if value else -math.inf


def _exp(logs: dict[str, float]) -> dict[str, float]:
    return {name: math.exp(log) for name, log in logs.items()}
