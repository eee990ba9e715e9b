"""Which of several models predicts best, and which the data makes most probable."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from core import progress
from core.abreast import abreast
from core.comparison.comparable import require_comparable
from core.comparison.leads import STANDARD_ERRORS
from core.comparison.lineup import line_up, own_seed
from core.comparison.pairing import BY_GROUP, Paired, pair
from core.comparison.sensitivity import Sensitivity
from core.comparison.verdict import Verdicts, on_evidence, on_prediction
from core.criteria.criterion import Criterion
from core.criteria.names import CRITERIA, FROM_THE_MLE
from core.criteria.ranking import Rank
from core.deadline import Deadline
from core.description import describe
from core.errors import InputError, Notice
from core.evaluate import Evaluation, evaluate
from core.evaluation.units import grouped_rows
from core.kernel.blas import one_blas_thread
from core.model import Model, ModelSpec
from core.sample.options import SamplerOptions
from core.sample.sampler import require_priors
from core.table import Table

_FIRST_PASS = 0.75  # of the time, where other priors may have to be tried afterwards
_GRACE = 5.0  # seconds past the limit in which a model still gets its first, rough answer
_NOT_REACHED = Notice("time_limit", "Time ran out before this model. Raise sampler.max_seconds.")


@dataclass(frozen=True)
class Comparison:
    verdict: Verdicts
    rankings: dict[str, list[Rank]]
    stacking: dict[str, float | None] | None
    n: int
    rows_dropped: int
    warnings: list[Notice]
    models: dict[str, Evaluation]


@one_blas_thread
def compare(
    specs: Sequence[ModelSpec],
    table: Table,
    criteria: Collection[str] = CRITERIA,
    options: SamplerOptions = SamplerOptions(),  # noqa: B008 - it is frozen
    *,
    level: float = 0.95,
    seed: int = 0,
    leave_out: str | None = None,
    pointwise: bool = False,
    on_evaluated: Callable[[str, Model, Evaluation], None] | None = None,
) -> Comparison:
    """`options.max_seconds` is for all the models together. Only `on_evaluated` sees the draws."""
    deadline = Deadline(options.max_seconds)
    given = line_up(specs, table, grouped_rows(table, leave_out))
    cautions = require_comparable(given)
    # Simple models first: they win ties, and leave their spare time to the others.
    models = dict(sorted(given.items(), key=lambda each: (len(each[1].names), each[0])))
    wanted = _with_a_sampling_error(criteria)
    if set(criteria) - FROM_THE_MLE:
        for model in given.values():
            require_priors(model)

    first_pass = deadline.share(_FIRST_PASS if {"free_energy", "wbic"} & set(criteria) else 1)
    names = list(models)

    def judge(name: str) -> Evaluation:
        model = models[name]
        if deadline.remaining < -_GRACE:
            return _unscored(model, wanted, _NOT_REACHED)
        seconds = max(first_pass.remaining, 0) / (len(names) - names.index(name))
        try:
            found = evaluate(
                model,
                wanted,
                replace(options, max_seconds=seconds),
                level=level,
                seed=own_seed(model.spec, seed),
                leave_out=leave_out,
                pointwise=pointwise,
            )
        except InputError as error:
            if error.code != "impossible_data":
                raise replace(error, detail=f"In '{name}': {error.detail}") from error
            return _unscored(model, wanted, Notice(error.code, error.detail))
        return found if on_evaluated else replace(found, draws=None)

    evaluations = {}
    progress.stage(0.9)
    with abreast(judge, names) as results:
        for name, found in zip(names, results, strict=True):
            if on_evaluated and _NOT_REACHED not in found.warnings:
                on_evaluated(name, models[name], found)
            evaluations[name] = replace(found, draws=None)  # or memory would grow with every model

    paired = {each: pair(each, models, evaluations, leave_out is not None) for each in wanted}
    asked = {each: paired[each] for each in wanted if each in criteria}
    sensitivity = Sensitivity(models, evaluations, options, seed, deadline)
    verdict = Verdicts(on_prediction(asked, leave_out), on_evidence(paired, sensitivity.trials))
    stacked = max((asked[k] for k in BY_GROUP if k in asked), key=Paired.scored, default=None)
    first = next(iter(models.values()))
    return Comparison(
        verdict=verdict,
        rankings={each: asked[each].ranking() for each in asked},
        stacking=stacked.stacking() if stacked else None,
        n=first.n,
        rows_dropped=first.frame.rows_dropped,
        warnings=[*cautions, *_remarks(first, evaluations, verdict)],
        models={name: _as_asked(evaluations[name], name, criteria) for name in given},
    )


def _with_a_sampling_error(criteria: Collection[str]) -> list[str]:
    """The evidence may be no sum over rows. WAIC then lends it a paired standard error."""
    lacking = {"free_energy", "wbic"} & set(criteria) and not set(BY_GROUP) & set(criteria)
    return list(dict.fromkeys([*criteria, *["waic"] * bool(lacking)]))


def _unscored(model: Model, criteria: Collection[str], cause: Notice) -> Evaluation:
    return Evaluation(
        **vars(describe(model, cause)),
        criteria=dict.fromkeys(criteria, Criterion.absent(cause)),
        training_loss=None,
        rlct=None,
        mle=None,
        posterior=None,
    )


def _as_asked(evaluation: Evaluation, name: str, criteria: Collection[str]) -> Evaluation:
    kept = {each: found for each, found in evaluation.criteria.items() if each in criteria}
    if pointwise := evaluation.pointwise:
        parts = {each: found for each, found in pointwise.deviance.items() if each in criteria}
        pointwise = replace(pointwise, deviance=parts)
    return replace(evaluation, name=name, criteria=kept, pointwise=pointwise)


def _remarks(
    first: Model, evaluations: Mapping[str, Evaluation], verdict: Verdicts
) -> Iterator[Notice]:
    if dropped := first.frame.rows_dropped:
        yield Notice(
            "rows_dropped",
            f"Left out of every model, for a null in a column that some model uses: {dropped:,} of"
            f" {first.frame.table.rows:,} rows.",
        )
    found = [each for evaluation in evaluations.values() for each in evaluation.criteria.values()]
    found_again = [s for trial in verdict.evidence.prior_sensitivity for s in trial.models.values()]
    reasons = [r for each in found for r in each.reasons] + [
        r for s in found_again for r in s.reasons
    ]
    if any(reason.code == "time_limit" for reason in reasons):
        yield Notice(
            "time_limit",
            "Sampling ran out of time, so some criteria are unreliable. Raise sampler.max_seconds,"
            " which the models share, or compare fewer.",
        )
    predictor, explainer = verdict.prediction.model, verdict.evidence.model
    tied = any(
        lead and lead.delta <= STANDARD_ERRORS * (lead.mcse or 0)
        for lead in (verdict.prediction.lead, verdict.evidence.lead)
    )
    if predictor and explainer and predictor != explainer and not tied:
        yield Notice(
            "verdicts_differ",
            f"'{predictor}' predicts best, but '{explainer}' has the most evidence. These are"
            " different questions: evidence also charges for the width of the priors, and charges"
            " more for each parameter. To forecast, follow the first.",
        )
