import numpy as np
import pytest

from app.examples import CARS
from core import progress
from core.compare import compare
from core.deadline import Deadline
from core.model import ModelSpec, build_model
from core.posterior import sample_posterior
from core.sample import SamplerOptions
from core.sample.sampler import Sampler
from core.table import Table


def test_items_and_stages_share_out_the_whole():
    with progress.reporting((heard := []).append):
        progress.stage(0.8)
        for _ in progress.each("ab", 2):
            progress.stage(0.5)
            progress.report(0.5)
            progress.report(0.1)
        progress.stage(1)
        progress.report(0.5)
    progress.report(1)
    assert heard == pytest.approx([0.1, 0.4, 0.5, 0.8, 0.9])


def test_sampling_reports_in_small_steps():
    model = build_model(ModelSpec(formula="dist ~ speed"), Table(CARS))
    with progress.reporting((heard := []).append):
        sample_posterior(model, SamplerOptions(min_ess=20_000))
    assert np.diff([0, *heard, 1]).max() < 0.25


def test_the_warm_up_reports_too():
    model = build_model(ModelSpec(formula="dist ~ speed", family="student_t"), Table(CARS))
    sampler = Sampler(model, SamplerOptions(), np.random.default_rng(0), Deadline(60))
    with progress.reporting((heard := []).append):
        sampler.outline()
    assert len(heard) > 5
    assert heard == sorted(heard)
    assert 0.05 < heard[-1] < 0.5


def test_a_comparison_reports_throughout():
    specs = [ModelSpec(formula=f"dist ~ {terms}") for terms in ("1", "speed", "log(speed)")]
    with progress.reporting((heard := []).append):
        compare(specs, Table(CARS))
    assert heard == sorted(heard)
    assert {int(4 * done) for done in heard if done < 1} == {0, 1, 2, 3}
