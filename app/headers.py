"""A request's headers for the middleware, which cannot spare the time to search them as a list."""

from starlette.types import Scope


def headers_of(scope: Scope) -> dict[bytes, bytes]:
    """By lower-case name. Of a repeated header, the first counts, as it does in Starlette."""
    if (headers := scope.get("headers_by_name")) is None:
        headers = scope["headers_by_name"] = dict(reversed(scope["headers"]))
    return headers
