"""Reports of Bayes updates, conjugate updates and A/B tests."""

from heapq import nlargest

import numpy as np

from app.reports.content import GREY, Chart, Finding, Mark, Report, Section, Table
from app.reports.describe.warnings import cautions
from app.reports.describe.wording import (
    ABSENT,
    Json,
    clipped,
    counted,
    foremost,
    level_of,
    listed,
    moments,
    number,
    percent,
    probability,
    quoted,
    span,
    table,
)
from app.reports.keeping import Exhibits
from app.reports.optional import optional
from core.exhibits.conjugates import densities, prior_shares

_MOST_LINES, _MOST_BARS, _MOST_STEPS = 6, 12, 200
_SURE = 0.95
_MEANINGS = {"p": "success probability", "rate": "rate", "mu": "mean"}


def update(request: Json, answer: Json, exhibits: Exhibits) -> Report:
    after, steps, given = answer["posterior"], answer["steps"], request["prior"]
    weights = given if isinstance(given, dict) else dict.fromkeys(given, 1)
    total = sum(weights.values())
    before = {name: weights[name] / total for name in after}
    ranked = sorted(after, key=after.__getitem__, reverse=True)
    best, lines = ranked[0], ranked[:_MOST_LINES]
    headline = f"{quoted(best)} is the most probable, at {percent(after[best])}."
    detail = f"Before the evidence it had {percent(before[best])}."
    if len(tied := foremost(after)) > 1:
        headline = f"{_all_of(tied)} tie for the most probable, at {percent(after[best])} each."
        detail = f"Before the evidence they had {listed([percent(before[x]) for x in tied])}."
    elif len(ranked) > 1:
        detail += f" Next is {quoted(ranked[1])}, at {percent(after[ranked[1]])}."

    def hypothesis(name: str) -> list[str]:
        logarithm = answer["log_posterior"][name]
        return [name, probability(before[name]), probability(after[name]), number(logarithm)]

    def step(at: int) -> list[str]:
        each = steps[at]
        name = f"{at + 1}. {each['name']}" if each["name"] else str(at + 1)
        return [
            name,
            *(probability(each["posterior"][x]) for x in lines),
            number(each["log_evidence"]),
        ]

    bars = ranked[:_MOST_BARS]
    return Report(
        "Bayes update",
        [Finding(headline, detail, after[best] >= _SURE)],
        cautions(answer["warnings"]),
        [
            counted(len(after), "hypothesis", "hypotheses"),
            counted(len(steps), "piece of evidence", "pieces of evidence"),
            f"log evidence {number(answer['log_evidence'])}",
        ],
        [
            Section(
                "Belief",
                [
                    *_step_charts(before, steps, lines),
                    _shares_chart(
                        bars, [before[x] for x in bars], [after[x] for x in bars], len(after)
                    ),
                    *table(
                        "Hypotheses",
                        ["Hypothesis", "Prior", "Posterior", "Log posterior"],
                        ranked,
                        hypothesis,
                    ),
                    *table(
                        "After each step",
                        ["Step", *lines, "Log evidence"],
                        range(len(steps)),
                        step,
                        detail=True,
                    ),
                ],
            )
        ],
    )


