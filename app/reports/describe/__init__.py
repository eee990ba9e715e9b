"""From a request and its answer to a `Report`.

Every number in its words and tables is read from the answer's JSON, so the two cannot differ.
"""

from collections.abc import Callable

from app.reports.content import Report
from app.reports.describe import comparison, evaluation, fits, other, predictions, studies
from app.reports.describe.beliefs import arms, conjugate, update
from app.reports.describe.wording import Json
from app.reports.keeping import Exhibits

_WRITERS: dict[str, Callable[[Json, Json, Exhibits], Report]] = {
    "bayes/update": update.update,
    "bayes/conjugate": conjugate.conjugate,
    "bayes/arms": arms.arms,
    "mle": fits.mle,
    "posterior": fits.posterior,
    "predict": predictions.predict,
    "evaluate": evaluation.evaluate,
    "criteria": evaluation.of_draws,
    "compare": comparison.compare,
    "studies": studies.study,
}


def describe(path: str, request: Json, answer: Json, exhibits: Exhibits | None = None) -> Report:
    """`request` need not hold its data. Without `exhibits`, plots show only what the answer has."""
    if writer := _WRITERS.get(path.removeprefix("/v1/")):
        return writer(request, answer, exhibits or {})
    return other.listing(path, answer)
