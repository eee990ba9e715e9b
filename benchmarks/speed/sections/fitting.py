"""Maximum likelihood: large GLMs, large mixed models, and small fits of several kinds."""

from collections.abc import Callable, Iterator
from functools import partial

from benchmarks.speed import cases, credence
from benchmarks.speed.cases import Case, about
from benchmarks.speed.peers import Fit
from benchmarks.speed.section import Bench, Row, Section, Target, each, figure, ms
from core.mle import MleResult, fit_mle

INLINE_ROWS = 10_000  # more are uploaded first
LOG_LIKELIHOOD_GAP = 0.01
ESTIMATE_GAP = 0.05  # standard errors


def measure(peers: Callable[[Case], dict[str, Fit]], bench: Bench, case: Case) -> Row:
    small = len(case.data["y"]) <= INLINE_ROWS
    request = case.request() if small else credence.stored(bench.client, case)
    answer, http_seconds = credence.over_http(bench.client, "mle", request)
    ours, seconds = credence.from_python(fit_mle, case)
    row = Row({"model": case.title, "HTTP": ms(http_seconds), "Python": ms(seconds)})
    if not ours.converged:
        row.doubts.append("Credence says that it did not converge")
    elif abs(answer["log_likelihood"] - ours.log_likelihood) > 1e-6:
        row.doubts.append("HTTP and Python found different maxima")
    if bench.peers:
        fits = peers(case)
        row.figure = min(fit.seconds for fit in fits.values()) / seconds
        row.cells["peers"] = ", ".join(f"{ms(fit.seconds)} ({name})" for name, fit in fits.items())
        row.cells["Python's lead"] = figure(row.figure, "×")
        row.doubts += [d for name, fit in fits.items() for d in disagreements(ours, name, fit)]
    return row


def disagreements(ours: MleResult, peer: str, fit: Fit) -> Iterator[str]:
    height = fit.log_likelihood
    if height is not None and not abs(ours.log_likelihood - height) <= LOG_LIKELIHOOD_GAP:
        yield f"the log-likelihood is {ours.log_likelihood:.3f}, and {height:.3f} in {peer}"
    for name, theirs in fit.estimates.items():
        found = ours.parameters[name]
        if not abs(found.estimate - theirs) <= ESTIMATE_GAP * found.se:
            yield f"`{name}` is {found.estimate:.6g}, and {theirs:.6g} in {peer}"


def _in_python(case: Case) -> dict[str, Fit]:
    from benchmarks.speed.peers import fitters

    return fitters.large(case) if len(case.data["y"]) > INLINE_ROWS else fitters.small(case)


def _in_r(case: Case) -> dict[str, Fit]:
    from benchmarks.speed.peers import lme4

    return {"lme4": lme4.fit(case)}


GLM = Section(
    each(
        partial(measure, _in_python),
        {
            "logistic": lambda rng: cases.glm(rng, "bernoulli", 10**6, 25),
            "poisson": lambda rng: cases.glm(rng, "poisson", 10**6, 25),
            "linear": lambda rng: cases.glm(rng, "normal", 10**6, 25),
        },
    ),
    [Target("MLE of a large GLM, beside the faster of statsmodels and glum", min, 3)],
)
MIXED = Section(
    each(
        partial(measure, _in_r),
        {
            "intercepts": lambda rng: cases.intercepts(rng, "normal", 10**5, about(rng, 3000)),
            "slopes": lambda rng: cases.slopes(rng, 10**5, about(rng, 2000)),
            "crossed": lambda rng: cases.crossed(rng, 10**5, about(rng, 1500), about(rng, 150)),
            "binary": lambda rng: cases.intercepts(rng, "bernoulli", 10**5, about(rng, 1500)),
        },
    ),
    [Target("MLE of a large mixed model, beside lme4", min, 2)],
)
SMALL = Section(
    each(
        partial(measure, _in_python),
        {
            "linear": lambda rng: cases.glm(rng, "normal", about(rng, 100), 4),
            "logistic": lambda rng: cases.glm(rng, "bernoulli", about(rng, 300), 5),
            "poisson": lambda rng: cases.glm(rng, "poisson", about(rng, 250), 4),
            "negative-binomial": lambda rng: cases.glm(
                rng, "negative_binomial", about(rng, 400), 4
            ),
            "intercepts": lambda rng: cases.intercepts(rng, "normal", about(rng, 400), 30),
            "curve": lambda rng: cases.curve(rng, about(rng, 80)),
            "gamma": lambda rng: cases.sample(rng, "gamma", about(rng, 200)),
            "weibull": lambda rng: cases.sample(rng, "weibull", about(rng, 200)),
        },
    ),
    [Target("Small MLE, beside statsmodels or SciPy", min, 1)],
)
