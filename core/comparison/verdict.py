"""Which model wins, by which criterion and how surely, in plain words."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from core.comparison.comparable import quoted
from core.comparison.leads import LEAST_LEAD, Lead, leads
from core.comparison.pairing import BY_GROUP, Paired
from core.comparison.sensitivity import Trial
from core.criteria.criterion import Criterion
from core.criteria.names import EVIDENCE, PREDICTION, in_prose

Trials = Callable[[str, str, Sequence[Lead]], list[Trial]]


@dataclass(frozen=True)
class Verdict:
    model: str | None
    criterion: str | None
    decisive: bool
    summary: str
    reliable: bool = False  # whether the criterion is, for every model
    lead: Lead | None = None  # the least sure of the winner's leads
    prior_sensitivity: list[Trial] = field(default_factory=list)


@dataclass(frozen=True)
class Verdicts:
    prediction: Verdict
    evidence: Verdict


def on_prediction(paired: Mapping[str, Paired], leave_out: str | None) -> Verdict:
    if (criterion := _choose(PREDICTION, paired)) is None:
        return _no_verdict(PREDICTION, paired)
    criteria = paired[criterion].criteria
    best, found = leads(criterion, paired)
    target = _target(criterion, criteria, leave_out)
    doubt = _doubt(PREDICTION, criterion, paired, found)
    if not doubt and leave_out is not None and criterion not in BY_GROUP:
        doubt = f"{in_prose(criterion)} does not leave out whole groups, as LOO and WAIC do."
    return _verdict(best, f"predicts {target} best", criterion, criteria, found, doubt)


def on_evidence(paired: Mapping[str, Paired], try_priors: Trials) -> Verdict:
    if (criterion := _choose(EVIDENCE, paired)) is None:
        return _no_verdict(EVIDENCE, paired)
    best, found = leads(criterion, paired)
    doubt = _doubt(EVIDENCE, criterion, paired, found)
    trials = [] if doubt else try_priors(criterion, best, found)
    if trials and not trials[-1].survives:
        doubt = _sensitive(trials[-1])
    criteria = paired[criterion].criteria
    return _verdict(best, "has the most evidence", criterion, criteria, found, doubt, trials)


def _choose(order: Sequence[str], paired: Mapping[str, Paired]) -> str | None:
    """The first that is reliable for all models. Failing that, the one that exists for the most,
    and then is reliable for the most."""

    def coverage(name: str) -> tuple[int, int]:
        return paired[name].scored(), sum(c.reliable for c in paired[name].criteria.values())

    usable = [name for name in order if name in paired and paired[name].scored() > 1]
    return max(usable, key=coverage, default=None)


def _no_verdict(order: Sequence[str], paired: Mapping[str, Paired]) -> Verdict:
    if not (asked := [name for name in order if name in paired]):
        return Verdict(None, None, False, f"No verdict: it needs one of {', '.join(order)}.")
    cause = _unreliable(asked[0], paired[asked[0]].criteria)
    return Verdict(None, None, False, f"No verdict: no criterion exists for two models. {cause}")


def _verdict(
    best: str,
    claim: str,
    criterion: str,
    criteria: Mapping[str, Criterion],
    found: Sequence[Lead],
    doubt: str | None,
    trials: Sequence[Trial] = (),
) -> Verdict:
    lead = _least_sure(found)
    error = "" if lead.mcse is None else f" ± {_figure(lead.error)}"
    summary = (
        f"By {in_prose(criterion)}, '{best}' {claim}: its deviance is {_figure(lead.delta)}{error}"
        f" below that of '{lead.rival}'. "
    )
    if doubt:
        summary += f"This is not decisive. {doubt}"
    else:
        summary += "This is decisive: its lead over every other model is more than twice its error"
        summary += ", even with priors four times wider or narrower." if trials else "."
    reliable = all(each.reliable for each in criteria.values())
    return Verdict(best, criterion, not doubt, summary, reliable, lead, list(trials))


def _least_sure(found: Sequence[Lead]) -> Lead:
    return min(found, key=lambda lead: lead.surplus)


def _doubt(
    order: Sequence[str], criterion: str, paired: Mapping[str, Paired], found: Sequence[Lead]
) -> str | None:
    criteria, lead = paired[criterion].criteria, _least_sure(found)
    if not all(each.reliable for each in criteria.values()):
        untried = ", ".join(name for name in order if name not in paired)
        advice = f" Not asked for: {untried}." if untried else ""
        return (
            f"No criterion is reliable for every model. {_unreliable(criterion, criteria)}{advice}"
        )
    if lead.surplus > 0:
        return None
    if lead.delta <= LEAST_LEAD:
        return f"A lead of {LEAST_LEAD:g} or less is too small to tell the two apart."
    if lead.mcse is None or lead.mcse > lead.se:
        return "The lead is within twice its error, which a smaller sampler.precision would reduce."
    return "The lead is within twice its error, so other data of this size could reverse it."


def _unreliable(criterion: str, criteria: Mapping[str, Criterion]) -> str:
    absent = [name for name, each in criteria.items() if each.deviance is None]
    names = absent or [name for name, each in criteria.items() if not each.reliable]
    state = "does not exist" if absent else "is unreliable"
    cause = criteria[names[0]].reasons[0].message
    return f"For {quoted(names)}, {in_prose(criterion)} {state}. {cause}"


def _sensitive(trial: Trial) -> str:
    change = f"With priors four times {'wider' if trial.width > 1 else 'narrower'}"
    if trial.lead is None:
        name, score = next(each for each in trial.models.items() if not each[1].reliable)
        return f"{change}, '{name}' has no reliable free energy. {score.reasons[0].message}"
    if trial.lead < 0:
        outcome = f"'{trial.rival}' is ahead by {_figure(-trial.lead)}"
    else:
        outcome = f"the lead over '{trial.rival}' is {_figure(trial.lead)}, within twice its error"
    return f"{change}, {outcome}: the answer rests on the priors."


def _target(criterion: str, criteria: Mapping[str, Criterion], leave_out: str | None) -> str:
    if leave_out is not None and criterion in BY_GROUP:
        return f"new groups of '{leave_out}'"
    kinds = {each.conditional for each in criteria.values()}
    if True in kinds:
        return "new rows of known groups"
    return "rows of new groups" if False in kinds else "new rows"


def _figure(value: float) -> str:
    return f"{value:,.1f}" if abs(value) < 1e9 else f"{value:.3g}"
