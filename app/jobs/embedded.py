"""The node that a server keeps as a child, so that jobs never take a request's worker and polling
never takes the server's interpreter."""

import asyncio
import logging
import socket
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from multiprocessing.process import BaseProcess

from app.loading import loading
from app.logs import event
from app.processes import SPAWN, exit_with_parent, start_imports
from app.settings import Settings

logger = logging.getLogger(__name__)


@asynccontextmanager
async def embedded_node(settings: Settings, preload: str) -> AsyncIterator[Callable[[], None]]:
    """A node in a child process, started again whenever it dies. Gives a function to wake it."""
    bell, ear = socket.socketpair()
    bell.setblocking(False)

    def wake() -> None:
        with suppress(OSError):  # it has yet to hear the earlier ones
            bell.send(b"!")

    def start() -> BaseProcess:
        process = SPAWN.Process(target=_run_as_child, args=(settings, preload, ear))
        process.start()
        return process

    node = start()

    async def supervise() -> None:
        nonlocal node
        while True:
            await asyncio.sleep(1)
            if not node.is_alive():
                event(logger, "node died", logging.WARNING, exit_code=node.exitcode)
                node = start()

    supervising = asyncio.create_task(supervise())
    try:
        with bell, ear:
            yield wake
    finally:
        supervising.cancel()
        node.terminate()
        await asyncio.to_thread(node.join, settings.drain_seconds + 5)
        node.kill()


def _run_as_child(settings: Settings, preload: str, ear: socket.socket) -> None:
    exit_with_parent()
    start_imports(preload)
    with loading():
        from app.jobs.node import run_node, wake_queue

    def listen() -> None:
        while ear.recv(4096):
            wake_queue()

    threading.Thread(target=listen, daemon=True).start()
    run_node(settings, preload)
