"""nutpie on its Numba backend, sampling the models of Bambi and PyMC."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import nutpie
import pymc as pm
from arviz import InferenceData
from nutpie.sample import CompiledModel
from threadpoolctl import threadpool_limits

from benchmarks.speed.cases import Case
from benchmarks.speed.draws import Run
from benchmarks.speed.peers import arviz
from benchmarks.speed.peers.forms import forms
from benchmarks.speed.peers.pymc_models import Model, in_bambi, in_pymc
from benchmarks.speed.peers.tuning import CHAINS, Pilot, try_out
from benchmarks.speed.section import once

WARMUP = 400

Writer = Callable[[Case, str], Model]


@dataclass(frozen=True)
class Evaluation:
    seconds: float
    ess: float
    deviance: float
    mcse: float


@dataclass(frozen=True)
class Setup:
    model: Model
    compiled: CompiledModel
    build_seconds: float
    by_bambi: bool
    form: str
    low_rank: bool

    @property
    def label(self) -> str:
        return ", ".join(filter(None, [self.form, "low rank" if self.low_rank else "diagonal"]))

    def sample(self, draws: int, seed: int) -> tuple[Run, float]:
        with threadpool_limits(1, user_api="blas"):  # each chain has one core
            trace, seconds = once(self._trace, draws, seed)
        steps = [int(s.n_steps.sum()) for s in (trace.warmup_sample_stats, trace.sample_stats)]
        return Run(self.model.draws(trace), seconds), seconds * steps[1] / sum(steps)

    def warm_up(self) -> None:
        """Compile or load what `loo` needs."""
        arviz.loo(self.model.log_likelihood(self._trace(50, seed=0))[..., :2])

    def loo(self, draws: int, seed: int) -> Evaluation:
        with threadpool_limits(1, user_api="blas"):
            trace, sampling = once(self._trace, draws, seed)
        matrix, pointwise = once(self.model.log_likelihood, trace)
        deviance, smoothing = once(arviz.loo, matrix)
        ess = Run(self.model.draws(trace), sampling).ess
        return Evaluation(sampling + pointwise + smoothing, ess, deviance, arviz.loo_mcse(matrix))

    def _trace(self, draws: int, seed: int) -> InferenceData:
        return nutpie.sample(
            self.compiled,
            draws=draws,
            tune=WARMUP,
            chains=CHAINS,
            seed=seed,
            progress_bar=False,
            low_rank_modified_mass_matrix=self.low_rank,
        )


def pilots(case: Case) -> list[Pilot[Setup]]:
    """Bambi's graph of a GLM is what one would write. It cannot centre effects on the intercept."""
    return _pilots(case, in_bambi if case.kind == "glm" else in_pymc)


def bambi_pilots(case: Case) -> list[Pilot[Setup]]:
    """PyMC stands in for correlated effects, mixtures and curves, which Bambi does not have."""
    return _pilots(case, in_bambi if case.kind in ("glm", "intercepts") else in_pymc)


@cache
def _pilots(case: Case, write: Writer) -> list[Pilot[Setup]]:
    setups = []
    for form in forms(case):
        model = write(case, form)
        compiled, seconds = _compile(model.graph)
        built = (model, compiled.with_data(**model.data), seconds, write is in_bambi, form)
        setups += [Setup(*built, low_rank) for low_rank in (False, True)]
    setups[0].sample(10, seed=0)  # the first call loads what the later ones find ready
    return try_out(setups)


@cache
def _compile(graph: pm.Model) -> tuple[CompiledModel, float]:
    graph.check_bounds = False  # the transforms already keep every argument in its range
    unset = {rv for rv, start in graph.rvs_to_initial_values.items() if start is None}
    return once(nutpie.compile_pymc_model, graph, jitter_rvs=unset)
