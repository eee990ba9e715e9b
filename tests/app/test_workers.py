import asyncio
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psutil
import pytest

from app.errors import BUG
from app.main import create_app
from app.settings import Settings
from app.workers import Workers
from tests.app import stunts


def stunt_app(**settings):
    app = create_app(Settings(**settings), preload=stunts.__name__)
    app.include_router(stunts.router)
    return app


@pytest.fixture(scope="module")
def single(serve):
    with serve(stunt_app(workers=1, max_body_bytes=1000)) as client:
        yield client


def perform(client, act="", note="", **options):
    return client.post("/v1/stunt", json={"act": act, "note": str(note)}, **options)


def outcome(response):
    return response.status_code, response.json().get("code")


def eventually(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return value


def hanging(folder):
    return [int(mark.name) for mark in folder.iterdir()]


def is_gone(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return True
    return False


def test_work_runs_in_another_process_on_one_blas_thread(single):
    result = perform(single).json()
    assert result["pid"] != os.getpid()
    assert set(result["blas_threads"]) <= {1}


def test_a_large_body_crosses_whole(client):
    values = list(range(1_200_000))
    body = {"prior": "gamma(1, 1)", "family": "poisson", "observations": values}
    posterior = client.post("/v1/bayes/conjugate", json=body).json()["posterior"]
    assert posterior["distribution"] == f"gamma({sum(values) + 1}, {len(values) + 1})"


def test_a_refusal_crosses_the_process_boundary_whole(single):
    place = {"field": ["a", 0], "row": 3, "text": "y", "character": 1}
    expected = {"status": 413, "code": "c", "detail": "d"} | place
    assert perform(single, "refuse").json().items() >= expected.items()


def test_exceptions_reveal_nothing_and_spare_the_worker(single):
    pid = perform(single).json()["pid"]
    response = perform(single, "bug", "secret")
    assert outcome(response) == (500, "internal_error")
    assert "secret" not in response.text
    assert outcome(perform(single, "exhaust")) == (413, "out_of_memory")
    assert perform(single).json()["pid"] == pid


@pytest.mark.parametrize("send", [bytes, lambda body: iter([body])], ids=["declared", "chunked"])
def test_the_body_limit(single, send):
    for size, expected in [(1000, (200, None)), (1001, (413, "body_too_large"))]:
        headers = {"Content-Type": "application/json"}
        response = single.post("/v1/stunt", content=send(b"{}".ljust(size)), headers=headers)
        assert outcome(response) == expected


def test_a_crashed_worker_is_reported_and_replaced(single):
    assert outcome(perform(single, "crash")) == (503, "worker_lost")
    assert perform(single).status_code == 200


def test_a_worker_killed_while_idle_is_replaced(single):
    pid = perform(single).json()["pid"]
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: is_gone(pid))
    assert eventually(lambda: perform(single).json().get("pid")) != pid


def test_a_disconnect_kills_the_worker(single, tmp_path):
    pid = perform(single).json()["pid"]
    with pytest.raises(httpx.ReadTimeout):
        perform(single, "hang", tmp_path, timeout=0.2)
    eventually(lambda: is_gone(pid))
    assert perform(single).status_code == 200


def test_replacing_workers_leaks_no_descriptors(single):
    def after_crashes(count):
        for _ in range(count):
            assert outcome(perform(single, "crash")) == (503, "worker_lost")
        worker = psutil.Process(perform(single).json()["pid"])
        return [each.num_fds() for each in (psutil.Process(), worker.parent(), worker)]

    before = after_crashes(1)
    assert all(now <= then + 2 for then, now in zip(before, after_crashes(12), strict=True))


def test_the_time_limit_kills_the_worker(serve, tmp_path):
    with serve(stunt_app(workers=1, time_limit=1)) as client:
        assert outcome(perform(client, "hang", tmp_path)) == (422, "time_limit")
        (pid,) = hanging(tmp_path)
        eventually(lambda: is_gone(pid))


def test_heavy_requests_stall_no_other_until_the_queue_is_full(serve, tmp_path):
    with serve(stunt_app(workers=2, max_queue=0)) as client, ThreadPoolExecutor() as threads:
        heavy = []
        for count, expected in [(1, (200, None)), (2, (503, "busy"))]:
            heavy.append(threads.submit(perform, client, "hang", tmp_path))
            eventually(lambda count=count: len(hanging(tmp_path)) == count)
            assert outcome(response := perform(client)) == expected
        assert int(response.headers["retry-after"]) > 0
        assert client.get("/health").status_code == 200
        assert client.post("/v1/bayes/update", json={"prior": ["a"], "evidence": []}).is_success
        for mark in tmp_path.iterdir():
            mark.unlink()
        assert [request.result().status_code for request in heavy] == [200, 200]


PARENT = """
import asyncio, sys
from app.settings import Settings
from app.workers import Workers
from tests.app.stunts import hang

async def main():
    async with Workers(Settings(workers=1), preload="app") as workers:
        await workers.run(hang, sys.argv[1])

asyncio.run(main())
"""


def test_an_exception_outside_a_computation_is_a_bug_and_spares_the_worker():
    async def outcomes():
        async with Workers(Settings(workers=1), preload="app") as workers:
            calls = [(os.getpid,), (int, "secret"), (os.getpid,)]
            return [await workers.run(*call) for call in calls]

    before, failure, after = asyncio.run(outcomes())
    assert (failure, after) == (BUG, before)


def test_workers_import_nothing_from_the_working_folder(tmp_path):
    for name in ("app", "core"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the wrong module')")
    script = f"import sys; sys.path[0] = {str(Path(__file__).parents[2])!r}\n{PARENT}"
    script = script.replace("workers.run(hang, sys.argv[1])", "workers.run(len, '')")
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, timeout=120)


def test_a_busy_worker_exits_when_its_parent_is_killed(tmp_path):
    command, root = [sys.executable, "-c", PARENT, tmp_path], Path(__file__).parents[2]
    parent = subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    eventually(lambda: hanging(tmp_path))
    parent.kill()
    parent.communicate(timeout=30)  # the worker shares these pipes, which close when it exits
    assert hanging(tmp_path), "The work should have been cut short."


IMPORTER_DIES = """
import asyncio, os, sys, psutil
from app.settings import Settings
from app.workers import Workers
from tests.app.stunts import hang

async def main():
    async with Workers(Settings(workers=2), preload="app") as workers:
        busy = asyncio.create_task(workers.run(hang, sys.argv[1]))
        while not (marks := [name for name in os.listdir(sys.argv[1]) if name.isdigit()]):
            await asyncio.sleep(0.01)
        orphan = psutil.Process(int(marks[0]))
        importer = orphan.parent()
        importer.kill()
        while importer.status() != psutil.STATUS_ZOMBIE or importer.num_threads() > 1:
            await asyncio.sleep(0.01)
        await workers.run(os.getpid)
        busy.cancel()
        while orphan.is_running() and orphan.status() != psutil.STATUS_ZOMBIE:
            await asyncio.sleep(0.01)

asyncio.run(asyncio.wait_for(main(), 45))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Workers are forked only on Linux.")
def test_workers_still_start_and_stop_once_the_process_that_forks_them_is_killed(tmp_path):
    (tmp_path / "app.py").write_text("raise SystemExit('the wrong module')")
    script = f"import sys; sys.path[0] = {str(Path(__file__).parents[2])!r}\n{IMPORTER_DIES}"
    subprocess.run([sys.executable, "-c", script, tmp_path], cwd=tmp_path, check=True, timeout=120)
