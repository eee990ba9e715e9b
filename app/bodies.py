"""Receives bodies within the limits, and notices when their sender leaves."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Coroutine, Iterator
from contextlib import asynccontextmanager
from functools import partial
from mmap import ACCESS_COPY, mmap
from typing import Any, TypeVar

from fastapi import Request
from starlette.requests import ClientDisconnect

from app.errors import ServiceError
from core.errors import TooLargeError

T = TypeVar("T")

_LARGEST_BODIES_HELD = 4
_SMALL = 2**20  # is always let in, and may be joined on the event loop
_BLOCK = 2**22


class Body:
    """A large one is kept in mapped blocks, which unlike the heap go back to the system one by
    one, as a worker takes them."""

    def __init__(self) -> None:
        self._blocks: deque[memoryview] = deque()
        self._rest = bytearray()
        self.size = 0

    def __getstate__(self) -> dict[str, int]:
        return {"size": self.size}  # the pieces follow the pickle

    def add(self, chunk: bytes) -> None:
        self._rest += chunk
        self.size += len(chunk)
        if len(self._rest) > _BLOCK:
            block = mmap(-1, len(self._rest), access=ACCESS_COPY)
            block.write(self._rest)
            self._blocks.append(memoryview(block))
            self._rest.clear()

    def pieces(self) -> Iterator[memoryview]:
        """Gives each away."""
        while self._blocks:
            yield self._blocks.popleft()
        yield memoryview(self._rest)

    async def joined(self) -> bytes:
        join = partial(b"".join, self.pieces())
        return await asyncio.to_thread(join) if self.size > _SMALL else join()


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
                body.add(chunk)
                self._held += len(chunk)
                self._check_size(body.size)
                if body.size > _SMALL and self._held > _LARGEST_BODIES_HELD * self._limit:
                    raise ServiceError(
                        503,
                        "busy",
                        f"The server already holds {_LARGEST_BODIES_HELD} times "
                        "CREDENCE_MAX_BODY_BYTES in bodies. Try again shortly.",
                    )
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
