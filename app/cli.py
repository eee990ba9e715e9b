"""The `credence` command."""

from argparse import ArgumentParser

import uvicorn
from pydantic import ValidationError

from app import __version__
from app.settings import Settings


def main(argv: list[str] | None = None) -> None:
    parser = ArgumentParser(prog="credence", description="Bayesian inference over HTTP.")
    parser.add_argument("--version", action="version", version=f"credence {__version__}")
    commands = parser.add_subparsers(required=True, dest="command")
    serving = commands.add_parser("serve", help="run the service")
    serving.add_argument("--host", help="address to listen on (default: 127.0.0.1)")
    serving.add_argument("--port", help="port to listen on (default: 8000)")
    serving.add_argument("--workers", help="computing processes (default: 4)")
    options = vars(parser.parse_args(argv))
    del options["command"]

    try:
        settings = Settings(**{name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        name = str(fault["loc"][0])
        parser.error(f"{name} (CREDENCE_{name.upper()}) is {fault['input']!r}. {fault['msg']}.")
    serve(settings)


def serve(settings: Settings) -> None:
    from app.main import create_app  # loads SciPy, which `--help` should not wait for

    uvicorn.run(create_app(settings), host=settings.host, port=settings.port)


if __name__ == "__main__":
    main()
