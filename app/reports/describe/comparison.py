"""The report of a comparison."""

from collections.abc import Collection, Iterator, Mapping
from math import hypot

from app.reports.content import GREY, Caution, Chart, Finding, Mark, Report, Section, Table
from app.reports.describe import estimates
from app.reports.describe.charts.diagnostics import influence_charts
from app.reports.describe.charts.fit import fit_charts, overlaid_fits
from app.reports.describe.charts.replicates import overlaid_replicates, replicate_charts
from app.reports.describe.fits import model_text
from app.reports.describe.warnings import cautions, of_model
from app.reports.describe.wording import (
    ABSENT,
    Json,
    clipped,
    counted,
    criterion_name,
    fixed,
    level_of,
    listed,
    quoted,
    table,
    yes_no,
)
from app.reports.keeping import Exhibits
from core.criteria.names import EVIDENCE, PREDICTION, in_prose

_MOST_RANKED = 12
_MOST_DETAILED = 6
_TIE = 0.5  # a lead in deviance that another seed could reverse, at the default precision
_CRITERIA = {"prediction": PREDICTION, "evidence": EVIDENCE}
_CLAIMS = {"prediction": "predicts best", "evidence": "has the most evidence"}


def compare(request: Json, answer: Json, exhibits: Exhibits) -> Report:
    level, models, verdicts = level_of(request), answer["models"], answer["verdict"]
    judged = {question: x["criterion"] for question, x in verdicts.items() if x["criterion"]}
    asked = [question for question, keys in _CRITERIA.items() if answer["rankings"].keys() & keys]
    leaders = list(exhibits) or list(models)[:_MOST_DETAILED]
    colours = {name: colour for colour, name in enumerate(leaders)}
    charts = [_ranking_chart(question, key, answer, colours) for question, key in judged.items()]
    tables = [each for question, key in judged.items() for each in _ranking(question, key, answer)]
    of_data = _data_charts(exhibits, colours, level)
    pareto = [
        chart
        for name in dict.fromkeys(each["model"] for each in verdicts.values())
        if name in exhibits
        for chart in influence_charts(
            exhibits[name].get("influence"), f"Pareto k of {quoted(name)}"
        )
    ]
    return Report(
        "Model comparison",
        [_finding(question, verdicts[question]) for question in asked],
        _cautions(answer, judged.values()),
        [counted(len(models), "model"), counted(answer["n"], "row")],
        [
            Section("Ranking", [*charts, *of_data[:1], *tables]),
            Section("Every criterion", _deviances(answer)),
            Section("Checks", [*of_data[1:], *pareto]),
            Section(
                "The models", [*_listing(request, models), *_parameters(models, leaders, level)]
            ),
        ],
    )


def _data_charts(exhibits: Exhibits, colours: Mapping[str, int], level: str) -> list[Chart]:
    """The fits and then the checks: each kind on one chart if it can be, or else on one a model."""
    charts: list[Chart] = []
    for together, alone, title in (
        (overlaid_fits, fit_charts, "Fit"),
        (overlaid_replicates, replicate_charts, "Check"),
    ):
        if exhibits and (shared := together(exhibits, colours)):
            charts += shared
            continue
        for name, shown in exhibits.items():
            charts += alone(shown, level, f"{title} of {quoted(name)}")
    return charts


def _finding(question: str, verdict: Json) -> Finding:
    summary = clipped(verdict["summary"], 3000)
    if verdict["model"] is None:
        return Finding(f"There is no verdict on {question}.", summary, sure=False)
    best, lead = quoted(verdict["model"]), verdict["lead"]
    if verdict["decisive"]:
        headline = f"{best} {_CLAIMS[question]}."
    elif not verdict["reliable"]:
        name = in_prose(verdict["criterion"])
        headline = f"There is no reliable verdict on {question}. By {name}, {best} leads."
    elif lead["delta"] <= _TIE:
        headline = f"{best} and {quoted(lead['rival'])} tie on {question}."
    else:
        headline = f"{best} {_CLAIMS[question]}, but not decisively."
    return Finding(headline, summary, verdict["decisive"])


def _cautions(answer: Json, used: Collection[str]) -> list[Caution]:
    about = [
        (quoted(name), each)
        for name, model in answer["models"].items()
        for each in of_model(model, used or model["criteria"])
        if each.code != "rows_dropped"
    ]
    return cautions(answer["warnings"], about)