def conjugate(request: Json, answer: Json, exhibits: Exhibits) -> Report:
    level, found, name = level_of(request), answer["posterior"], answer["parameter"]
    family, prior = request["family"], request["prior"]
    summaries = {name: found, "variance": answer["variance"], "next data": answer["predictive"]}
    if "categories" in found:
        means, labels = found["mean"], found["categories"]
        top = nlargest(_MOST_BARS, range(len(means)), means.__getitem__)
        share, ends = percent(means[top[0]]), map(percent, found["interval"][top[0]])
        headline = f"{quoted(labels[top[0]])} has the largest share, about {share}."
        if len(tied := foremost(dict(zip(labels, means, strict=True)))) > 1:
            headline = f"{_all_of(tied)} tie for the largest share, about {share} each."
        detail = f"The {level} interval of that share is {' to '.join(ends)}."
        before = prior_shares(prior, family)
        charts = [
            _shares_chart(
                [labels[i] for i in top],
                [before[i] for i in top],
                [means[i] for i in top],
                len(means),
            )
        ]
        summaries = {
            label: {key: found[key][i] for key in ("mean", "sd", "interval")}
            for i, label in enumerate(labels)
        }
    else:
        interval = span(found["interval"], found["sd"])
        headline = f"With {level} probability, the {_MEANINGS[name]} is from {interval}."
        detail = f"Its posterior mean is {number(found['mean'], found['sd'])}." * (
            found["mean"] is not None
        )
        charts = _conjugate_charts(prior, found["distribution"], family, name)
    detail += (
        f" The posterior, which can be the next prior, is {clipped(found['distribution'], 300)}."
    )
    evidence = f"The log evidence is {number(answer['log_evidence'])}:"
    evidence += f" the logarithm of {answer['evidence_of']}."
    return Report(
        "Conjugate update",
        [Finding(headline, detail.strip())],
        cautions(answer["warnings"]),
        [f"{family} data", f"prior {clipped(prior, 200)}"],
        [Section("Belief", [*charts, *_summaries(summaries, level, evidence)])],
    )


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
        *_summaries(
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
    found, best, meaning = answer["arms"], answer["best"], _MEANINGS[answer["parameter"]]
    first, chance = next(iter(found)), found[best]["probability_best"]
    if len(tied := foremost({arm: each["probability_best"] for arm, each in found.items()})) > 1:
        headline = f"{_all_of(tied)} tie: each is best with a probability of {percent(chance)}."
    elif chance >= _SURE:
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
    return Finding(headline, " ".join(detail), chance >= _SURE)


@optional
def _conjugate_charts(prior: str, posterior: str, family: str, name: str) -> list[Chart]:
    x, (after, first) = densities([posterior], family, prior)
    marks = [
        Mark("band", x, [0] * len(x), after),
        Mark("line", x, after, label="posterior"),
        Mark("dashed", x, first, colour=1, label="prior"),
    ]
    caption = f"The density of {name} before and after the data."
    return _density_charts("Prior against posterior", caption, marks, name, [after])


@optional
def _arm_charts(request: Json, answer: Json, ranked: list[str], level: str) -> list[Chart]:
    found, name, lines = answer["arms"], answer["parameter"], ranked[:_MOST_LINES]
    x, curves = densities(
        [found[arm]["posterior"]["distribution"] for arm in lines], request["family"]
    )
    marks = []
    for colour, (arm, y) in enumerate(zip(lines, curves, strict=True)):
        marks += [Mark("band", x, [0] * len(x), y, colour), Mark("line", x, y, (), colour, arm)]
    caption = f"The density of {name} in each arm.{_some(len(lines), len(ranked))}"
    charts = _density_charts("Posteriors", caption, marks, name, curves)

    bars, first = ranked[:_MOST_BARS], next(iter(found))
    colours = {arm: lines.index(arm) if arm in lines else GREY for arm in bars}
    chances = [found[arm]["probability_best"] for arm in bars]
    marks = [
        Mark("blocks", [0], [row], [chances[row]], colours[arm]) for row, arm in enumerate(bars)
    ]
    caption = f"The probability that each arm is the best.{_some(len(bars), len(ranked))}"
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


@optional
def _step_charts(before: Json, steps: list[Json], names: list[str]) -> list[Chart]:
    if not steps:
        return []
    beliefs = [before, *(each["posterior"] for each in steps)]
    x = np.unique(np.linspace(0, len(steps), _MOST_STEPS).round().astype(int)).tolist()
    marks = []
    for colour, name in enumerate(names):
        y = [beliefs[at][name] for at in x]
        marks.append(Mark("line", x, y, colour=colour, label=name))
        marks += [Mark("points", x, y, colour=colour)] * (len(x) <= 20)
    caption = f"Step 0 is the prior.{_some(len(names), len(before))}"
    return [
        Chart(
            "Step by step",
            caption,
            marks,
            "Step",
            "Probability",
            y_range=(-0.03, 1.03),
            whole_x=True,
        )
    ]


def _shares_chart(names: list[str], before: list[float], after: list[float], count: int) -> Chart:
    rows = range(len(names))
    marks = [
        Mark("blocks", [0] * len(rows), rows, after, label="posterior"),
        Mark("rings", before, rows, colour=1, label="prior"),
    ]
    caption = f"Each probability before and after the data.{_some(len(names), count)}"
    values = list(map(percent, after))
    return Chart(
        "Prior against posterior", caption, marks, "Probability", rows=names, values=values
    )


def _density_charts(
    title: str, caption: str, marks: list[Mark], name: str, curves: list
) -> list[Chart]:
    """A density may be infinite at an end of its range, so the top ignores the ends."""
    if not (peak := np.nan_to_num(curves)[:, 1:-1].max(initial=0)):
        return []  # too narrow or too wide for floating point
    return [Chart(title, caption, marks, name, "Density", y_ticks=(), y_range=(0, 1.08 * peak))]


def _summaries(found: Json, level: str, note: str = "", title: str = "Posterior") -> list[Table]:
    def row(name: str) -> list[str]:
        return [name, *moments(found[name]), found[name].get("distribution", ABSENT)]

    columns = ["Name", "Mean", f"{level} interval", "SD", "Distribution"]
    return table(title, columns, [x for x in found if found[x]], row, text=(0, 4), note=note)


def _change(share: float | None) -> str:
    if share is None:
        return "unbounded"
    return f"{share:+.1%}" if 0.001 <= abs(share) < 100 else f"{100 * share:+.3g}%"


def _all_of(names: list[str]) -> str:
    return listed(list(map(quoted, names)))


def _some(shown: int, count: int) -> str:
    return f" The {shown} most probable of {count:,} are drawn." if shown < count else ""
