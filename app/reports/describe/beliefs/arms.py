"""The report of an A/B test."""

from app.reports.content import GREY, Chart, Finding, Mark, Report, Section, Table
from app.reports.describe.beliefs.shared import (
    MEANINGS,
    MOST_BARS,
    MOST_LINES,
    SURE,
    all_of,
    density_charts,
    if_some,
    summary_tables,
)
from app.reports.describe.warnings import cautions
from app.reports.describe.wording import (
    Json,
    counted,
    foremost,
    level_of,
    number,
    percent,
    probability,
    quoted,
    span,
    table,
)
from app.reports.keeping import Exhibits
from app.reports.optional import optional
from core.exhibits.conjugates import densities


def arms(request: Json, answer: Json, exhibits: Exhibits) -> Report:
    level, found, name = level_of(request), answer["arms"], answer["parameter"]
    first = next(iter(found))

    def standing(arm: str) -> list[str]:
        each = found[arm]
        return [arm, probability(each["probability_best"]), number(each["expected_loss"])]

    def against_first(arm: str) -> list[str]:
        each = found[arm]
        gaps = [
            (number(x["median"]), span(x["interval"])) for x in (each["lift"], each["difference"])
        ]
        return [arm, probability(each["probability_beats_first"]), *gaps[0], *gaps[1]]

    ranked = sorted(found, key=lambda arm: -found[arm]["probability_best"])
    columns = ["Arm", "Probability better", "Median lift", f"{level} interval"]
    columns += ["Median difference", f"{level} interval"]
    blocks: list[Table | Chart] = [
        *_arm_charts(request, answer, ranked, level),
        *table("Standing", ["Arm", "Probability best", "Expected loss"], ranked, standing),
        *table(
            f"Against {quoted(first)}",
            columns,
            [x for x in ranked if x != first],
            against_first,
            note="A lift of 0.25 is 25% higher.",
        ),
        *summary_tables(
            {arm: found[arm]["posterior"] for arm in ranked}, level, title=f"Posterior of {name}"
        ),
    ]
    return Report(
        "A/B test",
        [_arms_finding(answer, ranked, level)],
        cautions(answer["warnings"]),
        [
            counted(len(found), "arm"),
            f"{request['family']} data",
            f"{request.get('better', 'higher')} is better",
        ],
        [Section("Arms", blocks)],
    )


def _arms_finding(answer: Json, ranked: list[str], level: str) -> Finding:
    found, best, meaning = answer["arms"], answer["best"], MEANINGS[answer["parameter"]]
    first, chance = next(iter(found)), found[best]["probability_best"]
    if len(tied := foremost({arm: each["probability_best"] for arm, each in found.items()})) > 1:
        headline = f"{all_of(tied)} tie: each is best with a probability of {percent(chance)}."
    elif chance >= SURE:
        headline = f"{quoted(best)} is best, with a probability of {percent(chance)}."
    else:
        headline = f"{quoted(best)} leads, but its probability of being best is only"
        headline += f" {percent(chance)}."
    detail = []
    other = next(arm for arm in (best, *ranked) if arm != first)  # lifts are over the first
    if (lift := found[other]["lift"])["median"] is not None:
        detail.append(
            f"The lift of {quoted(other)} over {quoted(first)}, a relative change in the {meaning},"
            f" is {_change(lift['median'])}"
            f" ({level} interval {' to '.join(map(_change, lift['interval']))})."
        )
    if (loss := found[best]["expected_loss"]) is not None:
        detail.append(f"Choosing {quoted(best)} has an expected loss of {number(loss)}")
        detail.append(f"in the {meaning}.")
    return Finding(headline, " ".join(detail), chance >= SURE)


@optional
def _arm_charts(request: Json, answer: Json, ranked: list[str], level: str) -> list[Chart]:
    found, name, lines = answer["arms"], answer["parameter"], ranked[:MOST_LINES]
    x, curves = densities(
        [found[arm]["posterior"]["distribution"] for arm in lines], request["family"]
    )
    marks = []
    for colour, (arm, y) in enumerate(zip(lines, curves, strict=True)):
        marks += [Mark("band", x, [0] * len(x), y, colour), Mark("line", x, y, (), colour, arm)]
    caption = f"The density of {name} in each arm.{if_some(len(lines), len(ranked))}"
    charts = density_charts("Posteriors", caption, marks, name, curves)

    bars, first = ranked[:MOST_BARS], next(iter(found))
    colours = {arm: lines.index(arm) if arm in lines else GREY for arm in bars}
    chances = [found[arm]["probability_best"] for arm in bars]
    marks = [
        Mark("blocks", [0], [row], [chances[row]], colours[arm]) for row, arm in enumerate(bars)
    ]
    caption = f"The probability that each arm is the best.{if_some(len(bars), len(ranked))}"
    values, ticks = list(map(percent, chances)), [0, 0.25, 0.5, 0.75, 1]
    charts.append(
        Chart("Probability of being best", caption, marks, rows=bars, values=values, x_ticks=ticks)
    )

    rivals, marks = [arm for arm in bars if arm != first], [Mark("upright", [0], colour=GREY)]
    for row, arm in enumerate(rivals):
        gap, colour = found[arm]["difference"], colours[arm]
        marks.append(Mark("spans", gap["interval"][:1], [row], gap["interval"][1:], colour))
        marks.append(Mark("points", [gap["median"]], [row], colour=colour))
    caption = f"Each arm's {name} less that of the first, with its {level} interval."
    values = [number(found[arm]["difference"]["median"]) for arm in rivals]
    title = f"Difference from {quoted(first)}"
    return [*charts, Chart(title, caption, marks, rows=rivals, values=values)]


def _change(share: float | None) -> str:
    if share is None:
        return "unbounded"
    return f"{share:+.1%}" if 0.001 <= abs(share) < 100 else f"{100 * share:+.3g}%"
