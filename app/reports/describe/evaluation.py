"""Reports of one model's criteria."""

from dataclasses import asdict

import numpy as np

from app.reports.content import Chart, Report, Section
from app.reports.describe import fits
from app.reports.describe.charts.diagnostics import influence_charts
from app.reports.describe.criteria import criteria_findings, criteria_table, relied_on
from app.reports.describe.warnings import bounded, of_model
from app.reports.describe.wording import Json, counted, level_of
from app.reports.keeping import ONLY, Exhibits
from core.criteria.pareto import largest_trusted_k
from core.exhibits.influence import influence_among

_COUNTS = {"n": "row", "chains": "chain", "draws": "draw"}


def evaluate(request: Json, answer: Json, exhibits: Exhibits) -> Report:
    level, shown, mle = level_of(request), exhibits.get(ONLY, {}), answer["mle"]
    pareto = influence_charts(shown.get("influence"))
    is_even = "influence" in shown and not (pareto or shown["influence"]["infinite"])
    remark = "No row sways the fit enough to need a Pareto k." if is_even else ""
    sections = [Section("Criteria", [*criteria_table(answer["criteria"], remark), *pareto])]
    if summary := answer["posterior"]:
        sections += fits.posterior_sections(summary, answer, shown, level)
    if mle:
        charts = [] if summary else fits.estimate_charts(shown, mle, level)
        tables = fits.mle_tables(mle, level, "Maximum likelihood", detail=bool(summary))
        sections.append(Section("Maximum likelihood", [*charts, *tables]))
    if mle and not summary:
        sections.append(fits.effects_section(mle["effects"], answer, level))
    return Report(
        fits.titled("Evaluation", answer),
        criteria_findings(answer["criteria"], answer["rlct"], answer["d"]),
        bounded(of_model(answer, relied_on(answer["criteria"]))),
        fits.model_facts(request["model"], answer),
        sections,
    )


def of_draws(request: Json, answer: Json, exhibits: Exhibits) -> Report:
    return Report(
        "Criteria from draws",
        criteria_findings(answer["criteria"], answer["rlct"]),
        bounded(of_model(answer, relied_on(answer["criteria"]))),
        [counted(answer[key], noun) for key, noun in _COUNTS.items()],
        [Section("Criteria", [*criteria_table(answer["criteria"]), *_pareto_charts(answer)])],
    )


def _pareto_charts(answer: Json) -> list[Chart]:
    if not answer["pareto_k"]:
        return []
    k, suspects = np.array(answer["pareto_k"], float), np.array(answer["suspect_rows"], int) - 1
    k[suspects[np.isnan(k[suspects])]] = np.inf  # which JSON holds as null
    found = influence_among("row", k, np.arange(len(k)))
    return influence_charts(asdict(found), limit=largest_trusted_k(answer["draws"]))
