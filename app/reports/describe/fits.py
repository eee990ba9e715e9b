"""Reports of one model's MLE and posterior."""

from app.reports.content import Chart, Finding, Report, Section, Table
from app.reports.describe import estimates
from app.reports.describe.charts.diagnostics import marginal_charts, path_charts, trace_charts
from app.reports.describe.charts.fit import fit_charts
from app.reports.describe.charts.replicates import replicate_charts
from app.reports.describe.criteria import criteria_table
from app.reports.describe.warnings import bounded, cautions, of_model
from app.reports.describe.wording import (
    Json,
    clipped,
    counted,
    fixed,
    level_of,
    listed,
    quoted,
    table,
)
from app.reports.keeping import ONLY, Exhibits
from core.exhibits.fitted import thinned_path


def mle(request: Json, answer: Json, exhibits: Exhibits) -> Report:
    level, shown = level_of(request), exhibits.get(ONLY, {})
    missing = [quoted(name) for name, x in answer["parameters"].items() if x["estimate"] is None]
    if not answer["converged"]:
        headline = "No maximum of the likelihood was confirmed. Do not rely on these estimates."
    else:
        headline = (
            f"The best fit was found, with a log-likelihood of {fixed(answer['log_likelihood'])}."
        )
    detail = estimates.in_words(answer["parameters"], answer["derived"], level)
    detail += f" No estimate exists for {listed(missing)}." * bool(missing)
    if request["model"].get("priors") and not answer["group_effects"]:
        detail += " The priors only bound these estimates; the posterior gives them their weight."
    steps = shown.get("path") or thinned_path(answer["trace"] or [])
    return Report(
        titled("Maximum likelihood", answer),
        [Finding(headline, detail.strip(), answer["converged"] and not missing)],
        bounded(of_model(answer, answer["criteria"])),
        [*model_facts(request["model"], answer), counted(answer["iterations"], "iteration")],
        [
            Section(
                "Estimates", [*estimate_charts(shown, answer, level), *mle_tables(answer, level)]
            ),
            effects_section(answer["effects"], answer, level),
            Section("Criteria", criteria_table(answer["criteria"])),
            Section("The optimizer", path_charts(steps)),
        ],
    )


def posterior(request: Json, answer: Json, exhibits: Exhibits) -> Report:
    level = level_of(request)
    facts = model_facts(request["model"], answer)
    if answer["inverse_temperature"] != 1:
        facts.append(f"inverse temperature {answer['inverse_temperature']:g}")
    return Report(
        titled("Posterior", answer),
        [_posterior_finding(answer, level)],
        cautions(answer["warnings"]),
        facts,
        posterior_sections(answer, answer, exhibits.get(ONLY, {}), level),
    )


def titled(kind: str, answer: Json) -> str:
    return f"{kind}: {clipped(answer['name'], 200)}" if answer["name"] else kind


def model_text(model: Json) -> str:
    text = model.get("formula") or model.get("likelihood") or model.get("log_likelihood") or ""
    options = [model.get("family"), model.get("link") and f"{model['link']} link"]
    options += [f"{name} {side}" for name, side in (model.get("formulas") or {}).items()]
    options.append((model.get("components") or 1) > 1 and f"{model['components']} components")
    return clipped(", ".join(filter(None, [" ".join(text.split()), *options])), 300)


def model_facts(model: Json, answer: Json) -> list[str]:
    facts = [model_text(model), counted(answer["n"], "row"), counted(answer["d"], "parameter")]
    kinds = (answer["censored"] or {}).items()
    return facts + [f"{n:,} {kind}-censored" for kind, n in kinds if n and kind != "none"]


def estimate_charts(shown: Json, summary: Json, level: str) -> list[Chart]:
    return [
        *fit_charts(shown, level),
        *replicate_charts(shown, level),
        *estimates.interval_charts({**summary["parameters"], **summary["derived"]}, level),
    ]


def mle_tables(
    fit: Json, level: str, title: str = "Parameters", detail: bool = False
) -> list[Table]:
    return [
        *estimates.estimate_table(title, fit["parameters"], level, detail),
        *estimates.estimate_table("Derived quantities", fit["derived"], level, detail),
    ]


def effects_section(parameters: Json, answer: Json, level: str) -> Section:
    effects = estimates.split_effects(parameters, answer["group_effects"])[1]
    found = {name: each for term in effects.values() for name, each in term.items()}
    is_mle = any("estimate" in each for each in found.values())
    tabulate = estimates.estimate_table if is_mle else estimates.summary_table
    tables = tabulate("Each group's effect", found, level, detail=True)
    return Section("Group effects", [*estimates.effect_charts(effects, level), *tables])


def _posterior_finding(answer: Json, level: str) -> Finding:
    if answer["diagnostics"] is None:
        return Finding("The posterior does not exist.", "The warnings say why.", sure=False)
    own = estimates.split_effects(answer["parameters"], answer["group_effects"])[0]
    draws = counted(answer["diagnostics"]["draws"], "draw")
    if answer["converged"]:
        tempered = "tempered " * (answer["inverse_temperature"] != 1)
        headline = f"Sampling converged, with {draws} from the {tempered}posterior."
    else:
        headline = f"Sampling did not converge in {draws}. Do not rely on these summaries."
    return Finding(headline, estimates.in_words(own, answer["derived"], level), answer["converged"])


def posterior_sections(summary: Json, answer: Json, shown: Json, level: str) -> list[Section]:
    own = estimates.split_effects(summary["parameters"], answer["group_effects"])[0]
    charts = estimate_charts(shown, {**summary, "parameters": own}, level)
    tables = estimates.summary_table("Parameters", own, level)
    tables += estimates.summary_table("Derived quantities", summary["derived"], level)
    priors = table(
        "Priors", ["Name", "Prior"], answer["priors"].items(), list, text=(0, 1), detail=True
    )
    return [
        Section("Estimates", [*charts, *tables]),
        effects_section(summary["parameters"], answer, level),
        Section("Prior against posterior", [*marginal_charts(shown), *priors]),
        Section("Traces", trace_charts(shown)),
    ]
