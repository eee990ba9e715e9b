import os
import socket
import threading
import time
from contextlib import contextmanager

import httpx
import pytest
import uvicorn

from app.main import create_app
from app.settings import Settings


@contextmanager
def serving(app):
    """Run an application under uvicorn on a free loopback port, and yield a client of it."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            while not server.started:
                assert thread.is_alive(), "The server failed to start."
                time.sleep(0.01)
            with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="session", autouse=True)
def _own_settings(tmp_path_factory):
    """No test sees the developer's settings or data, or starts job workers without asking."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("CREDENCE_")]:
            patch.delenv(name)
        patch.setenv("CREDENCE_DATA_DIR", str(tmp_path_factory.mktemp("data")))
        patch.setenv("CREDENCE_JOB_WORKERS", "0")
        yield


@pytest.fixture(scope="session")
def serve():
    """For tests that need an application of their own: `with serve(app) as client`."""
    return serving


@pytest.fixture(scope="session")
def client():
    """A client of the real application, with a real worker process."""
    with serving(create_app(Settings(workers=1))) as client:
        yield client
