"""A server, and its engagements."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Self, Unpack

from .. import _routes as routes
from .. import models, options
from .._api import API, WAIT
from .._io import IO, AsyncIO
from ..result import Result
from .run import AsyncRun, as_bytes, spawn
from .vm import AsyncSnapshot, AsyncVM, NewVM


class AsyncClient:
    """A client of one server, with one token.

    What is not given comes from ENGAGE_SERVER, ENGAGE_TOKEN and ENGAGE_CA. A call is
    repeated for `patience` seconds while the server is away or busy, and acts at most once.
    """

    _io: Callable[..., IO] = AsyncIO

    def __init__(
        self, server: str | None = None, token: str | None = None, *, ca: str | None = None, patience: float = 60
    ) -> None:
        self._api = API(self._io, server, token, ca, patience)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def engagement(self, name: str) -> "AsyncEngagement":
        """Name an engagement. This makes no request."""
        return AsyncEngagement(self._api, name)

    async def engagements(self) -> list[models.EngagementInfo]:
        """List those that the token may see."""
        return await self._api.all(routes.ENGAGEMENTS)

    async def start(self, scope: str) -> "AsyncEngagement":
        """Open an engagement from the text of a scope file, and queue its plan. It takes an operator."""
        opened = await self._api.call(routes.START, body={"scope": scope})
        return self.engagement(opened.engagement.name)

    async def close(self) -> None:
        """Close the connections. VMs and runs go on."""
        await self._api.io.close()


def _pairs(labels: Mapping[str, str] | None) -> list[str]:
    return [f"{key}={value}" for key, value in (labels or {}).items()]


class AsyncEngagement:
    """One authorised test: a scope, and all that is done under it."""

    def __init__(self, api: API, name: str) -> None:
        self._api, self.name = api, name

    # The scope and the state.

    async def status(self) -> models.Status:
        """Return its state, its counts and its verdict so far."""
        return await self._api.call(routes.STATUS, self.name)

    async def scope(self) -> str:
        """Return the scope file that is in force."""
        return (await self._api.call(routes.SCOPE, self.name)).scope

    async def explain(self, destination: str) -> models.Decision:
        """Say whether a destination, such as 203.0.113.7:443, is allowed now, and by which line."""
        return await self._api.call(routes.DECISION, self.name, query={"destination": destination})

    async def amend(self, scope: str, **options: Unpack[options.Amendment]) -> models.Change:
        """Put a new scope file in force. It takes an operator."""
        return await self._api.call(routes.AMEND, self.name, body={**options, "scope": scope})

    async def pause(self, reason: str = "") -> models.Change:
        """Shut the networks and freeze the VMs."""
        return await self._api.call(routes.PAUSE, self.name, body={"reason": reason})

    async def resume(self, reason: str = "") -> models.Change:
        """Undo a pause or a stop. It takes an operator."""
        return await self._api.call(routes.RESUME, self.name, body={"reason": reason})

    async def stop(self, reason: str = "") -> models.Change:
        """End every run and VM, and keep the snapshots."""
        return await self._api.call(routes.STOP, self.name, body={"reason": reason})

    async def close(self, reason: str = "") -> models.Change:
        """Stop for good, and destroy the snapshots and secrets. It takes an operator."""
        return await self._api.call(routes.CLOSE, self.name, body={"reason": reason})

    # Runs.

    async def run(self, argv: Sequence[str], **options: Unpack[options.Run]) -> Result:
        """Run a command to its end in a VM of its own. If the caller is interrupted or cancelled, so is the run."""
        async with await self.spawn(argv, **options) as run:
            return await run.wait()

    async def spawn(self, argv: Sequence[str], **options: Unpack[options.Run]) -> AsyncRun:
        """Start a command in a VM of its own, to stream its output or leave it running."""
        return await spawn(self._api, routes.RUN, self.name, argv, options)

    async def get_run(self, id: str) -> AsyncRun:
        """Take up a run that was started earlier."""
        return AsyncRun(self._api, await self._api.call(routes.GET_RUN, id))

    async def runs(
        self, *, vm: str | None = None, active: bool = False, labels: Mapping[str, str] | None = None
    ) -> list[models.RunInfo]:
        """List the runs. Their `blocked` is filled only by get_run()."""
        return await self._api.all(routes.RUNS, self.name, query={"vm": vm, "active": active, "label": _pairs(labels)})

    async def artifact(self, run: str, name: str) -> bytes:
        """Return a file that the run with this ID left in /engage/out."""
        return await self._api.call(routes.ARTIFACT, run, query={"name": name})

    # VMs and snapshots.

    def vm(self, **options: Unpack[options.VM]) -> NewVM:
        """Start a VM that stays, and wait until it runs."""
        return NewVM(self._api, self.name, options)

    async def get_vm(self, id: str) -> AsyncVM:
        """Take up a VM that was made earlier."""
        return AsyncVM(self._api, await self._api.call(routes.GET_VM, id))

    async def vms(self, *, labels: Mapping[str, str] | None = None) -> list[models.VMInfo]:
        """List the VMs that stay and have not ended."""
        return await self._api.all(routes.VMS, self.name, query={"label": _pairs(labels)})

    async def get_snapshot(self, id: str) -> AsyncSnapshot:
        """Take up a snapshot that was made earlier."""
        return AsyncSnapshot(self._api, await self._api.call(routes.GET_SNAPSHOT, id))

    async def snapshots(self) -> list[models.SnapshotInfo]:
        """List the snapshots."""
        return await self._api.all(routes.SNAPSHOTS, self.name)

    async def tree(self) -> str:
        """Draw the attack tree as text."""
        return (await self._api.call(routes.TREE, self.name)).decode()

    # Results.

    async def services(self, **filter: Unpack[options.ServiceFilter]) -> list[models.Service]:
        """List the open ports that scanners have reported."""
        return await self._api.all(routes.SERVICES, self.name, query=filter)

    async def findings(self, **filter: Unpack[options.FindingFilter]) -> list[models.Finding]:
        """List the findings."""
        return await self._api.all(routes.FINDINGS, self.name, query=filter)

    async def add_finding(self, **finding: Unpack[options.Finding]) -> models.Finding:
        """Write a finding down. An agent's is a draft until a person confirms it."""
        return await self._api.call(routes.ADD_FINDING, self.name, body=finding)

    async def triage(self, finding: str, **judgement: Unpack[options.Triage]) -> models.Finding:
        """Change the status or severity of the finding with this ID, or add a note."""
        return await self._api.call(routes.TRIAGE, finding, body=judgement)

    # Approvals.

    async def request_approval(self, **request: Unpack[options.Approval]) -> models.Approval:
        """Ask a person to open a gated target, or a listener."""
        return await self._api.call(routes.REQUEST_APPROVAL, self.name, body=request)

    async def wait_for_approval(self, id: str, timeout_seconds: float = math.inf) -> models.Approval:
        """Return an approval once it is no longer pending, or as it stands when the time is up."""
        deadline = time.monotonic() + timeout_seconds
        while True:
            wait = round(max(0, min(WAIT, deadline - time.monotonic())), 3)
            approval = await self._api.call(routes.GET_APPROVAL, id, query={"wait": wait})
            if approval.state != "pending" or time.monotonic() >= deadline:
                return approval

    async def approvals(self) -> list[models.Approval]:
        """List those that are pending or in force."""
        return await self._api.all(routes.APPROVALS, query={"engagement": self.name})

    async def approve(self, id: str, **answer: Unpack[options.Answer]) -> models.Approval:
        """Grant a request for a time. It takes an operator."""
        return await self._api.call(routes.APPROVE, id, body=answer)

    async def deny(self, id: str, note: str = "") -> models.Approval:
        """Refuse a request, or end a grant early."""
        return await self._api.call(routes.DENY, id, body={"note": note})

    # Secrets.

    async def set_secret(self, key: str, value: str | bytes = b"", **options: Unpack[options.Secret]) -> models.Secret:
        """Store a secret, which can never be read back. It takes an operator."""
        if options.get("hosts") is not None and not options["hosts"]:
            raise ValueError("hosts is empty; leave it out to give guests the value itself")
        return await self._api.call(routes.SET_SECRET, self.name, key, body={**options, "value": as_bytes(value)})

    async def secrets(self) -> list[models.Secret]:
        """List the secrets, without their values."""
        return await self._api.all(routes.SECRETS, self.name)

    async def remove_secret(self, key: str) -> None:
        """Remove a secret. It takes an operator."""
        await self._api.call(routes.REMOVE_SECRET, self.name, key)
