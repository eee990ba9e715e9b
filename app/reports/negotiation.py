"""Whether a request asks for a report, and how one is sent."""

import re
from dataclasses import dataclass
from typing import Any, Self

from fastapi import Request, Response

from app.answering import JSON
from app.reports import HTML, POLICY

VARY = {"Vary": "Accept"}
REPORTED: dict[int | str, dict[str, Any]] = {
    200: {
        "description": "The answer; with `Accept: text/html`, a self-contained report of it.",
        "content": {HTML: {"schema": {"type": "string"}}},
    }
}
_HEADERS = VARY | {
    "Content-Security-Policy": f"{POLICY}; frame-ancestors 'self'",
    "X-Content-Type-Options": "nosniff",
}
_QUALITY = re.compile(r";\s*q\s*=\s*(\d*\.?\d+)")


@dataclass(frozen=True)
class Origin:
    """How the caller reaches this server."""

    url: str
    needs_key: bool

    @classmethod
    def of(cls, request: Request) -> Self:
        return cls(str(request.base_url).rstrip("/"), bool(request.app.state.owners))


def wants_report(request: Request) -> bool:
    """Only where HTML is preferred: by its quality, or else by being named more exactly."""
    accept = ",".join(request.headers.getlist("accept")).lower()
    if "text/" not in accept:
        return False
    html = _preference(accept, HTML)
    return html[0] > 0 and html > _preference(accept, JSON)


def report_response(page: bytes) -> Response:
    return Response(page, headers=_HEADERS, media_type=HTML)


def _preference(accept: str, media_type: str) -> tuple[float, int]:
    """The quality of the most exact range that holds the type, and how exact that is."""
    ranges = {each.partition(";")[0].strip(): each for each in accept.split(",")}
    for vagueness, name in enumerate((media_type, f"{media_type.partition('/')[0]}/*", "*/*")):
        if name in ranges:
            quality = _QUALITY.search(ranges[name])
            return float(quality[1]) if quality else 1, -vagueness
    return 0, 0
