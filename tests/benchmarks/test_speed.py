"""The benchmark's checks can fail, and its page keeps what a run did not measure."""

from statistics import geometric_mean

import numpy as np
import pytest

from app.endpoints import ROUTERS
from benchmarks import __main__ as command
from benchmarks.speed import cases, credence, page
from benchmarks.speed.draws import Run, disagreements, unmixed
from benchmarks.speed.peers import Fit
from benchmarks.speed.section import Row, Section, Target, once
from benchmarks.speed.sections import SECTIONS, endpoints, fitting
from core.mle import fit_mle


def test_every_section_has_its_place_on_the_page():
    starts = [page.block(page.PAGE.read_text(), name).start() for name in SECTIONS]
    assert starts == sorted(starts)


def test_every_computing_endpoint_is_timed():
    paths = {route.path for router in ROUTERS for route in router.routes}
    assert paths == {f"/v1/{endpoint}" for endpoint in endpoints.LARGE}


@pytest.mark.parametrize("name", cases.SAMPLED)
def test_a_case_is_a_model_and_a_new_seed_changes_its_size(name):
    one, other = (cases.SAMPLED[name](np.random.default_rng(seed)) for seed in (1, 2))
    assert credence.from_python(lambda model: model.n, one, clock=once)[0] == len(one.data["y"])
    assert len(one.data["y"]) != len(other.data["y"])


def test_samplers_disagree_only_beyond_monte_carlo_error():
    rng = np.random.default_rng(0)
    ours, same, shifted = ([Run({"a": rng.normal(mu, 1, (2, 2000))}, 1)] for mu in (0, 0, 0.15))
    assert not list(disagreements(ours, "peer", same))
    assert list(disagreements(ours, "peer", shifted))
    assert not list(unmixed("peer", same))
    assert list(unmixed("peer", [Run({"a": rng.normal([[0], [0.5]], 1, (2, 2000))}, 1)]))


def test_fits_disagree_on_an_estimate_or_on_the_height():
    case = cases.glm(np.random.default_rng(0), "normal", 100, 2)
    ours, _ = credence.from_python(fit_mle, case, clock=once)
    slope = np.polyfit(case.data["x1"], case.data["y"], 1)[0]

    def doubts(*found):
        return len(list(fitting.disagreements(ours, "peer", Fit(1, *found))))

    assert doubts({"x1": slope}) == 0
    assert doubts({"x1": slope + 0.02}) == 1
    assert doubts({"x1": slope}, ours.log_likelihood + 0.1) == 1


@pytest.mark.parametrize(
    ("statistic", "bound", "doubts", "measured", "met"),
    [
        (geometric_mean, 3.9, [], "4.00×", "yes"),
        (min, 3, [], "2.00×", "**no**"),
        (max, 7, [], "8.00×", "**no**"),
        (min, 2, ["the answers differ"], "2.00×", "**not shown**"),
    ],
)
def test_verdicts(statistic, bound, doubts, measured, met):
    rows = [Row({"model": "a"}, 2, doubts), Row({"model": "b"}, 8)]
    verdict = page.verdict("section", Target("work", statistic, bound), rows)
    assert (verdict["measured"], verdict["met"]) == (measured, met)


def test_a_run_rewrites_its_own_sections_and_survives_a_failure(monkeypatch, tmp_path):
    def section(**measures):
        return Section(measures, [Target("work", min, 1)])

    def lead(bench):
        return Row({"lead": f"seed {bench.seed}"}, 2)

    names = ["setting", "targets", "first", "second"]
    file = tmp_path / "page.md"
    file.write_text("".join(f"On {name}.\n<!-- {name} -->\n<!-- /{name} -->\n" for name in names))
    sections = {"first": section(broken=lambda _: 1 / 0, whole=lead), "second": section(one=lead)}
    monkeypatch.setattr(page, "PAGE", file)
    monkeypatch.setattr(command, "SECTIONS", sections)
    monkeypatch.setattr(command.setting, "describe", lambda: "a machine")

    assert command.main(["--seed", "5"]) == 1
    assert command.main(["second", "--seed", "6"]) == 0
    text = file.read_text()
    first, second, targets = (page.block(text, name)[0] for name in [*sections, "targets"])
    assert "ZeroDivisionError" in first
    assert "| `whole` | seed 5 |" in first
    assert "| `one` | seed 6 |" in second
    assert "seed 5" not in second
    assert [line.split(" | ")[-1] for line in targets.split("\n")[3:-2]] == [
        "**not shown** |",
        "yes |",
    ]
    assert all(f"On {name}." in text for name in names)

    for partial_run in (["first:whole"], ["--only", "credence"], ["--no-write"]):
        command.main(partial_run)
        assert file.read_text() == text
