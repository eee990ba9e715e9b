"""The report of a simulation study."""

from collections.abc import Callable, Iterator

from app.reports.content import GREY, Caution, Chart, Finding, Mark, Report, Section, Table
from app.reports.describe.fits import model_text
from app.reports.describe.wording import (
    ABSENT,
    Json,
    cautions,
    counted,
    criterion_name,
    fixed,
    level_of,
    listed,
    number,
    percent,
    quoted,
    table,
)
from app.reports.keeping import Exhibits
from core.criteria.names import EVIDENCE, PREDICTION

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
            name = max(shares, key=shares.__getitem__)
            favourites.setdefault(name, []).append(
                f"{criterion_name(key)} ({percent(shares[name])})"
            )
    if favourites:
        agree = len(favourites) == 1
        headline = f"{at}, the criteria favour different models."
        if agree:
            headline = f"{at}, every criterion picks {quoted(next(iter(favourites)))} most often."
        detail = [
            f"{quoted(name)} is the favourite of {listed(x)}." for name, x in favourites.items()
        ]
        findings.append(Finding(headline, " ".join(detail), agree and complete))
    losses = {name: x[_LOSS]["value"] for name, x in size["models"].items() if x[_LOSS]}
    if losses := {name: each for name, each in losses.items() if each["mean"] is not None}:
        best = min(losses, key=lambda name: losses[name]["mean"])
        headline = f"{at}, {quoted(best)} has the lowest mean loss on new rows."
        detail = [f"Its generalization loss G is {_average(losses[best])} per row."]
        if excess := size["models"][best][_LOSS]["excess"]:
            detail.append(f"That is {_average(excess)} above the truth's own.")
        findings.append(Finding(headline, " ".join(detail), complete))
    done = f"{at}, the study completed {counted(size['replications'], 'replication')}."
    return findings or [
        Finding(done, "The tables give each mean with its standard error.", complete)
    ]


def _cautions(answer: Json) -> list[Caution]:
    def about() -> Iterator[tuple[str, Json]]:
        messages: dict[tuple[str, str], str] = {}  # those of one cause differ only in their figures
        for size in answer["sizes"]:
            for name, model in size["models"].items():
                yield from ((quoted(name), each) for each in model["warnings"])
                for key, quantity in model["criteria"].items():
                    for cause in quantity["causes"]:
                        message = messages.setdefault((name, cause["code"]), cause["message"])
                        often = f"{counted(cause['count'], 'time')} at n = {size['n']:,}"
                        subject = f"{criterion_name(key)} of {quoted(name)} ({often})"
                        yield subject, {"code": cause["code"], "message": message}

    return cautions(answer["warnings"], about())


def _pick_charts(sizes: list[Json]) -> list[Chart]:
    picks = sizes[-1]["picks"]
    if len(sizes[-1]["models"]) < 2:
        return []
    order = [key for key in (_LOSS, *PREDICTION, *EVIDENCE) if key in picks]
    return [
        _by_size(
            "Really best (G)" if key == _LOSS else criterion_name(key),
            "How often each model "
            + ("predicts new rows best." if key == _LOSS else "is the lowest."),
            "Share of replications",
            sizes,
            lambda size, name, key=key: size["picks"].get(key, {}).get("shares", {}).get(name),  # type: ignore[misc]
            is_share=True,
        )
        for key in order
    ]


def _loss_charts(sizes: list[Json]) -> list[Chart]:
    def part(key: str, field: str) -> Callable[[Json, str], Json | None]:
        return lambda size, name: (size["models"][name][key] or {}).get(field)

    wanted = [
        (
            "Generalization loss",
            "Loss on new rows, above the truth's own.",
            "Excess per row",
            part(_LOSS, "excess"),
        ),
        ("Learning coefficient", "In a regular model it tends to d/2.", "λ", part("rlct", "value")),
    ]
    charts = [_by_size(title, caption, y, sizes, read) for title, caption, y, read in wanted]
    return [chart for chart in charts if chart.marks]


def _by_size(
    title: str,
    caption: str,
    label: str,
    sizes: list[Json],
    read: Callable[[Json, str], Json | None],
    is_share: bool = False,
) -> Chart:
    """A line for each model or, where there is one size, a row."""
    every = list(sizes[0]["models"])
    names, n, marks, values = every[:_MOST_LINES], [size["n"] for size in sizes], [], []
    for at, name in enumerate(names):
        found = [read(size, name) or {"mean": None, "se": None} for size in sizes]
        means = [each["mean"] for each in found]
        values.append(number(means[0]))
        if all(mean is None for mean in means):
            continue
        lower, upper = (
            [None if x["se"] is None else x["mean"] + side * x["se"] for x in found]
            for side in (-2, 2)
        )
        if len(sizes) == 1:
            marks += [Mark("spans", lower, [at], upper, at), Mark("points", means, [at], (), at)]
        else:
            marks += [Mark("whiskers", n, lower, upper, at), Mark("points", n, means, (), at)]
            marks.append(Mark("line", n, means, (), at, name))
    caption += " Bars are two standard errors."
    caption += f" The first {len(names)} models are drawn." * (len(every) > len(names))
    if len(sizes) == 1:
        marks += [Mark("upright", [0, 1], colour=GREY)] * is_share
        return Chart(title, caption, marks, label, rows=names, values=values)
    y_range = (-0.04, 1.04) if is_share else (None, None)
    return Chart(
        title, caption, marks, "Rows in a sample", label, x_ticks=n, y_range=y_range, log_x=True
    )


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
    error = "" if found["se"] is None else f" ± {found['se']:.2g}"
    return number(found["mean"], found["se"]) + error
