"""The blocking client: the async one's calls, each driven to its end."""

import functools
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Concatenate, Generic, ParamSpec, Self, TypeVar, Unpack

from . import models, options
from ._async import AsyncClient, AsyncEngagement, AsyncRun, AsyncSnapshot, AsyncVM
from ._io import BlockingIO, drive

A = TypeVar("A")
H = TypeVar("H", AsyncRun, AsyncVM, AsyncSnapshot)
P = ParamSpec("P")
R = TypeVar("R")
W = TypeVar("W")


class _Twin(Generic[A]):
    def __init__(self, twin: A) -> None:
        self._twin = twin


def _wrapped(
    method: Callable[Concatenate[A, P], Awaitable[R]], wrap: Callable[[R], W]
) -> Callable[Concatenate[_Twin[A], P], W]:
    def call(self: _Twin[A], /, *args: P.args, **kwargs: P.kwargs) -> W:
        return wrap(drive(method(self._twin, *args, **kwargs)))

    return functools.update_wrapper(call, method)


def _blocking(method: Callable[Concatenate[A, P], Awaitable[R]]) -> Callable[Concatenate[_Twin[A], P], R]:
    return _wrapped(method, lambda result: result)


class _Handle(_Twin[H]):
    @property
    def id(self) -> str:
        return self._twin.id


class Run(_Handle[AsyncRun]):
    __doc__ = AsyncRun.__doc__

    refresh = _blocking(AsyncRun.refresh)
    wait = _blocking(AsyncRun.wait)
    send = _blocking(AsyncRun.send)
    cancel = _blocking(AsyncRun.cancel)

    @property
    def info(self) -> models.RunInfo:
        return self._twin.info

    def stream(self, after: int = 0) -> Iterator[models.Chunk]:
        """Yield the output after the chunk with this number, as it comes, until the run is over."""
        chunks = self._twin.stream(after)
        try:
            while chunk := drive(anext(chunks, None)):
                yield chunk
        finally:
            drive(chunks.aclose())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        drive(self._twin.__aexit__(*error))


class Snapshot(_Handle[AsyncSnapshot]):
    __doc__ = AsyncSnapshot.__doc__

    destroy = _blocking(AsyncSnapshot.destroy)

    @property
    def info(self) -> models.SnapshotInfo:
        return self._twin.info

    def fork(self, **options: Unpack[options.Fork]) -> "VM":
        """Start a VM from this state."""
        return VM(drive(self._twin.fork(**options)))

    @contextmanager
    def forks(self, count: int, **options: Unpack[options.Fork]) -> Iterator[list["VM"]]:
        """Start several at once, and remove them on the way out."""
        forks = self._twin.forks(count, **options)
        vms = drive(forks.__aenter__())
        try:
            yield [VM(vm) for vm in vms]
        finally:
            drive(forks.__aexit__(None, None, None))


class VM(_Handle[AsyncVM]):
    __doc__ = AsyncVM.__doc__

    exec = _blocking(AsyncVM.exec)
    spawn = _wrapped(AsyncVM.spawn, Run)
    read_file = _blocking(AsyncVM.read_file)
    write_file = _blocking(AsyncVM.write_file)
    upload = _blocking(AsyncVM.upload)
    snapshot = _wrapped(AsyncVM.snapshot, Snapshot)
    mark = _blocking(AsyncVM.mark)
    extend = _blocking(AsyncVM.extend)
    refresh = _blocking(AsyncVM.refresh)
    remove = _blocking(AsyncVM.remove)

    @property
    def info(self) -> models.VMInfo:
        return self._twin.info

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()


class Engagement(_Twin[AsyncEngagement]):
    __doc__ = AsyncEngagement.__doc__

    status = _blocking(AsyncEngagement.status)
    scope = _blocking(AsyncEngagement.scope)
    explain = _blocking(AsyncEngagement.explain)
    amend = _blocking(AsyncEngagement.amend)
    pause = _blocking(AsyncEngagement.pause)
    resume = _blocking(AsyncEngagement.resume)
    stop = _blocking(AsyncEngagement.stop)
    close = _blocking(AsyncEngagement.close)
    run = _blocking(AsyncEngagement.run)
    spawn = _wrapped(AsyncEngagement.spawn, Run)
    get_run = _wrapped(AsyncEngagement.get_run, Run)
    runs = _blocking(AsyncEngagement.runs)
    artifact = _blocking(AsyncEngagement.artifact)
    vm = _wrapped(AsyncEngagement.vm, VM)
    get_vm = _wrapped(AsyncEngagement.get_vm, VM)
    vms = _blocking(AsyncEngagement.vms)
    get_snapshot = _wrapped(AsyncEngagement.get_snapshot, Snapshot)
    snapshots = _blocking(AsyncEngagement.snapshots)
    tree = _blocking(AsyncEngagement.tree)
    services = _blocking(AsyncEngagement.services)
    findings = _blocking(AsyncEngagement.findings)
    add_finding = _blocking(AsyncEngagement.add_finding)
    triage = _blocking(AsyncEngagement.triage)
    request_approval = _blocking(AsyncEngagement.request_approval)
    wait_for_approval = _blocking(AsyncEngagement.wait_for_approval)
    approvals = _blocking(AsyncEngagement.approvals)
    approve = _blocking(AsyncEngagement.approve)
    deny = _blocking(AsyncEngagement.deny)
    set_secret = _blocking(AsyncEngagement.set_secret)
    secrets = _blocking(AsyncEngagement.secrets)
    remove_secret = _blocking(AsyncEngagement.remove_secret)

    @property
    def name(self) -> str:
        return self._twin.name


class _OverBlockingIO(AsyncClient):
    _io = BlockingIO


class Client(_Twin[AsyncClient]):
    __doc__ = AsyncClient.__doc__

    engagements = _blocking(AsyncClient.engagements)
    start = _wrapped(AsyncClient.start, Engagement)
    close = _blocking(AsyncClient.close)

    def __init__(
        self, server: str | None = None, token: str | None = None, *, ca: str | None = None, patience: float = 60
    ) -> None:
        super().__init__(_OverBlockingIO(server, token, ca=ca, patience=patience))

    def engagement(self, name: str) -> Engagement:
        """Name an engagement. This makes no request."""
        return Engagement(self._twin.engagement(name))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
