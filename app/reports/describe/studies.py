"""The report of a simulation study."""

from collections.abc import Iterator
from itertools import islice
from math import floor, inf, log10

from app.reports.content import Caution, Chart, Finding, Mark, Numbers, Report, Section, Table
from app.reports.describe.fits import model_text
from app.reports.describe.warnings import cautions
from app.reports.describe.wording import (
    ABSENT,
    Json,
    counted,
    criterion_name,
    fixed,
    foremost,
    level_of,
    listed,
    number,
    quoted,
    table,
)
from app.reports.keeping import Exhibits
from app.reports.optional import optional
from core.criteria.names import EVIDENCE, PREDICTION, in_prose

Averages = dict[str, list[Json | None]]  # by model

_MOST_LINES = 7
_LOSS = "generalization_loss"


def study(request: Json, answer: Json, exhibits: Exhibits) -> Report:
    sizes = sorted((each for each in answer["sizes"] if each["replications"]), key=lambda x: x["n"])
    facts = [
        f"truth {model_text(request['truth']['model'])}",
        counted(len(request["models"]), "model"),
    ]
    if not sizes:
        finding = Finding("No replication was completed.", "The warnings say why.", sure=False)
        return Report("Simulation study", [finding], _cautions(answer), facts)
    facts.append(f"n = {listed([format(each['n'], ',') for each in sizes])}")
    facts.append(counted(min(each["replications"] for each in sizes), "replication"))
    pairs = [(size, name) for size in sizes for name in size["models"]]
    return Report(
        "Simulation study",
        _findings(sizes[-1], answer["complete"]),
        _cautions(answer),
        facts,
        [
            Section("Which model is picked", [*_pick_charts(sizes), *_picks(pairs)]),
            Section("Losses and criteria", [*_loss_charts(sizes), *_means(pairs)]),
            Section("Estimates", _estimation(pairs, level_of(request))),
        ],
    )


def _findings(size: Json, complete: bool) -> list[Finding]:
    at, findings = f"At n = {size['n']:,}", []
    favourites: dict[str, list[str]] = {}
    for key, picks in size["picks"].items():
        shares = {name: x["mean"] for name, x in picks["shares"].items() if x["mean"] is not None}
        if shares and key != _LOSS and len(size["models"]) > 1:
            for name in (tied := foremost(shares)):
                share = f"{shares[name]:.0%}{', tied' * (len(tied) > 1)}"
                favourites.setdefault(name, []).append(f"{in_prose(key)} ({share})")
    if favourites:
        agree = len(favourites) == 1
        headline = f"{at}, the criteria have no one favourite."
        if agree:
            headline = f"{at}, every criterion picks {quoted(next(iter(favourites)))} most often."
        detail = [
            f"{quoted(name)} is the favourite of {listed(x)}." for name, x in favourites.items()
        ]
        findings.append(Finding(headline, " ".join(detail), agree and complete))
    losses = {name: x[_LOSS]["value"] for name, x in size["models"].items() if x[_LOSS]}
    if losses := {name: each for name, each in losses.items() if each["mean"] is not None}:
        best, *others = sorted(losses, key=lambda name: losses[name]["mean"])
        headline = f"{at}, {quoted(best)} has the lowest mean loss on new rows."
        detail = [f"Its generalization loss G is {_average(losses[best])} per row."]
        if excess := size["models"][best][_LOSS]["excess"]:
            detail.append(f"That is {_average(excess)} above the truth's own.")
        detail += [f"Next is {quoted(x)}, at {_average(losses[x])}." for x in others[:1]]
        findings.append(Finding(headline, " ".join(detail), complete))
    done = f"{at}, the study completed {counted(size['replications'], 'replication')}."
    return findings or [
        Finding(done, "The tables give each mean with its standard error.", complete)
    ]


def _cautions(answer: Json) -> list[Caution]:
    def about() -> Iterator[tuple[str, Caution]]:
        messages: dict[tuple[str, str], str] = {}  # those of one cause differ only in their figures
        for size in answer["sizes"]:
            for name, model in size["models"].items():
                yield from ((quoted(name), Caution(**each)) for each in model["warnings"])
                for key, quantity in model["criteria"].items():
                    for cause in quantity["causes"]:
                        message = messages.setdefault(
                            (name, cause["code"]), f"In the first case: {cause['message']}"
                        )
                        often = f"{counted(cause['count'], 'time')} at n = {size['n']:,}"
                        subject = f"{criterion_name(key)} of {quoted(name)} ({often})"
                        yield subject, Caution(cause["code"], message)

    return cautions(answer["warnings"], about())


@optional
def _pick_charts(sizes: list[Json]) -> list[Chart]:
    names, picks = list(sizes[0]["models"]), sizes[-1]["picks"]
    titles = {key: _title(key) for key in (_LOSS, *PREDICTION, *EVIDENCE) if key in picks}
    if len(names) < 2 or not titles:
        return []

    def shares(found: list[Json]) -> dict[str, list[Json | None]]:
        return {name: [each["shares"][name] for each in found] for name in names}

    label, caption = "Share of replications", "How often each model is the lowest."
    if len(sizes) == 1:
        found, marks = shares([picks[key] for key in titles]), []
        for colour, (name, means, lower, upper) in enumerate(_series(found, 0, 1)):
            y = [row + 0.25 * (colour % 3 - 1) for row in range(len(titles))]
            marks += [
                Mark("spans", lower, y, upper, colour),
                Mark("points", means, y, (), colour, name),
            ]
        caption += _about(found)
        return [Chart("Picks", caption, marks, label, rows=list(titles.values()))]
    return [
        _by_size(title, caption, label, sizes, shares([x["picks"][key] for x in sizes]), True)
        for key, title in titles.items()
    ]


