"""Watanabe's eight theorems, shown by simulation. Draws the figures of docs/theory.md and prints
its tables: python examples/theorems.py docs/images"""

import argparse
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from core.model import ModelSpec
from core.studies import Plan, SizeStudy, run_study
from core.study.averages import Average
from core.study.plan import ROUGH
from core.table import Table

SIZES = (30, 180, 1080)
PREDICTIVE, EVIDENCE = ("aic", "dic", "waic"), ("bic", "wbic", "free_energy")
PATIENT = replace(ROUGH, max_seconds=600)  # so that a slow machine gives the same numbers
STYLES = [("#0072B2", "o"), ("#D55E00", "s"), ("#009E73", "^"), ("#7B3294", "D"), ("#666666", "v")]


class Network(NamedTuple):
    """Reduced-rank regression, y = B A x + noise: M inputs, N outputs, rank H, true rank r."""

    M: int
    N: int
    H: int
    r: int

    @property
    def d(self) -> int:
        return self.H * (self.M + self.N)

    def exact(self) -> tuple[float, int]:
        """λ and its multiplicity, by Aoyagi and Watanabe (2005)."""
        m, n, h, r = self
        if m + h < n + r:
            return (h * (m - r) + n * r) / 2, 1
        if n + h < m + r:
            return (h * (n - r) + m * r) / 2, 1
        if m + n < h + r:
            return m * n / 2, 1
        odd = (m + n + h + r) % 2
        return (2 * (h + r) * (m + n) - (m - n) ** 2 - (h + r) ** 2 + odd) / 8, 1 + odd

    def model(self, rank: int) -> ModelSpec:
        """In long form: a row holds one output, whose number is in the column `output`."""
        inputs = [[f"a{h}{i}" for i in range(self.M)] for h in range(rank)]
        mean = " + ".join(f"b{h}[output] * ({linear(own)})" for h, own in enumerate(inputs))
        names = [name for h, own in enumerate(inputs) for name in (f"b{h}", *own)]
        return normal_model(mean or "0", names, "network")

    def study(self, plan: Plan) -> list[SizeStudy]:
        ranks, outputs = range(self.r), range(self.N)
        values = {f"a{h}{i}": 1.5 * (i == h) for h in ranks for i in range(self.M)}
        values |= {f"b{h}[{k}]": 1.5 * (k == h) for h in ranks for k in outputs}
        return run_study(
            self.model(self.r),
            values,
            [self.model(self.H)],
            plan,
            predictors=standard_inputs(self.M),
            data=Table({"output": list(outputs)}),
            fixed=True,
        ).sizes


SINGULAR = Network(3, 2, 1, 0)
# With their replications. Networks of rank 2 take ten times as long to sample.
NETWORKS = {
    SINGULAR: 10,
    Network(4, 1, 1, 0): 10,
    Network(1, 4, 1, 0): 10,
    Network(2, 2, 1, 0): 10,
    Network(3, 3, 1, 1): 10,
    Network(1, 1, 2, 1): 3,
    Network(2, 2, 2, 0): 3,
    Network(3, 3, 2, 1): 3,
}


def linear(coefficients: Sequence[str]) -> str:
    return " + ".join(f"{name} * x{i}" for i, name in enumerate(coefficients))


def standard_inputs(count: int) -> dict[str, str]:
    return {f"x{i}": "normal(0, 1)" for i in range(count)}


def normal_model(mean: str, parameters: Iterable[str], name: str, sd: float = 1) -> ModelSpec:
    priors = dict.fromkeys(parameters, "normal(0, 1)")
    return ModelSpec(
        likelihood=f"y ~ normal({mean}, {sd})", priors=priors, group_effects=[], name=name
    )


def regression(slopes: int, sd: float = 1) -> ModelSpec:
    names = [f"w{i}" for i in range(slopes)]
    return normal_model(linear(names), names, f"{slopes} slopes", sd)


def regression_study(true_sd: float, models: Sequence[ModelSpec], plan: Plan) -> list[SizeStudy]:
    """The truth has four slopes of 1."""
    truth, values = regression(4, true_sd), {f"w{i}": 1 for i in range(4)}
    return run_study(truth, values, models, plan, predictors=standard_inputs(5)).sizes


