"""How child processes start and end. This loads quickly, so that they can be started first."""

import multiprocessing
import os
import sys
import threading
from contextlib import chdir
from multiprocessing import forkserver
from pathlib import Path
from typing import Any

SPAWN: Any = multiprocessing.get_context("spawn")
# A fork of a process that has done the imports is ready in milliseconds, and shares their memory.
FORK: Any = multiprocessing.get_context("forkserver") if sys.platform == "linux" else SPAWN


def start_imports(preload: str) -> None:
    """Start the process that workers are forked from, unless it runs, without waiting for it."""
    if FORK is not SPAWN:
        FORK.set_forkserver_preload(["app.preloaded", preload])
        with chdir(Path(__file__).parents[1]):  # it looks for `app` in the working folder first
            forkserver.ensure_running()


def exit_with_parent() -> None:
    def wait() -> None:
        SPAWN.parent_process().join()
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()