@optional
def _loss_charts(sizes: list[Json]) -> list[Chart]:
    def chart(title: str, caption: str, label: str, key: str, field: str) -> Chart:
        found = {
            name: [(size["models"][name][key] or {}).get(field) for size in sizes]
            for name in sizes[0]["models"]
        }
        if len(sizes) > 1:
            return _by_size(title, caption, label, sizes, found)
        series, marks = list(_series(found)), []
        for row, (_, means, lower, upper) in enumerate(series):
            marks += [
                Mark("spans", lower, [row], upper, row),
                Mark("points", means, [row], (), row),
            ]
        rows, values = [x[0] for x in series], [number(x[1][0]) for x in series]
        return Chart(title, caption + _about(found), marks, label, rows=rows, values=values)

    charts = [
        chart(
            "Generalization loss",
            "On new rows, above the truth's.",
            "Excess per row",
            _LOSS,
            "excess",
        ),
        chart("Learning coefficient", "In a regular model it tends to d/2.", "λ", "rlct", "value"),
    ]
    return [x for x in charts if any(v is not None for mark in x.marks for v in mark.to)]


def _by_size(
    title: str, caption: str, label: str, sizes: list[Json], found: Averages, is_share: bool = False
) -> Chart:
    n, marks = [size["n"] for size in sizes], []
    for colour, (name, means, lower, upper) in enumerate(_series(found, *(0, 1) * is_share)):
        marks += [Mark("whiskers", n, lower, upper, colour), Mark("points", n, means, (), colour)]
        marks.append(Mark("line", n, means, (), colour, name))
    ticks, apart = n[:1], (n[-1] / n[0]) ** 0.17
    for each in n[1:]:
        ticks += [each] * (each > ticks[-1] * apart)
    return Chart(
        title,
        caption + _about(found),
        marks,
        "Rows in a sample",
        label,
        x_ticks=ticks,
        y_range=(-0.04, 1.04) if is_share else (None, None),
        log_x=True,
    )


def _series(
    found: Averages, least: float = -inf, most: float = inf
) -> Iterator[tuple[str, Numbers, Numbers, Numbers]]:
    """For each of the first few models: its name, its means, and the ends of their bars."""

    def end(average: Json | None, errors: int) -> float | None:
        if not average or average["mean"] is None:
            return None
        return float(min(max(average["mean"] + errors * (average["se"] or 0), least), most))

    for name, averages in islice(found.items(), _MOST_LINES):
        means, lower, upper = ([end(x, errors) for x in averages] for errors in (0, -2, 2))
        yield name, means, lower, upper


def _about(found: Averages) -> str:
    some = f" The first {_MOST_LINES} models are drawn." * (len(found) > _MOST_LINES)
    return f" Bars reach two standard errors.{some}"


def _title(key: str) -> str:
    return "G, the real loss" if key == _LOSS else criterion_name(key)


def _picks(pairs: list[tuple[Json, str]]) -> list[Table]:
    keys = list(pairs[-1][0]["picks"]) if len(pairs[0][0]["models"]) > 1 else []

    def row(pair: tuple[Json, str]) -> list[str]:
        size, name = pair
        shares = (size["picks"][key]["shares"][name]["mean"] for key in keys)
        return [name, f"{size['n']:,}", *(fixed(each, 3) for each in shares)]

    columns = ["Model", "n", *("G" if key == _LOSS else criterion_name(key) for key in keys)]
    return table("Share of replications picked", columns, pairs if keys else [], row)


def _means(pairs: list[tuple[Json, str]]) -> list[Table]:
    keys = list(pairs[0][0]["models"][pairs[0][1]]["criteria"])

    def tabulate(title: str, field: str, note: str) -> list[Table]:
        def row(pair: tuple[Json, str]) -> list[str]:
            size, name = pair
            model = size["models"][name]
            found = [
                model[_LOSS],
                model["training_loss"],
                *map(model["criteria"].get, keys),
                model["rlct"],
            ]
            return [name, f"{size['n']:,}", *(_average(each and each[field]) for each in found)]

        columns = ["Model", "n", "G", "T", *map(criterion_name, keys), "λ"]
        found = table(title, columns, pairs, row, note=note)
        return [each for each in found if len(each.columns) > 2]

    scale = (
        "± one standard error. BIC, WBIC and the free energy are in nats, and other losses per row."
    )
    bias = "Against G or, for BIC and WBIC, against the free energy."
    return [*tabulate("Means", "value", scale), *tabulate("Bias of each criterion", "error", bias)]


def _estimation(pairs: list[tuple[Json, str]], level: str) -> list[Table]:
    found = [
        (name, size["n"], parameter, each)
        for size, name in pairs
        for parameter, each in (size["models"][name]["mle"] or {}).items()
    ]

    def row(item: tuple[str, int, str, Json]) -> list[str]:
        name, n, parameter, each = item
        return [
            name,
            parameter,
            f"{n:,}",
            number(each["true_value"]),
            _average(each["estimate"]),
            _average(each["bias"]),
            _average(each["variance"]),
            number(each["inverse_fisher"]),
            _average(each["coverage"]),
        ]

    columns = ["Model", "Parameter", "n", "Truth", "Mean", "Bias", "Variance", "Inverse Fisher"]
    columns.append(f"Coverage of {level}")
    return table("Maximum likelihood", columns, found, row, text=(0, 1), detail=True)


def _average(found: Json | None) -> str:
    if not found or found["mean"] is None:
        return ABSENT
    mean, se = found["mean"], found["se"]
    if not se or not 1e-7 < se < 1e7:
        return number(mean) + (f" ± {number(se)}" if se else "")
    decimals = max(1 - floor(log10(se)), 0)
    return f"{fixed(mean, decimals)} ± {fixed(se, decimals)}"
