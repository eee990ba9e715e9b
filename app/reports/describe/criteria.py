"""Information criteria, in words and tables."""

from app.reports.content import Finding, Table
from app.reports.describe.wording import Json, criterion_name, fixed, listed, number, table, yes_no
from core.criteria.names import EVIDENCE, PREDICTION, in_prose


def criteria_table(criteria: Json, remark: str = "") -> list[Table]:
    is_sampled = any(each["mcse"] for each in criteria.values())

    def row(key: str) -> list[str]:
        each = criteria[key]
        return [
            criterion_name(key),
            fixed(each["deviance"]),
            yes_no(each["reliable"]),
            fixed(each["se"]),
            fixed(each["mcse"] if is_sampled else None),
            fixed(each["penalty"]),
            number(each["watanabe"], 0.001),
        ]

    columns = ["Criterion", "Deviance", "Reliable", "SE", "MCSE", "Penalty", "Watanabe's scale"]
    note = "Lower is better. SE is the sampling error over rows, and the penalty the effective"
    note += " number of parameters."
    if is_sampled:
        note += " MCSE is the Monte Carlo error."
    return table("Criteria", columns, criteria, row, text=(0, 2), note=f"{note} {remark}")


def criteria_findings(criteria: Json, rlct: Json | None, d: int | None = None) -> list[Finding]:
    """For prediction and for evidence, the criterion that a verdict would use."""
    findings = []
    for order, question in ((PREDICTION, "prediction"), (EVIDENCE, "evidence")):
        if not (asked := [key for key in order if key in criteria]):
            continue
        trusted = [key for key in asked if criteria[key]["reliable"]]
        doubted = [criterion_name(key) for key in asked if key not in trusted]
        detail = [f"Not reliable here: {listed(doubted)}."] if doubted else []
        if trusted:
            best = criteria[trusted[0]]
            name = in_prose(trusted[0])
            headline = f"For {question}, use {name}: a deviance of {fixed(best['deviance'])}."
            if others := list(map(criterion_name, trusted[1:])):
                detail.append(f"Also reliable: {listed(others)}.")
            detail.append("Among models of the same rows, the lowest is best.")
        else:
            headline = f"No criterion of {question} is reliable for this model."
            detail.append("The warnings say why.")
        if order is EVIDENCE and rlct and rlct["estimate"] is not None:
            regular = "" if d is None else f"; a regular model tends to d/2 = {d / 2:g}"
            estimate = fixed(rlct["estimate"])
            doubt = "" if rlct["reliable"] else ", unreliably,"
            detail.append(f"The learning coefficient λ is estimated{doubt} at {estimate}{regular}.")
        findings.append(Finding(headline, " ".join(detail), bool(trusted)))
    return findings


def relied_on(criteria: Json) -> list[str]:
    """For each question, the first criterion that is reliable; or all, if none is."""
    found = []
    for order in (PREDICTION, EVIDENCE):
        asked = [key for key in order if key in criteria]
        found += [key for key in asked if criteria[key]["reliable"]][:1] or asked
    return found