@dataclass(frozen=True)
class Case:
    """One model's results at each size, in nats for the whole sample."""

    title: str
    studies: list[SizeStudy]
    model: str
    coefficient: float  # λ

    @property
    def sizes(self) -> list[int]:
        return [size.n for size in self.studies]

    def generalization(self) -> list[Average]:
        losses = ((size.n, size.models[self.model].generalization_loss) for size in self.studies)
        return [Average.of(n * loss.excess.values) for n, loss in losses]

    def free_energy(self) -> list[Average]:
        return [size.models[self.model].criteria["free_energy"].excess for size in self.studies]

    def error(self, criterion: str) -> list[Average]:
        def at(size: SizeStudy) -> Average:
            errors = size.models[self.model].criteria[criterion].error.values
            if "w0" in size.models:  # its error has mean 0, and noise that grows as √n
                errors = errors - size.models["w0"].criteria[criterion].error.values
            return Average.of(errors * (size.n if criterion in PREDICTIVE else 1))

        return [at(size) for size in self.studies]


@dataclass(frozen=True)
class Results:
    regular: Case
    unrealizable: Case
    singular: Case
    networks: dict[Network, SizeStudy]


def simulate(quick: bool) -> Results:
    sizes = SIZES[:2] if quick else SIZES

    def plan(replications: int, criteria: Sequence[str] = PREDICTIVE + EVIDENCE) -> Plan:
        return Plan(sizes, 2 if quick else replications, criteria, PATIENT, max_seconds=math.inf)

    regular = regression_study(1, [regression(4), regression(5)], plan(150))
    nearest = normal_model(linear(["1"] * 4), [], "w0")
    unrealizable = regression_study(2, [regression(5), nearest], plan(150, PREDICTIVE))
    singular = SINGULAR.study(plan(50))
    networks = {}
    for network, replications in list(NETWORKS.items())[: 1 if quick else None]:
        own = replace(plan(replications, ("waic", "wbic")), sizes=sizes[-1:])
        (networks[network],) = network.study(replace(own, test_rows=30 * sizes[-1]))
    return Results(
        Case("Regular", regular, "5 slopes", 5 / 2),
        Case("Regular, unrealizable", unrealizable, "5 slopes", 5 / 2),
        Case("Singular", singular, "network", SINGULAR.exact()[0]),
        networks,
    )


def estimates(size: SizeStudy) -> dict[str, Average]:
    """Two of λ. The chance errors of G and WAIC are opposite, and their sum keeps only 2λ/n."""
    fit = size.models["network"]
    both = fit.generalization_loss.excess.values + fit.criteria["waic"].excess.values
    return {"rlct": fit.rlct.value, "from G + WAIC": Average.of(size.n * both / 2)}


def too_large(results: Results, criterion: str) -> list[Average]:
    shares = (size.picks[criterion].shares["5 slopes"] for size in results.regular.studies)
    return [Average.of(100 * share.values) for share in shares]


def plot_series(
    axes: Axes, sizes: list[int], series: dict[str, list[Average]], line: str = ""
) -> None:
    """Means with two standard errors, set a little apart so that no bar hides another."""
    for k, (label, averages) in enumerate(series.items()):
        colour, marker = STYLES[k]
        places = np.array(sizes) * 1.1 ** (k - (len(series) - 1) / 2)
        means, bars = zip(*((each.mean, 2 * each.se) for each in averages), strict=True)
        axes.errorbar(places, means, bars, color=colour, marker=marker, ls=line, label=label)
    axes.set_xscale("log")
    axes.set_xticks(sizes, map(str, sizes))
    axes.minorticks_off()
    axes.set(xlabel="n", xlim=(sizes[0] / 1.6, sizes[-1] * 1.6))


def draw_behaviour(figure: Figure, results: Results) -> None:
    loss, energy = figure.subplots(1, 2)
    cases, sizes = (results.regular, results.singular), results.regular.sizes
    plot_series(loss, sizes, {case.title: case.generalization() for case in cases})
    plot_series(energy, sizes, {case.title: case.free_energy() for case in cases})
    ends = np.array(energy.get_xlim())
    for case, name, (colour, _) in zip(cases, ("d/2", "λ"), STYLES, strict=False):
        line = {"color": colour, "ls": "--", "lw": 1}
        label = f"{name} = {case.coefficient:g}"
        loss.axhline(case.coefficient, label=label, **line)
        heights = case.free_energy()[-1].mean + case.coefficient * np.log(ends / sizes[-1])
        energy.plot(ends, heights, label=f"slope {label}", **line)
    loss.set(title="Generalization loss", ylabel="n (G − L(w₀))", ylim=(0, 4))
    energy.set(title="Free energy", ylabel="F − n Lₙ(w₀)", ylim=(0, 22))
    for axes in (loss, energy):
        axes.legend(ncols=2, loc="upper left")


