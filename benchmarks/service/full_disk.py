"""A full disk gives a clear error, and damages nothing stored.

python -m benchmarks.service.full_disk [--folder EMPTY_FOLDER_ON_A_SMALL_FILE_SYSTEM]

Without a folder, a limit on the size of files stands in for the disk (Linux).
"""

import resource
import shutil
import sqlite3
from argparse import ArgumentParser
from contextlib import closing
from pathlib import Path
from typing import Any

import httpx

from benchmarks.service.cluster import AS_JOB, Cluster, eventually
from benchmarks.service.work import csv_file, ended, logistic, upload

_ROOM = 4 * 2**20
_LARGEST_DISK = 2**28


def run(folder: Path | None = None) -> dict[str, Any]:
    with Cluster(workers=1, job_workers=1) as cluster:
        data = folder or cluster.folder / "data"
        server, client = cluster.serve(data_dir=data)
        stored = [upload(client, csv_file(500))]
        request = logistic(stored[0])
        early = ended(client, client.post("/v1/mle", json=request, headers=AS_JOB).json()["id"])

        def leave_room(room: int | None) -> None:
            if folder and room:
                (folder / "ballast").write_bytes(bytes(shutil.disk_usage(folder).free - room))
            elif folder:
                (folder / "ballast").unlink()
            else:
                unlimited = resource.RLIM_INFINITY
                for process in server.family():
                    process.rlimit(resource.RLIMIT_FSIZE, (room or unlimited, unlimited))

        leave_room(_ROOM)
        many_draws = request | {"return_draws": True, "sampler": {"min_ess": 100_000}}
        too_big = client.post("/v1/posterior", json=many_draws, headers=AS_JOB).json()["id"]
        assert ended(client, too_big)["error"]["code"] == "storage_full"
        file = csv_file(30_000)
        for _ in range(100):
            if (response := client.post("/v1/datasets", content=file)).status_code != 201:
                break
            stored.append(response.json()["id"])
        _require_refused(response)
        padded = b"{}".ljust(2 * _ROOM)
        headers = AS_JOB | {"Content-Type": "application/json"}
        _require_refused(client.post("/v1/mle", content=padded, headers=headers))

        def require_intact() -> None:
            listed = client.get("/v1/datasets").json()["datasets"]
            assert sorted(dataset["id"] for dataset in listed) == stored
            for dataset in listed:
                fit = client.post("/v1/mle", json=logistic(dataset["id"])).json()
                assert fit["n"] == dataset["rows"]
            assert client.post("/v1/mle", json=request).json() == early["result"]
            assert ended(client, early["id"]) == early

        require_intact()
        leave_room(None)
        stored.append(upload(client, file))
        late = client.post("/v1/mle", json=request, headers=AS_JOB).json()["id"]
        assert ended(client, late)["result"] == early["result"]
        server.kill()
        server.start()
        eventually(lambda: client.get("/ready").is_success)
        require_intact()
        with closing(sqlite3.connect(data / "credence.db")) as connection:
            assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return {"datasets intact": len(stored), "refusal": response.json()}


def _require_refused(response: httpx.Response) -> None:
    assert (response.status_code, response.json()["code"]) == (507, "storage_full"), response.text


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="it will be filled")
    if (given := parser.parse_args().folder) and shutil.disk_usage(given).total > _LARGEST_DISK:
        parser.error("The folder's file system must be one of its own, of at most 256 MiB.")
    print(run(given))
