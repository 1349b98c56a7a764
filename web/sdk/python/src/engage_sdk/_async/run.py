"""A command in a VM."""

import os
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import AsyncExitStack
from typing import Any, Self

from .. import _routes as routes
from .._api import API, WAIT
from ..errors import Refused, RunFailed
from ..models import Chunk, RunInfo
from ..result import Result

_INPUT_PIECE = 256 << 10
_PAST_ALL_CHUNKS = 10**9


def as_bytes(data: str | bytes) -> bytes:
    return data.encode() if isinstance(data, str) else data


class AsyncRun:
    """A command that has been ordered. As a context manager it is cancelled on the way out, unless it is over."""

    def __init__(self, api: API, info: RunInfo) -> None:
        self._api, self.id, self.info = api, info.id, info

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self.info.ended is None:
            await self._api.io.finish(self.cancel())

    async def refresh(self) -> RunInfo:
        """Read its state again, with what the scope has refused it so far."""
        self.info = await self._api.call(routes.GET_RUN, self.id)
        return self.info

    async def stream(self, after: int = 0) -> AsyncGenerator[Chunk, None]:
        """Yield the output after the chunk with this number, as it comes, until the run is over.

        After a dropped connection or a restart of the server it goes on where it was.
        """
        while True:
            output = await self._api.call(routes.OUTPUT, self.id, query={"after": after, "wait": WAIT})
            self.info = output.run
            for chunk in output.chunks:
                yield chunk
                after = chunk.number
            if output.done:
                return

    async def wait(self) -> Result:
        """Wait for its end, and return all of its output.

        Raises RunFailed only if engage could not run it, or has lost it.
        """
        chunks = [chunk async for chunk in self.stream()]
        result = Result(
            **vars(self.info),
            raw_stdout=b"".join(c.data for c in chunks if c.stream == "stdout"),
            raw_stderr=b"".join(c.data for c in chunks if c.stream == "stderr"),
        )
        if result.state in ("failed", "lost"):
            raise RunFailed(result)
        return result

    async def send(self, data: str | bytes = b"", *, close: bool = False) -> None:
        """Send standard input to a run that was started with stdin=True, and perhaps end it."""
        data = as_bytes(data)
        for start in range(0, len(data) or 1, _INPUT_PIECE):
            end = start + _INPUT_PIECE
            body = {"data": data[start:end], "close": close and end >= len(data)}
            await self._api.call(routes.INPUT, self.id, body=body)

    async def cancel(self) -> RunInfo:
        """End the command, and all that it started."""
        self.info = await self._api.call(routes.CANCEL, self.id)
        return self.info

    async def _feed(self, data: str | bytes) -> None:
        try:
            await self.send(data, close=True)
        except Refused as refused:
            if refused.code != "conflict":
                raise
            # As in a pipeline, a command may end without reading it all. The server hears of that a little later.
            output = await self._api.call(routes.OUTPUT, self.id, query={"after": _PAST_ALL_CHUNKS, "wait": WAIT})
            if not output.done:
                raise


async def spawn(
    api: API, route: routes.Route[RunInfo], place: str, argv: Sequence[str], options: Mapping[str, Any]
) -> AsyncRun:
    """Order a command in an engagement or a VM. If the caller is cancelled meanwhile, so is the run."""
    if isinstance(argv, str):
        raise TypeError('a command is a list, and no shell is involved; for one, pass ["sh", "-c", text]')
    body = {**options, "argv": [os.fspath(word) for word in argv]}
    if (data := body.pop("input", None)) is not None:
        body["stdin"] = True
    files = {path: as_bytes(contents) for path, contents in (options.get("files") or {}).items()}
    body["files"] = [routes.File(path=p, data=d, executable=d.startswith(b"#!")) for p, d in files.items()]

    async with AsyncExitStack() as undo:
        run = await api.order(route, place, body, lambda info: undo.enter_async_context(AsyncRun(api, info)))
        if data is not None:
            await run._feed(data)
        undo.pop_all()
    return run
