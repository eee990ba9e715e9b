"""The report of a simulation study."""

from collections.abc import Iterator
from math import floor, log10

from app.reports.content import Caution, Finding, Report, Section, Table
from app.reports.describe.charts.studies import LOSS, loss_charts, pick_charts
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
from core.criteria.names import in_prose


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
            Section("Which model is picked", [*pick_charts(sizes), *_picks(pairs)]),
            Section("Losses and criteria", [*loss_charts(sizes), *_means(pairs)]),
            Section("Estimates", _estimation(pairs, level_of(request))),
        ],
    )


def _findings(size: Json, complete: bool) -> list[Finding]:
    at, findings = f"At n = {size['n']:,}", []
    favourites: dict[str, list[str]] = {}
    for key, picks in size["picks"].items():
        shares = {name: x["mean"] for name, x in picks["shares"].items() if x["mean"] is not None}
        if shares and key != LOSS and len(size["models"]) > 1:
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
    losses = {name: x[LOSS]["value"] for name, x in size["models"].items() if x[LOSS]}
    if losses := {name: each for name, each in losses.items() if each["mean"] is not None}:
        best, *others = sorted(losses, key=lambda name: losses[name]["mean"])
        headline = f"{at}, {quoted(best)} has the lowest mean loss on new rows."
        detail = [f"Its generalization loss G is {_average(losses[best])} per row."]
        if excess := size["models"][best][LOSS]["excess"]:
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


def _picks(pairs: list[tuple[Json, str]]) -> list[Table]:
    keys = list(pairs[-1][0]["picks"]) if len(pairs[0][0]["models"]) > 1 else []

    def row(pair: tuple[Json, str]) -> list[str]:
        size, name = pair
        shares = (size["picks"][key]["shares"][name]["mean"] for key in keys)
        return [name, f"{size['n']:,}", *(fixed(each, 3) for each in shares)]

    columns = ["Model", "n", *("G" if key == LOSS else criterion_name(key) for key in keys)]
    return table("Share of replications picked", columns, pairs if keys else [], row)


def _means(pairs: list[tuple[Json, str]]) -> list[Table]:
    keys = list(pairs[0][0]["models"][pairs[0][1]]["criteria"])

    def tabulate(title: str, field: str, note: str) -> list[Table]:
        def row(pair: tuple[Json, str]) -> list[str]:
            size, name = pair
            model = size["models"][name]
            found = [
                model[LOSS],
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
