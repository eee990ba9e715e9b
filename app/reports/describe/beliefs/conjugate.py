"""The report of a conjugate update."""

from heapq import nlargest

from app.reports.content import Chart, Finding, Mark, Report, Section
from app.reports.describe.beliefs.shared import (
    MEANINGS,
    MOST_BARS,
    all_of,
    density_charts,
    shares_chart,
    summary_tables,
)
from app.reports.describe.warnings import cautions
from app.reports.describe.wording import (
    Json,
    clipped,
    foremost,
    level_of,
    number,
    percent,
    quoted,
    span,
)
from app.reports.keeping import Exhibits
from app.reports.optional import optional
from core.exhibits.conjugates import densities, prior_shares


def conjugate(request: Json, answer: Json, exhibits: Exhibits) -> Report:
    level, found, name = level_of(request), answer["posterior"], answer["parameter"]
    family, prior = request["family"], request["prior"]
    summaries = {name: found, "variance": answer["variance"], "next data": answer["predictive"]}
    if "categories" in found:
        means, labels = found["mean"], found["categories"]
        top = nlargest(MOST_BARS, range(len(means)), means.__getitem__)
        share, ends = percent(means[top[0]]), map(percent, found["interval"][top[0]])
        headline = f"{quoted(labels[top[0]])} has the largest share, about {share}."
        if len(tied := foremost(dict(zip(labels, means, strict=True)))) > 1:
            headline = f"{all_of(tied)} tie for the largest share, about {share} each."
        detail = f"The {level} interval of that share is {' to '.join(ends)}."
        before = prior_shares(prior, family)
        charts = [
            shares_chart(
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
        headline = f"With {level} probability, the {MEANINGS[name]} is from {interval}."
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
        [Section("Belief", [*charts, *summary_tables(summaries, level, evidence)])],
    )


@optional
def _conjugate_charts(prior: str, posterior: str, family: str, name: str) -> list[Chart]:
    x, (after, first) = densities([posterior], family, prior)
    marks = [
        Mark("band", x, [0] * len(x), after),
        Mark("line", x, after, label="posterior"),
        Mark("dashed", x, first, colour=1, label="prior"),
    ]
    caption = f"The density of {name} before and after the data."
    return density_charts("Prior against posterior", caption, marks, name, [after])
