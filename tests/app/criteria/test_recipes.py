"""Runs the recipes of docs/other-samplers.md from the page's own text."""

import re
import runpy
from pathlib import Path

import pytest

from tests.core.criteria.normal_mean import NormalMean

PAGE = (Path(__file__).parents[3] / "docs" / "other-samplers.md").read_text(encoding="utf-8")


def code(heading, language="python"):
    return re.search(rf"## {heading}\n.*?```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


@pytest.fixture
def run(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CREDENCE_URL", str(client.base_url).rstrip("/"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")

    def run(recipe):
        Path("recipe.py").write_text(code("Recipes") + recipe, encoding="utf-8")
        return runpy.run_path("recipe.py")

    return run


def check(names):
    exact = NormalMean(names["y"]).exact()
    assert names["result"]["chains"] == 4
    for key in ("waic", "loo", "wbic"):
        criterion = names["result"]["criteria"][key]
        assert abs(criterion["deviance"] - exact[key]) < 4 * criterion["mcse"] < 1
        assert criterion["reliable"]


def test_the_shared_part_sends_arrays_and_raises_refusals(run):
    criteria = run("")["criteria"]
    assert criteria(log_likelihood=[[-1, -2]] * 4)["criteria"]["waic"]["deviance"] == 6
    with pytest.raises(ValueError, match="at least two draws"):
        criteria(log_likelihood=[[-1, -2]])


def test_pymc(run):
    pytest.importorskip("pymc", reason="PyMC is not installed.")
    check(run(code("PyMC")))


def test_cmdstanpy(run):
    cmdstanpy = pytest.importorskip("cmdstanpy", reason="CmdStanPy is not installed.")
    try:
        cmdstanpy.cmdstan_path()
    except ValueError:
        pytest.skip("CmdStan is not installed.")
    Path("normal.stan").write_text(code("CmdStanPy", "stan"), encoding="utf-8")
    check(run(code("CmdStanPy")))
