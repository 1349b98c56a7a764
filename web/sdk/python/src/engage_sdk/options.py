"""The keyword arguments that calls take, under the API's own names."""

from collections.abc import Mapping
from typing import Literal, Required, TypedDict

Severity = Literal["info", "low", "medium", "high", "critical"]
FindingStatus = Literal["open", "confirmed", "false_positive", "accepted", "fixed"]


class Work(TypedDict, total=False):
    secrets: list[str]
    """The keys of secrets to put in /run/secrets."""
    labels: Mapping[str, str]
    reason: str
    """Why, for the record."""


class Command(Work, total=False):
    env: Mapping[str, str]
    dir: str
    user: str
    """USER or USER:GROUP in the guest, each a name or a number; root by default."""
    timeout_seconds: float
    """By default, and at most, the scope's run_timeout."""
    stdin: bool
    """Keep standard input open, for a run's send()."""
    pcap_bytes: int


class Exec(Command, total=False):
    input: str | bytes
    """All of standard input."""
    files: Mapping[str, str | bytes]
    """Files to put in the guest first, by path. One that starts with #! is executable."""


class Narrowing(TypedDict, total=False):
    targets: list[str]
    """The VM gets only what both these and the engagement's scope allow."""
    scope: str
    """Likewise, as a scope file."""
    replay: bool
    """Answer requests from the snapshot's recording, with the network shut."""


class Machine(Narrowing, total=False):
    toolkit: str
    snapshot: str
    memory_mib: int
    cpus: int
    disk_mib: int


class Run(Exec, Machine):
    pass


class Fork(Narrowing, Work, total=False):
    ttl_seconds: float
    """By default, and at most, the scope's vm_ttl."""
    record: bool
    """Record the exchanges with targets behind the proxy, for its snapshots."""
    shared: bool


class VM(Fork, Machine):
    pass


class Snapshot(TypedDict, total=False):
    note: str
    with_running: bool
    with_secrets: bool


class Mark(TypedDict, total=False):
    note: str
    outcome: Literal["open", "kept", "dead_end"]


class ServiceFilter(TypedDict, total=False):
    host: str
    run: str


class FindingFilter(ServiceFilter, total=False):
    severity: list[Severity]
    status: list[FindingStatus]
    text: str


class Citation(TypedDict, total=False):
    run: Required[str]
    artifact: str


class Finding(TypedDict, total=False):
    title: str
    severity: Severity
    target: str
    targets: list[str]
    writeup: str
    description: str
    impact: str
    steps: str
    remediation: str
    evidence: str
    cvss_vector: str
    cves: list[str]
    cwes: list[str]
    references: list[str]
    citations: list[Citation]
    internal_note: str


class Triage(TypedDict, total=False):
    status: FindingStatus
    severity: Severity
    note: str


class Listener(TypedDict):
    vm: str
    protocol: Literal["tcp", "udp"]
    port: int


class Approval(TypedDict, total=False):
    reason: Required[str]
    target: str
    listener: Listener
    ttl_seconds: float


class Answer(TypedDict, total=False):
    ttl_seconds: float
    note: str


class Secret(TypedDict, total=False):
    hosts: list[str]
    """Broker it for these names: the guest then holds only a placeholder."""
    header: str
    minter: str
    ttl_seconds: float


class Amendment(TypedDict, total=False):
    reason: str
    against: int