def _ranking_chart(question: str, key: str, answer: Json, colours: Mapping[str, int]) -> Chart:
    from core.comparison.leads import LEAST_LEAD  # loads the sampler, which a fit does without

    ranks = [each for each in answer["rankings"][key] if each["delta"] is not None]
    shown, marks = ranks[:_MOST_RANKED], [Mark("upright", [0, LEAST_LEAD], colour=GREY)]
    errors = _sampling_errors(key, answer["rankings"], answer["verdict"][question]["lead"])
    for row, each in enumerate(shown):
        delta, colour = each["delta"], colours.get(each["model"], GREY)
        if (se := errors.get(each["model"])) is not None:
            error = 2 * hypot(se, each["mcse"] or 0)
            marks.append(Mark("spans", [delta - error], [row], [delta + error], colour))
        marks.append(Mark("points" if each["reliable"] else "rings", [delta], [row], colour=colour))
    caption = f"Further left is better; a point left of the tick at {LEAST_LEAD:g} is too near the"
    caption += " best to tell apart. Bars reach twice the error of each difference"
    if any(each["model"] not in errors for each in shown[1:]):
        caption += ", where that is known"
    caption += "." + " Hollow points are unreliable." * (not all(x["reliable"] for x in shown))
    if len(ranks) > len(shown):
        caption += f" These are the best {len(shown)} of {len(ranks)}."
    if absent := [quoted(x["model"]) for x in answer["rankings"][key] if x["delta"] is None]:
        caption += f" It does not exist for {listed(absent)}."
    return Chart(
        f"{question.capitalize()}: {criterion_name(key)}",
        caption,
        marks,
        "Deviance above the best",
        rows=[each["model"] for each in shown],
        values=["best", *(f"+{fixed(each['delta'])}" for each in shown[1:])],
    )


def _sampling_errors(key: str, rankings: Json, lead: Json | None) -> dict[str, float]:
    """Of each difference from the best. The free energy is no sum over rows and has none: as in a
    verdict, another criterion lends its own, if it has the same best."""
    best = rankings[key][0]["model"]
    donors = [rankings[each] for each in (*PREDICTION[::-1], key) if each in rankings]
    ranks = [rank for donor in donors if donor[0]["model"] == best for rank in donor]
    errors = {each["model"]: each["se"] for each in ranks if each["se"] is not None}
    return errors | ({lead["rival"]: lead["se"]} if lead else {})


def _ranking(question: str, key: str, answer: Json) -> list[Table]:
    stacking = (answer["stacking"] or {}) if question == "prediction" else {}

    def row(rank: Json) -> list[str]:
        return [
            name := rank["model"],
            fixed(rank["delta"]),
            fixed(rank["se"]),
            fixed(rank["mcse"]),
            fixed(rank["weight"], 3),
            fixed(stacking.get(name), 3),
            fixed(answer["models"][name]["criteria"][key]["deviance"]),
            yes_no(rank["reliable"]),
        ]

    columns = ["Model", "Δ", "SE", "MCSE", "Weight", "Stacking", "Deviance", "Reliable"]
    title = f"{question.capitalize()}, by {in_prose(key)}"
    note = "Δ is the deviance above the best; SE and MCSE are its sampling and Monte Carlo errors."
    note += " Weight goes as exp(−Δ/2), and ignores them."
    note += " Stacking is the share in the best blend of forecasts." * bool(stacking)
    note *= question == "prediction" or not answer["verdict"]["prediction"]["criterion"]
    return table(title, columns, answer["rankings"][key], row, text=(0, 7), note=note)


def _deviances(answer: Json) -> list[Table]:
    keys, models = list(answer["rankings"]), answer["models"]

    def cell(name: str, key: str) -> str:
        each = models[name]["criteria"][key]
        if each["deviance"] is None:
            return ABSENT
        best = "* " * (answer["rankings"][key][0]["model"] == name)
        return best + (
            fixed(each["deviance"]) if each["reliable"] else f"({fixed(each['deviance'])})"
        )

    def row(name: str) -> list[str]:
        rlct = models[name]["rlct"] or {}
        learning = fixed(rlct.get("estimate"))
        learning = learning if rlct.get("reliable") or learning == ABSENT else f"({learning})"
        return [name, str(models[name]["d"]), *(cell(name, key) for key in keys), learning]

    note = "* marks the lowest deviance, and parentheses an unreliable one. d counts parameters."
    note += " λ is the learning coefficient." * any(each["rlct"] for each in models.values())
    columns = ["Model", "d", *map(criterion_name, keys), "λ"]
    return table("Every criterion", columns, models, row, note=note)


def _listing(request: Json, models: Json) -> list[Table]:
    pairs = list(zip(models, map(model_text, request["models"]), strict=True))
    return table("The models", ["Model", "As written"], pairs, list, text=(0, 1), detail=True)


def _parameters(models: Json, leaders: list[str], level: str) -> Iterator[Table]:
    for name in leaders:
        model, title = models[name], quoted(name)
        if found := model["posterior"] or model["mle"]:
            own = estimates.split_effects(found["parameters"], model["group_effects"])[0]
            if model["posterior"]:
                title, tabulate = f"Posterior of {title}", estimates.summary_table
            else:
                title, tabulate = f"Estimates of {title}", estimates.estimate_table
            yield from tabulate(title, {**own, **found["derived"]}, level, detail=True)