def draw_errors(figure: Figure, cases: Sequence[Case], criteria: Sequence[str], label: str) -> None:
    panels = figure.subplots(1, len(cases), sharey=True)
    for axes, case in zip(panels, cases, strict=True):
        axes.axhline(0, color="black", lw=0.8)
        plot_series(axes, case.sizes, {name.upper(): case.error(name) for name in criteria}, ":")
        axes.set_title(case.title)
    panels[0].set_ylabel(label)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")


def draw_networks(figure: Figure, results: Results) -> None:
    axes, networks = figure.subplots(), results.networks
    places = np.arange(len(networks))
    axes.bar(places, [each.d / 2 for each in networks], 0.7, color="#e3e3e3", label="d/2")
    exact = [each.exact()[0] for each in networks]
    axes.hlines(exact, places - 0.35, places + 0.35, color="black", label="exact λ")
    found = [estimates(size) for size in networks.values()]
    for name, shift, (colour, marker) in zip(found[0], (-0.13, 0.13), STYLES, strict=False):
        means, bars = zip(*((each[name].mean, 2 * each[name].se) for each in found), strict=True)
        style = {"color": colour, "marker": marker, "ls": "none", "label": name}
        axes.errorbar(places + shift, means, bars, **style)
    axes.set_xticks(places, [", ".join(map(str, each)) for each in networks])
    axes.set(xlabel="inputs M, outputs N, rank H, true rank r", ylabel="learning coefficient")
    axes.legend(ncols=4, loc="upper left")


def draw(results: Results, folder: Path) -> None:
    regular, singular = results.regular, results.singular
    drawings: dict[str, Callable[[Figure], None]] = {
        "behaviour": lambda figure: draw_behaviour(figure, results),
        "estimates-of-g": lambda figure: draw_errors(
            figure, (regular, results.unrealizable, singular), PREDICTIVE, "n (criterion − G)"
        ),
        "estimates-of-f": lambda figure: draw_errors(
            figure, (regular, singular), ("bic", "wbic"), "criterion − F"
        ),
        "reduced-rank": lambda figure: draw_networks(figure, results),
    }
    style = {
        "axes.spines.right": False,
        "axes.spines.top": False,
        "legend.frameon": False,
        "lines.markersize": 5,
        "svg.fonttype": "none",
        "svg.hashsalt": "theorems",  # the same results then give the same file
    }
    folder.mkdir(parents=True, exist_ok=True)
    with matplotlib.rc_context(style):
        for name, drawing in drawings.items():
            drawing(figure := Figure((8.5, 3.2), layout="constrained"))
            figure.savefig(folder / f"{name}.svg", metadata={"Date": None, "Creator": None})


def report(results: Results) -> None:
    """Markdown tables of means ± standard errors."""

    def table(header: Sequence[object], rows: Iterable[Sequence[object]], digits: int = 2) -> None:
        def text(cell: object) -> str:
            if isinstance(cell, Average):
                return f"{cell.mean:.{digits}f} ± {cell.se:.{digits}f}".replace("-", "−")
            return f"{cell:g}" if isinstance(cell, float) else str(cell)

        for row in (header, ["---"] * len(header), *rows):
            print("|", " | ".join(map(text, row)), "|")
        print()

    pair = (results.regular, results.singular)
    trio = (results.regular, results.unrealizable, results.singular)
    sizes = [f"n = {n}" for n in results.regular.sizes]
    table(
        ["Quantity", "Model", *sizes],
        [["n (G − L(w₀))", case.title, *case.generalization()] for case in pair]
        + [["F − n Lₙ(w₀)", case.title, *case.free_energy()] for case in pair],
    )
    for label, cases, criteria in (
        ("n (criterion − G)", trio, PREDICTIVE),
        ("criterion − F", pair, ("bic", "wbic")),
    ):
        rows = (
            [case.title, name.upper(), *case.error(name)] for case in cases for name in criteria
        )
        table([label, "Criterion", *sizes], rows)
    choices = ([f"`{name}`", *too_large(results, name)] for name in PREDICTIVE + EVIDENCE)
    table(["% too large", *sizes], choices, digits=0)
    table(
        ["M, N, H, r", "d/2", "exact λ", "m", "`rlct`", "from G + WAIC", "samples"],
        (
            [
                ", ".join(map(str, network)),
                network.d / 2,
                *network.exact(),
                *estimates(size).values(),
                size.replications,
            ]
            for network, size in results.networks.items()
        ),
    )


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the figures go")
    parser.add_argument("--quick", action="store_true", help="a few samples, to try it out")
    options = parser.parse_args(arguments)
    with threadpool_limits(1):
        results = simulate(options.quick)
    draw(results, options.folder)
    report(results)


if __name__ == "__main__":
    main()
