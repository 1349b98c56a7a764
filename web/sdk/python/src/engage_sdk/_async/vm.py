"""VMs that stay, and their snapshots."""

import errno
import io
import os
import tarfile
from collections.abc import AsyncIterator, Awaitable, Generator, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any, Self, Unpack

from .. import _routes as routes
from .. import options
from .._api import API, WAIT
from ..errors import Refused, VMFailed
from ..models import Page, SnapshotInfo, VMInfo
from ..result import Result
from .run import AsyncRun, as_bytes, spawn

_ERRNO = {"not_found": errno.ENOENT, "file_denied": errno.EACCES, "not_a_file": errno.EISDIR}


@contextmanager
def _as_os_error(path: str) -> Iterator[None]:
    try:
        yield
    except Refused as refused:
        if refused.code not in _ERRNO:
            raise
        raise OSError(_ERRNO[refused.code], refused.detail, path) from None


class AsyncVM:
    """A VM that stays until it is removed or its time is up. As a context manager it is removed on the way out."""

    def __init__(self, api: API, info: VMInfo) -> None:
        self._api, self.id, self.info = api, info.id, info

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._api.io.finish(self.remove())

    async def exec(self, argv: Sequence[str], **options: Unpack[options.Exec]) -> Result:
        """Run a command to its end. If the caller is interrupted or cancelled, so is the command."""
        async with await self.spawn(argv, **options) as run:
            return await run.wait()

    async def spawn(self, argv: Sequence[str], **options: Unpack[options.Exec]) -> AsyncRun:
        """Start a command, to stream its output or leave it running."""
        return await spawn(self._api, routes.EXEC, self.id, argv, options)

    async def read_file(self, path: str, *, user: str | None = None, limit: int | None = None) -> bytes:
        """Read a file with a user's rights. It raises what open() would, and TooLarge beyond `limit` bytes."""
        with _as_os_error(path):
            return await self._api.call(routes.READ_FILE, self.id, query={"path": path, "user": user}, limit=limit)

    async def write_file(self, path: str, data: str | bytes, *, user: str | None = None) -> None:
        """Write a file in place, and make its folders, with a user's rights. It raises what open() would."""
        with _as_os_error(path):
            await self._api.call(routes.WRITE_FILE, self.id, body=as_bytes(data), query={"path": path, "user": user})

    async def upload(self, source: str | os.PathLike[str], folder: str = "/engage") -> None:
        """Copy a local file, or a folder with all that it holds, into a folder of the guest."""
        await self._api.call(routes.COPY_IN, self.id, body=_pack(Path(source)), query={"path": folder})

    async def snapshot(self, **options: Unpack[options.Snapshot]) -> "AsyncSnapshot":
        """Save its memory, processes and disk. The VM goes on."""
        return AsyncSnapshot(self._api, await self._api.call(routes.SNAPSHOT, self.id, body=options))

    async def mark(self, **options: Unpack[options.Mark]) -> None:
        """Set its note or its outcome in the attack tree."""
        await self._api.call(routes.MARK, self.id, body=options)

    async def extend(self, ttl_seconds: float, *, shorten: bool = False) -> VMInfo:
        """Give it a new time to live, counted from now."""
        self.info = await self._api.call(routes.EXTEND, self.id, body={"ttl_seconds": ttl_seconds, "shorten": shorten})
        return self.info

    async def refresh(self) -> VMInfo:
        """Read its state again."""
        self.info = await self._api.call(routes.GET_VM, self.id)
        return self.info

    async def remove(self) -> None:
        """End it. Its runs and flows stay on the record."""
        self.info = await self._api.call(routes.REMOVE_VM, self.id)

    async def _started(self) -> None:
        while self.info.state in ("queued", "starting"):
            self.info = await self._api.call(routes.GET_VM, self.id, query={"wait": WAIT})
        if self.info.state != "running":
            raise VMFailed(f"{self.id} is {self.info.state}: {self.info.state_reason}")


def _pack(source: Path) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        archive.add(source.resolve(), source.name or source.resolve().name)
    return packed.getvalue()


async def _create(api: API, engagement: str, count: int, options: Mapping[str, Any]) -> list[AsyncVM]:
    """Make VMs, and wait until all run. Short of that, none is left."""
    if count < 1:
        raise ValueError("the count of VMs must be at least 1")
    async with AsyncExitStack() as undo:

        async def keep(page: Page[VMInfo]) -> list[AsyncVM]:
            return [await undo.enter_async_context(AsyncVM(api, info)) for info in page.items]

        vms = await api.order(routes.CREATE_VMS, engagement, {**options, "count": count}, keep)
        for vm in vms:
            await vm._started()
        undo.pop_all()
    return vms


class NewVM(Awaitable[AsyncVM]):
    """A VM to be made: await it to keep it, or enter it to have it removed on the way out."""

    def __init__(self, api: API, engagement: str, options: Mapping[str, Any]) -> None:
        self._api, self._engagement, self._options = api, engagement, options

    def __await__(self) -> Generator[Any, None, AsyncVM]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> AsyncVM:
        [self._vm] = await _create(self._api, self._engagement, 1, self._options)
        return self._vm

    async def __aexit__(self, *error: object) -> None:
        await self._vm.__aexit__(*error)


class AsyncSnapshot:
    """A VM's state at one moment. It stays until it is destroyed, or its engagement is closed."""

    def __init__(self, api: API, info: SnapshotInfo) -> None:
        self._api, self.id, self.info = api, info.id, info

    def fork(self, **options: Unpack[options.Fork]) -> NewVM:
        """Start a VM from this state."""
        return NewVM(self._api, self.info.engagement, {**options, "snapshot": self.id})

    @asynccontextmanager
    async def forks(self, count: int, **options: Unpack[options.Fork]) -> AsyncIterator[list[AsyncVM]]:
        """Start several at once, and remove them on the way out."""
        async with AsyncExitStack() as stack:
            vms = await _create(self._api, self.info.engagement, count, {**options, "snapshot": self.id})
            yield [await stack.enter_async_context(vm) for vm in vms]

    async def destroy(self) -> None:
        """Free it, once no living fork needs it."""
        await self._api.call(routes.DESTROY_SNAPSHOT, self.id)
