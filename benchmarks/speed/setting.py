"""The hardware and the versions that the figures depend on."""

import os
import platform
import re
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from subprocess import CalledProcessError

import psutil
from threadpoolctl import threadpool_info

from benchmarks.speed.peers import cmdstan, lme4

LIBRARIES = ("numpy", "scipy", "emcee", "fastapi", "uvicorn")
PEERS = ("nutpie", "numba", "pymc", "bambi", "arviz", "statsmodels", "glum")


def describe() -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    kernels = {
        f"{blas['internal_api']} {blas['version']} ({blas.get('architecture', 'unknown')} kernel)"
        for blas in threadpool_info()
        if blas["user_api"] == "blas"
    }
    peers = {"CmdStan": cmdstan.version} | {name: partial(version, name) for name in PEERS}
    peers["lme4"] = lme4.version
    return (
        f"- {len(os.sched_getaffinity(0))} cores of {models[0] if models else platform.machine()}, "
        f"{psutil.virtual_memory().total / 1e9:.0f} GB, {platform.system()}\n"
        f"- Python {platform.python_version()}, "
        f"{', '.join(f'{name} {version(name)}' for name in LIBRARIES)}\n"
        f"- BLAS: {', '.join(sorted(kernels))}\n"
        f"- Peers: {', '.join(f'{name} {_if_installed(ask)}' for name, ask in peers.items())}"
    )


def _if_installed(ask: Callable[[], str]) -> str:
    try:
        return ask()
    except (ImportError, OSError, CalledProcessError):
        return "absent"
