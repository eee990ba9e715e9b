"""Decides who may call, and whose datasets and jobs they see."""

import secrets
from functools import lru_cache
from hashlib import sha256
from ipaddress import ip_address

from starlette.types import ASGIApp, Receive, Scope, Send

from app.errors import Problem
from app.headers import headers_of
from app.settings import Settings

DEFAULT_OWNER = "default"  # without keys, and of the generated key
_OPEN_PATHS = {"/", "/health", "/ready", "/docs", "/openapi.json"}
_OPEN_FOLDERS = ("/page/", "/static-offline-docs/")

_FOREIGN_HOST = Problem.of(
    403,
    "foreign_host",
    "This server does not go by the name in the Host header. Call it as localhost, or list the "
    "name in CREDENCE_ALLOWED_HOSTS.",
)
_FOREIGN_ORIGIN = Problem.of(
    403, "foreign_origin", "A server without API keys takes no requests from other sites' pages."
)
_EXPOSED = Problem.of(
    403,
    "keys_required",
    "The server was reached from beyond loopback, but has no API keys. Start it with "
    "`credence serve --host`, or set CREDENCE_HOST to the address that it listens on.",
)
_NO_KEY = Problem.of(401, "missing_key", "Send an API key as 'Authorization: Bearer KEY'.")
_WRONG_KEY = Problem.of(401, "invalid_key", "The API key is not one that this server knows.")


def new_key() -> str:
    return f"cr_{secrets.token_urlsafe(32)}"


def digest(key: str) -> str:
    return sha256(key.encode()).hexdigest()


def configured_owners(settings: Settings) -> dict[str, str]:
    """By the digest of each key. A key with no name owns its data under a second digest."""
    return {digest(key): name or digest(digest(key)) for name, key in settings.named_keys}


def is_exposed(settings: Settings) -> bool:
    """Whether other machines can call, directly or through a proxy."""
    return not _is_loopback(settings.host) or bool(settings.allowed_hosts)


class Gate:
    """Refuses a request, or notes its `owner`. Keys are in `app.state.owners`, by digest."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self.app = app
        self.hosts = {_name(host.strip()) for host in settings.allowed_hosts.split(",")} - {""}
        self.checks_host = bool(self.hosts) or _is_loopback(settings.host)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._admit(scope) if scope["type"] == "http" else None
        await (refusal.response() if refusal else self.app)(scope, receive, send)

    def _admit(self, scope: Scope) -> Problem | None:
        headers, owners = headers_of(scope), scope["app"].state.owners
        host = headers.get(b"host", b"")
        name, (reached, _) = (
            _name(host.decode("latin-1")),
            scope.get("server") or ("localhost", None),
        )
        # A page can point its own name at this machine, but cannot choose the Host header.
        if self.checks_host and not (name == reached or name in self.hosts or _is_loopback(name)):
            return _FOREIGN_HOST
        if not owners:
            if _is_outward(reached):  # another ASGI server was told to listen there
                return _EXPOSED
            if b"origin" in headers and headers[b"origin"].partition(b"://")[2] != host:
                return _FOREIGN_ORIGIN
            scope["owner"] = DEFAULT_OWNER
        elif not _is_open(scope["path"].removeprefix(scope.get("root_path", ""))):
            scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
            key = key.strip() if scheme.lower() == b"bearer" else headers.get(b"x-api-key", b"")
            # The time to look up a digest says nothing of a key.
            if (owner := owners.get(digest(key.decode("latin-1")))) is None:
                return _WRONG_KEY if key else _NO_KEY
            scope["owner"] = owner
        return None


def _is_open(path: str) -> bool:
    return path in _OPEN_PATHS or path.startswith(_OPEN_FOLDERS)


@lru_cache(maxsize=64)
def _name(host: str) -> str:
    """Without its port or brackets."""
    name, colon, port = host.lower().rpartition(":")
    return (name if colon and port.isdigit() else host.lower()).strip("[]")


@lru_cache(maxsize=64)
def _is_loopback(name: str) -> bool:
    try:
        return ip_address(name.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return name == "localhost"


@lru_cache(maxsize=64)
def _is_outward(address: str) -> bool:
    try:
        ip_address(address)
    except ValueError:
        return False  # a Unix socket, or a client within the process
    return not _is_loopback(address)
