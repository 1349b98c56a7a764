"""What the server answers, under the API's own names.

States and codes are plain strings, since a later server may add values. Text that
a guest or a target wrote, such as a banner or a file's name, is not to be trusted.
"""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Generic, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(field,))
def model(cls: type[T]) -> type[T]:
    return dataclass(frozen=True, kw_only=True)(cls)


@model
class Page(Generic[T]):
    items: list[T]
    next: str = ""


@model
class ScopeProblem:
    cause: str
    line: int = 0
    fix: str = ""


@model
class Problem:
    """A refusal, as it is sent."""

    code: str
    detail: str
    retry_after_seconds: int = 0
    problems: list[ScopeProblem] = field(default_factory=list)
    approval: str = ""


@model
class EngagementInfo:
    name: str
    state: str
    revision: int
    state_reason: str = ""


@model
class Verdict:
    result: str
    unaccounted: int


@model
class Status(EngagementInfo):
    verdict: Verdict
    runs: dict[str, int]
    vms: int
    services: int
    findings: dict[str, int]
    objective: str = ""
    plan: str = ""


@model
class Change:
    """What came of a start, an amendment or a change of state."""

    engagement: EngagementInfo
    notices: list[ScopeProblem] = field(default_factory=list)


@model
class ScopeFile:
    number: int
    scope: str


@model
class Decision:
    allowed: bool
    code: str
    reason: str
    line: int = 0
    entry: str = ""


@model
class Block:
    """Traffic that the scope refused, and the line that decided."""

    destination: str
    protocol: str
    packets: int
    code: str
    reason: str
    ports: list[int] = field(default_factory=list)
    line: int = 0

    def __str__(self) -> str:
        ports = ",".join(map(str, self.ports))
        place = " ".join(filter(None, [self.destination or "a flood", self.protocol, ports]))
        return f"{place}: {self.reason}" + (f" (line {self.line})" if self.line else "")


@model
class Artifact:
    name: str
    size: int
    sha256: str


@model
class Omission:
    reason: str
    name: str = ""
    count: int = 0


@model
class RunInfo:
    id: str
    vm: str
    argv: list[str]
    actor: str
    state: str
    exit_code: int | None
    conditions: list[str]
    artifacts: list[Artifact]
    created: datetime
    started: datetime | None = None
    ended: datetime | None = None
    state_reason: str = ""
    user: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    blocked: list[Block] = field(default_factory=list)
    left_out: list[Omission] = field(default_factory=list)


@model
class Chunk:
    """A piece of output. It may end in the middle of a character."""

    number: int
    stream: str
    data: bytes


@model
class Output:
    chunks: list[Chunk]
    done: bool
    run: RunInfo


@model
class VMInfo:
    id: str
    engagement: str
    state: str
    actor: str
    created: datetime
    expires: datetime | None = None
    state_reason: str = ""
    toolkit: str = ""
    snapshot: str = ""
    labels: dict[str, str] = field(default_factory=dict)


@model
class SnapshotInfo:
    id: str
    engagement: str
    vm: str
    state: str
    created: datetime
    note: str = ""
    recorded: bool = False
    held_secret: bool = False
    stored: bool = False


@model
class Asset:
    address: str
    port: int
    protocol: str
    hostname: str = ""


@model
class Service(Asset):
    name: str = ""
    product: str = ""
    version: str = ""
    banner: str = ""
    tls: bool = False
    run: str = ""


@model
class Finding(Asset):
    id: str
    title: str
    severity: str
    status: str
    draft: bool = False
    location: str = ""
    tool: str = ""
    description: str = ""
    impact: str = ""
    steps: str = ""
    remediation: str = ""
    evidence: str = ""
    cvss: float = 0
    cves: list[str] = field(default_factory=list)
    cwes: list[str] = field(default_factory=list)
    run: str = ""


@model
class Approval:
    id: str
    kind: str
    state: str
    summary: str
    expires: datetime
    target: str = ""
    reason: str = ""
    decided_by: str = ""
    note: str = ""

    @property
    def granted(self) -> bool:
        return self.state == "granted"


@model
class Secret:
    """All that can be read of a secret."""

    key: str
    expires: datetime
    hosts: list[str] = field(default_factory=list)
    header: str = ""
    minter: str = ""
