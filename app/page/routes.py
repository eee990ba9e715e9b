"""Serves the page's files. They hold nothing of any caller's, so they need no key."""

from pathlib import Path

from fastapi import APIRouter, HTTPException
from fastapi.responses import FileResponse

_STATIC = Path(__file__).parent / "static"
_EXAMPLES = Path(__file__).parents[1] / "examples"
# Stated, since Windows' registry may call a script plain text, which browsers refuse to run.
_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".csv": "text/csv",
    ".json": "application/json",
}
_FILES = {
    path.name: path
    for folder in (_STATIC, _EXAMPLES)
    for path in folder.glob("*")
    if path.suffix in _MEDIA_TYPES
}

_NOTHING = "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:"
_PAGE_POLICY = (
    f"{_NOTHING}; script-src 'self'; style-src 'self'; connect-src 'self'; frame-src 'self'; "
    "frame-ancestors 'none'"
)
# A report has its styles inline. It is shown in a document of its own, so that only it may.
_REPORT_POLICY = f"{_NOTHING}; style-src 'unsafe-inline'; frame-ancestors 'self'"

router = APIRouter(include_in_schema=False)


@router.get("/")
async def page() -> FileResponse:
    return _respond(_STATIC / "index.html")


@router.get("/page/{name}")
async def page_file(name: str) -> FileResponse:
    if name not in _FILES or name == "index.html":  # whose links hold only from /
        raise HTTPException(404)
    return _respond(_FILES[name])


def _respond(path: Path) -> FileResponse:
    headers = {
        "Content-Security-Policy": _REPORT_POLICY if path.name == "frame.html" else _PAGE_POLICY,
        "Cache-Control": "no-cache",  # or an upgrade would mix old scripts with new
        "X-Content-Type-Options": "nosniff",
    }
    return FileResponse(path, headers=headers, media_type=_MEDIA_TYPES[path.suffix])
