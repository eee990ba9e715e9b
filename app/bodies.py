"""Receives bodies within the limits, and notices when their sender leaves."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from fastapi import Request
from starlette.requests import ClientDisconnect

from app.errors import ServiceError
from core.errors import TooLargeError

T = TypeVar("T")

_LARGEST_BODIES_HELD = 4
_SMALL = 2**20  # is always let in, and may be joined on the event loop


class Body:
    """In the chunks that it came in, since a large one is slow to copy."""

    def __init__(self) -> None:
        self.chunks: deque[bytes] = deque()
        self.size = 0

    def __getstate__(self) -> dict[str, int]:
        return {"size": self.size}  # the chunks follow the pickle

    async def joined(self) -> bytes:
        chunks, self.chunks = self.chunks, deque()
        return await asyncio.to_thread(b"".join, chunks) if self.size > _SMALL else b"".join(chunks)


class Bodies:
    def __init__(self, limit: int) -> None:
        self._limit, self._held = limit, 0

    @asynccontextmanager
    async def hold(self, request: Request) -> AsyncIterator[Body]:
        """The body, which counts against the server's memory until the block ends."""
        self._check_size(int(request.headers.get("content-length", 0)))
        body = Body()
        try:
            async for chunk in request.stream():
                body.size += len(chunk)
                self._held += len(chunk)
                self._check_size(body.size)
                if body.size > _SMALL and self._held > _LARGEST_BODIES_HELD * self._limit:
                    raise ServiceError(
                        503,
                        "busy",
                        f"The server already holds {_LARGEST_BODIES_HELD} times "
                        "CREDENCE_MAX_BODY_BYTES in bodies. Try again shortly.",
                    )
                if chunk:
                    body.chunks.append(chunk)
            yield body
        finally:
            self._held -= body.size

    def _check_size(self, size: int) -> None:
        if size > self._limit:
            raise TooLargeError(
                "body_too_large",
                f"The body is over the limit of {self._limit:,} bytes. Leave out unused columns, "
                "upload the table as Parquet, or raise CREDENCE_MAX_BODY_BYTES.",
            )


async def while_connected(request: Request, work: Coroutine[Any, Any, T]) -> T:
    working = asyncio.create_task(work)
    leaving = asyncio.ensure_future(request.receive())  # after the body comes only a disconnect
    try:
        await asyncio.wait((working, leaving), return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        return working.result()
    finally:
        working.cancel()
        leaving.cancel()
