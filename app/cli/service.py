"""The commands that run the service. Each imports only what it needs."""

import sys

from app.loading import loading
from app.logs import configure_logging
from app.processes import start_imports
from app.settings import Settings

_ENDPOINTS = "app.endpoints"


def serve(settings: Settings) -> None:
    start_imports(_ENDPOINTS)  # the workers' imports then run beside this process's own
    with loading():
        import uvicorn

        from app.main import create_app

    _prepare(settings)
    uvicorn.run(
        create_app(settings),
        host=settings.host,
        port=settings.port,
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=settings.drain_seconds,
    )


def work(settings: Settings) -> None:
    if not settings.job_workers:
        sys.exit("credence: a worker needs --job-workers (CREDENCE_JOB_WORKERS) of 1 or more.")
    start_imports(_ENDPOINTS)
    with loading():
        from app.jobs.node import run_node

    _prepare(settings)
    run_node(settings, _ENDPOINTS)


def renew_key(settings: Settings) -> None:
    from app.storage.database import connect
    from app.storage.keys import replace_key

    if settings.api_keys:
        sys.exit("credence: CREDENCE_API_KEYS is set, so a generated key would not be accepted.")
    _prepare(settings)
    print(replace_key(connect(settings.database)))
    print("Restart the servers to accept this key and refuse the last.", file=sys.stderr)


def _prepare(settings: Settings) -> None:
    """Set up the database, or say in one line why not."""
    from app.storage.migrate import SetupError, prepare

    configure_logging(settings.log_level)
    try:
        prepare(settings).close()
    except SetupError as error:
        sys.exit(f"credence: {error}")
