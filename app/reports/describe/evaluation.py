"""Reports of one model's criteria."""

from dataclasses import asdict

import numpy as np

from app.reports.content import Chart, Report, Section
from app.reports.describe import fits
from app.reports.describe.criteria import criteria_findings, criteria_table, reasons_of
from app.reports.describe.model_charts import influence_charts
from app.reports.describe.wording import Json, cautions, counted, level_of
from app.reports.keeping import ONLY, Exhibits
from core.exhibits.influence import influence_among

_COUNTS = {"n": "row", "chains": "chain", "draws": "draw"}


def evaluate(request: Json, answer: Json, exhibits: Exhibits) -> Report:
    level, shown, mle = level_of(request), exhibits.get(ONLY, {}), answer["mle"]
    pareto = _pointwise_charts(answer["pointwise"]) or influence_charts(shown.get("influence"))
    is_even = "influence" in shown and not pareto
    remark = "No row sways the fit enough to need a Pareto k." if is_even else ""
    sections = [Section("Criteria", [*criteria_table(answer["criteria"], remark), *pareto])]
    if summary := answer["posterior"]:
        sections += fits.posterior_sections(summary, answer, shown, level)
    if mle:
        charts = [] if summary else fits.fit_charts(shown, mle, level)
        tables = fits.mle_tables(mle, level, "Maximum likelihood", detail=bool(summary))
        sections.append(Section("Maximum likelihood", [*charts, *tables]))
    if mle and not summary:
        sections.append(fits.effects_section(mle["effects"], answer, level))
    return Report(
        fits.titled("Evaluation", answer),
        criteria_findings(answer["criteria"], answer["rlct"], answer["d"]),
        cautions(answer["warnings"], reasons_of(answer["criteria"], answer["rlct"])),
        fits.model_facts(request["model"], answer),
        sections,
    )


def of_draws(request: Json, answer: Json, exhibits: Exhibits) -> Report:
    return Report(
        "Criteria from draws",
        criteria_findings(answer["criteria"], answer["rlct"]),
        cautions(answer["warnings"], reasons_of(answer["criteria"], answer["rlct"])),
        [counted(answer[key], noun) for key, noun in _COUNTS.items()],
        [Section("Criteria", [*criteria_table(answer["criteria"]), *_pointwise_charts(answer)])],
    )


def _pointwise_charts(pointwise: Json | None) -> list[Chart]:
    if not pointwise or not pointwise["pareto_k"]:
        return []
    k = np.array(pointwise["pareto_k"], float)
    found = influence_among("group" if pointwise.get("groups") else "row", k, np.arange(len(k)))
    return influence_charts(asdict(found))
