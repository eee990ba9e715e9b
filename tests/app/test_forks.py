import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from pydantic_core import to_json

from app.examples import CARS
from app.forks import forking
from core.abreast import abreast
from core.compare import compare
from core.errors import InputError
from core.model import ModelSpec
from core.studies import Plan, run_study
from core.table import Table

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks."),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]


@pytest.fixture
def made(monkeypatch):
    """The forks made, on three cores and for work of any size."""
    processes, fork = [], os.fork
    monkeypatch.setattr(os, "fork", lambda: processes.append(fork()) or processes[-1])
    monkeypatch.setattr("core.abreast.cores", lambda: 3)
    monkeypatch.setattr("core.abreast._WORTHWHILE_SECONDS", 0)
    monkeypatch.setattr(time, "process_time", lambda: 0)  # whatever other tests' threads do
    return processes


def results(work, count):
    with forking(), abreast(work, range(count)) as found:
        return list(found)


def test_results_come_in_order_from_every_process(made):
    found = results(lambda item: (item, os.getpid(), bytes(2**20)), 10)
    assert [each[0] for each in found] == list(range(10))
    assert {each[1] for each in found} == {os.getpid(), *made}
    assert len(made) == 2
    assert not any(map(psutil.pid_exists, made))


def test_nothing_forks_unless_it_is_allowed(made):
    with abreast(abs, range(9)) as found:
        assert list(found) == list(range(9))
    assert not made


def test_the_work_of_a_killed_fork_is_done_anyway(made):
    parent = os.getpid()

    def work(item):
        if item > 3 and os.getpid() != parent:
            os.kill(os.getpid(), signal.SIGKILL)
        return item

    assert results(work, 12) == list(range(12))


def test_work_is_done_anyway_where_no_fork_can_be_made(made, monkeypatch):
    def refuse():
        raise BlockingIOError

    monkeypatch.setattr(os, "fork", refuse)
    assert results(abs, 7) == list(range(7))


def test_the_first_error_is_raised_and_ends_the_forks(made):
    def work(item):
        if item == 3:
            time.sleep(60)
        if item >= 2:
            raise InputError("code", str(item))

    with pytest.raises(InputError, match="2"):
        results(work, 9)
    assert made
    assert not any(map(psutil.pid_exists, made))


def test_forks_change_no_number(made):
    specs = [ModelSpec(formula=f"dist ~ {terms}") for terms in ("1", "speed", "log(speed)")]
    values = {"Intercept": 1, "speed": 2, "sigma": 1}
    plan, table = Plan([20, 30], 5, ["aic", "bic"]), Table(CARS)

    def answers():
        comparison = compare(specs, table, ["waic", "aic"])
        study = run_study(specs[1], values, specs, plan, predictors={"speed": "uniform(1, 2)"})
        parts = [comparison.rankings, comparison.verdict, study]
        return to_json(parts, fallback=lambda array: array.tolist())

    alone = answers()
    with forking():
        assert answers() == alone
    assert len(made) == 3


PARENT = """
import time
from app import forks
from core import abreast
abreast.cores, abreast._WORTHWHILE_SECONDS, time.process_time = lambda: 3, 0, lambda: 0

def work(item):
    if item:
        print(flush=True)
        time.sleep(60)

with forks.forking(), abreast.abreast(work, range(4)) as found:
    list(found)
"""


def test_busy_forks_exit_when_their_parent_is_killed():
    command, root = [sys.executable, "-c", PARENT], Path(__file__).parents[2]
    parent = subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE)
    assert [parent.stdout.readline() for _ in range(3)] == [b"\n"] * 3
    parent.kill()
    parent.communicate(timeout=30)  # the forks share this pipe, which closes when they exit
