"""The `credence` command. Each subcommand imports what it needs, so `--help` waits for nothing."""

import sys
from argparse import ArgumentParser
from typing import TYPE_CHECKING, Any, NoReturn

from app import __version__
from app.cli.arguments import add_analyses

if TYPE_CHECKING:
    from app.settings import Settings

_SECRETS = {"api_keys", "database_url"}


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        from app.reports.content import printable

        super().error(printable(message))  # it may quote an argument


def main(argv: list[str] | None = None) -> None:
    argv = sys.argv[1:] if argv is None else argv
    parser = _Parser(
        prog="credence", description="Fit, evaluate and compare models, on a file or over HTTP."
    )
    parser.add_argument("--version", action="version", version=f"credence {__version__}")
    commands = parser.add_subparsers(required=True, metavar="command")
    analyses = add_analyses(commands)
    serving = commands.add_parser("serve", help="run the service")
    serving.add_argument("--host", help="address to listen on (default: 127.0.0.1)")
    serving.add_argument("--port", help="port to listen on (default: 8000)")
    serving.add_argument("--workers", help="processes for requests (default: 4)")
    working = commands.add_parser("worker", help="run jobs from the database, without serving")
    keying = commands.add_parser("new-key", help="replace the generated API key, and print it")
    for command in (serving, working):
        command.add_argument("--job-workers", help="processes for jobs (default: 2)")
    for command, run in ((serving, "serve"), (working, "work"), (keying, "renew_key")):
        command.add_argument("--data-dir", help="folder of the embedded database")
        command.set_defaults(run=run)

    if argv and argv[0] in analyses:
        from app.cli.ending import ending_cleanly

        # Only a parser without subcommands lets options stand between its positional arguments.
        arguments = analyses[argv[0]].parse_intermixed_args(argv[1:])
        with ending_cleanly():
            from app.cli.analysis import analyse

            # Nothing is stored, so no home folder is looked for.
            analyse(arguments, argv, _settings(parser, {"data_dir": "."}))
    else:
        options = vars(parser.parse_args(argv))
        from app.cli import service

        getattr(service, options.pop("run"))(_settings(parser, options))


def _settings(parser: ArgumentParser, options: dict[str, Any]) -> "Settings":
    from pydantic import ValidationError

    from app.settings import Settings

    try:
        return Settings(**{name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        name, complaint = str(fault["loc"][0]), fault["msg"].removeprefix("Value error, ")
        value = "not usable" if name in _SECRETS else repr(fault["input"])
        parser.error(f"{name} (CREDENCE_{name.upper()}) is {value}. {complaint}.")
