"""The report of predictions for new rows."""

from app.reports.content import Finding, Report, Section, Table
from app.reports.describe.fits import posterior, titled
from app.reports.describe.wording import (
    ABSENT,
    Json,
    counted,
    level_of,
    number,
    percent,
    span,
    table,
)
from app.reports.keeping import Exhibits

_FORECASTS = ("mean", "median", "most_likely", "log_density")


def predict(request: Json, answer: Json, exhibits: Exhibits) -> Report:
    of_fit, level = posterior(request, answer, exhibits), level_of(request)
    rows = answer["predictions"]
    findings = [_predictions_finding(answer, level)] if rows else []
    return Report(
        titled("Prediction", answer),
        findings + of_fit.findings,
        of_fit.warnings,
        of_fit.facts,
        [
            Section("Predictions", _predictions_table(rows, level)),
            Section("Checks", _checks_table(answer["checks"], level)),
            *of_fit.sections,
        ],
    )


def _cell(value: float | bool | str | None) -> str:
    if isinstance(value, float) or value is None:
        return number(value)
    return str(value).lower() if isinstance(value, bool) else str(value)


def _between(ends: list | None) -> str:
    is_levels = ends and all(isinstance(each, int | str) for each in ends)
    return " to ".join(map(_cell, ends or ())) if is_levels else span(ends)


def _predictions_finding(answer: Json, level: str) -> Finding:
    rows, detail = answer["predictions"], []
    first = rows[0]
    if first["most_likely"] is not None:
        share = percent(max(first["probabilities"].values()))
        detail.append(f"The first is most likely {_cell(first['most_likely'])} ({share}).")
    elif first["median"] is not None:
        detail.append(
            f"The first has the median {_cell(first['median'])}, and the {level} interval"
            f" {_between(first['interval'])}."
        )
    if answer["held_out_loss"] is not None:
        detail.append(
            f"On {counted(answer['held_out_n'], 'row')} with a response, the mean log loss is"
            f" {number(answer['held_out_loss'])}."
        )
    made = sum(any(each[key] is not None for key in _FORECASTS) for each in rows)
    some = f"{made:,} of " * (made < len(rows))
    headline = f"Predictions for {some}{counted(len(rows), 'new row')}."
    return Finding(headline, " ".join(detail), answer["converged"] and not some)


def _predictions_table(rows: list[Json], level: str) -> list[Table]:
    def row(position: int) -> list[str]:
        each = rows[position]
        return [
            str(position + 1),
            number(each["mean"]),
            span(each["mean_interval"]),
            _cell(each["median"]),
            _between(each["interval"]),
            _cell(each["most_likely"]),
            number(max(each["probabilities"].values()) if each["probabilities"] else None),
            number(each["log_density"]),
            each["cause"] or ABSENT,
        ]

    columns = ["Row", "Mean", f"{level} interval of the mean", "Median", f"{level} interval"]
    columns += ["Most likely", "Its probability", "Log density", "Note"]
    return table("Predictions", columns, range(len(rows)), row, text=(0, 5, 8), always=1)


def _checks_table(checks: Json | None, level: str) -> list[Table]:
    def row(name: str) -> list[str]:
        each = found[name]
        return [
            name,
            number(each["observed"]),
            span(each["interval"]),
            number(each["tail_probability"]),
        ]

    found = checks["statistics"] if checks else {}
    columns = ["Statistic", "In the data", f"In {level} of simulations", "Tail probability"]
    note = "A tail probability near 0 marks something that the model does not reproduce."
    return table("Checks", columns, found, row, note=note)
