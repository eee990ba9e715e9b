"""The report of a Bayes update."""

import numpy as np

from app.reports.content import Chart, Finding, Mark, Report, Section
from app.reports.describe.beliefs.shared import (
    MOST_BARS,
    MOST_LINES,
    SURE,
    all_of,
    if_some,
    shares_chart,
)
from app.reports.describe.warnings import cautions
from app.reports.describe.wording import (
    Json,
    counted,
    foremost,
    listed,
    number,
    percent,
    probability,
    quoted,
    table,
)
from app.reports.keeping import Exhibits
from app.reports.optional import optional

_MOST_STEPS = 200


def update(request: Json, answer: Json, exhibits: Exhibits) -> Report:
    after, steps, given = answer["posterior"], answer["steps"], request["prior"]
    weights = given if isinstance(given, dict) else dict.fromkeys(given, 1)
    total = sum(weights.values())
    before = {name: weights[name] / total for name in after}
    ranked = sorted(after, key=after.__getitem__, reverse=True)
    best, lines = ranked[0], ranked[:MOST_LINES]
    headline = f"{quoted(best)} is the most probable, at {percent(after[best])}."
    detail = f"Before the evidence it had {percent(before[best])}."
    if len(tied := foremost(after)) > 1:
        headline = f"{all_of(tied)} tie for the most probable, at {percent(after[best])} each."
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

    bars = ranked[:MOST_BARS]
    return Report(
        "Bayes update",
        [Finding(headline, detail, after[best] >= SURE)],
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
                    shares_chart(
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
    caption = f"Step 0 is the prior.{if_some(len(names), len(before))}"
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
