"""The `credence` command. Each subcommand imports what it needs, so `--help` waits for nothing."""

import sys
from argparse import ArgumentParser

from pydantic import ValidationError

from app import __version__
from app.logs import configure_logging
from app.settings import Settings

_SECRETS = {"api_keys", "database_url"}


def main(argv: list[str] | None = None) -> None:
    parser = ArgumentParser(prog="credence", description="Bayesian inference over HTTP.")
    parser.add_argument("--version", action="version", version=f"credence {__version__}")
    commands = parser.add_subparsers(required=True, metavar="command")
    serving = commands.add_parser("serve", help="run the service")
    serving.add_argument("--host", help="address to listen on (default: 127.0.0.1)")
    serving.add_argument("--port", help="port to listen on (default: 8000)")
    serving.add_argument("--workers", help="processes for requests (default: 4)")
    working = commands.add_parser("worker", help="run jobs from the database, without serving")
    keying = commands.add_parser("new-key", help="replace the generated API key, and print it")
    for command in (serving, working):
        command.add_argument("--job-workers", help="processes for jobs (default: 2)")
    for command, run in ((serving, serve), (working, work), (keying, renew_key)):
        command.add_argument("--data-dir", help="folder of the embedded database")
        command.set_defaults(run=run)
    options = vars(parser.parse_args(argv))
    run = options.pop("run")

    try:
        settings = Settings(**{name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        name, complaint = str(fault["loc"][0]), fault["msg"].removeprefix("Value error, ")
        value = "not usable" if name in _SECRETS else repr(fault["input"])
        parser.error(f"{name} (CREDENCE_{name.upper()}) is {value}. {complaint}.")
    run(settings)


def serve(settings: Settings) -> None:
    import uvicorn

    from app.main import create_app

    _prepare(settings)
    uvicorn.run(
        create_app(settings),
        host=settings.host,
        port=settings.port,
        log_config=None,
        access_log=False,
        timeout_graceful_shutdown=settings.drain_seconds,
    )


def work(settings: Settings) -> None:
    from app.jobs.node import run_node

    if not settings.job_workers:
        sys.exit("credence: a worker needs --job-workers (CREDENCE_JOB_WORKERS) of 1 or more.")
    _prepare(settings)
    run_node(settings, preload="app.endpoints")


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


if __name__ == "__main__":
    main()
