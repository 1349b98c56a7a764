"""The only code that differs between the blocking client and the async one.

All else is written once, as coroutines. Over BlockingIO they never suspend, so
drive() runs one to its end on the caller's thread, with no event loop.
"""

import time
from collections.abc import Awaitable
from contextlib import aclosing, closing
from typing import Any, Protocol, TypeVar, cast

import anyio
import httpx

from .errors import TooLarge
from .models import Problem

T = TypeVar("T")


class IO(Protocol):
    async def send(self, request: httpx.Request, limit: int | None) -> tuple[httpx.Response, bytes]:
        """Return the response and its whole body, which may hold `limit` bytes."""

    async def sleep(self, seconds: float) -> None: ...

    async def finish(self, work: Awaitable[T]) -> T:
        """Await work to its end, even if the task is cancelled meanwhile."""

    async def close(self) -> None: ...


def drive(work: Awaitable[T]) -> T:
    try:
        next(work.__await__())
    except StopIteration as end:
        return cast(T, end.value)
    raise AssertionError("a blocking call was suspended")


def _take(body: bytearray, piece: bytes, response: httpx.Response, limit: int | None) -> None:
    body += piece
    if limit is not None and len(body) > limit and response.is_success:
        raise TooLarge(Problem(code="too_large", detail=f"it is larger than the limit of {limit} bytes"))


class BlockingIO:
    def __init__(self, **settings: Any) -> None:
        self._http = httpx.Client(**settings)

    async def send(self, request: httpx.Request, limit: int | None) -> tuple[httpx.Response, bytes]:
        body = bytearray()
        with closing(self._http.send(request, stream=True)) as response:
            for piece in response.iter_bytes():
                _take(body, piece, response, limit)
        return response, bytes(body)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)  # noqa: ASYNC251

    async def finish(self, work: Awaitable[T]) -> T:
        return await work

    async def close(self) -> None:
        self._http.close()


class AsyncIO:
    def __init__(self, **settings: Any) -> None:
        self._http = httpx.AsyncClient(**settings)

    async def send(self, request: httpx.Request, limit: int | None) -> tuple[httpx.Response, bytes]:
        body = bytearray()
        async with aclosing(await self._http.send(request, stream=True)) as response:
            async for piece in response.aiter_bytes():
                _take(body, piece, response, limit)
        return response, bytes(body)

    async def sleep(self, seconds: float) -> None:
        await anyio.sleep(seconds)

    async def finish(self, work: Awaitable[T]) -> T:
        results: list[T] = []
        errors: list[Exception] = []  # kept from the task group, which would wrap them

        # A shield alone does not hold against asyncio's own cancel(), so the work gets a task.
        async def shielded() -> None:
            with anyio.CancelScope(shield=True):
                try:
                    results.append(await work)
                except Exception as error:
                    errors.append(error)

        async with anyio.create_task_group() as group:
            group.start_soon(shielded)
        if errors:
            raise errors[0]
        return results[0]

    async def close(self) -> None:
        await self._http.aclose()
