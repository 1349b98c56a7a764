"""Every operation that the SDK uses. A test holds these to the server's OpenAPI document."""

from dataclasses import dataclass
from types import NoneType
from typing import Generic, Required, TypedDict, TypeVar

from . import models as m
from . import options as o

T = TypeVar("T")


@dataclass(frozen=True)
class Route(Generic[T]):
    method: str
    path: str
    answer: type[T]
    body: type | None = None
    query: tuple[str, ...] = ()


class File(TypedDict):
    path: str
    data: bytes
    executable: bool


class ExecBody(o.Command, total=False):
    argv: Required[list[str]]
    files: list[File]


class RunBody(ExecBody, o.Machine):
    pass


class VMBody(o.VM):
    count: int


class InputBody(TypedDict):
    data: bytes
    close: bool


class ExtendBody(TypedDict):
    ttl_seconds: float
    shorten: bool


class ScopeBody(o.Amendment):
    scope: str


class ReasonBody(TypedDict):
    reason: str


class SecretBody(o.Secret):
    value: bytes


_E = "/engagements/{name}"
_PAGE = ("cursor", "limit")

START = Route("POST", "/engagements", m.Change, ScopeBody)
ENGAGEMENTS = Route("GET", "/engagements", m.Page[m.EngagementInfo], query=_PAGE)
STATUS = Route("GET", _E, m.Status)
SCOPE = Route("GET", _E + "/scope", m.ScopeFile)
DECISION = Route("GET", _E + "/decision", m.Decision, query=("destination",))
AMEND = Route("POST", _E + "/revisions", m.Change, ScopeBody)
PAUSE = Route("POST", _E + "/pause", m.Change, ReasonBody)
RESUME = Route("POST", _E + "/resume", m.Change, ReasonBody)
STOP = Route("POST", _E + "/stop", m.Change, ReasonBody)
CLOSE = Route("POST", _E + "/close", m.Change, ReasonBody)

RUN = Route("POST", _E + "/runs", m.RunInfo, RunBody)
EXEC = Route("POST", "/vms/{id}/runs", m.RunInfo, ExecBody)
RUNS = Route("GET", _E + "/runs", m.Page[m.RunInfo], query=(*_PAGE, "vm", "active", "label"))
GET_RUN = Route("GET", "/runs/{id}", m.RunInfo)
OUTPUT = Route("GET", "/runs/{id}/output", m.Output, query=("after", "wait"))
INPUT = Route("POST", "/runs/{id}/input", NoneType, InputBody)
CANCEL = Route("POST", "/runs/{id}/cancel", m.RunInfo)
ARTIFACT = Route("GET", "/runs/{id}/artifact", bytes, query=("name",))

CREATE_VMS = Route("POST", _E + "/vms", m.Page[m.VMInfo], VMBody)
VMS = Route("GET", _E + "/vms", m.Page[m.VMInfo], query=(*_PAGE, "label"))
GET_VM = Route("GET", "/vms/{id}", m.VMInfo, query=("wait",))
REMOVE_VM = Route("DELETE", "/vms/{id}", m.VMInfo)
EXTEND = Route("POST", "/vms/{id}/extend", m.VMInfo, ExtendBody)
READ_FILE = Route("GET", "/vms/{id}/file", bytes, query=("path", "user"))
WRITE_FILE = Route("PUT", "/vms/{id}/file", NoneType, bytes, ("path", "user"))
COPY_IN = Route("PUT", "/vms/{id}/files", NoneType, bytes, ("path",))

SNAPSHOT = Route("POST", "/vms/{id}/snapshots", m.SnapshotInfo, o.Snapshot)
SNAPSHOTS = Route("GET", _E + "/snapshots", m.Page[m.SnapshotInfo], query=_PAGE)
GET_SNAPSHOT = Route("GET", "/snapshots/{id}", m.SnapshotInfo)
DESTROY_SNAPSHOT = Route("DELETE", "/snapshots/{id}", NoneType)
MARK = Route("PATCH", "/nodes/{id}", NoneType, o.Mark)
TREE = Route("GET", _E + "/tree/drawing", bytes)

SERVICES = Route("GET", _E + "/services", m.Page[m.Service], query=(*_PAGE, *o.ServiceFilter.__annotations__))
FINDINGS = Route("GET", _E + "/findings", m.Page[m.Finding], query=(*_PAGE, *o.FindingFilter.__annotations__))
ADD_FINDING = Route("POST", _E + "/findings", m.Finding, o.Finding)
TRIAGE = Route("POST", "/findings/{id}/triage", m.Finding, o.Triage)

REQUEST_APPROVAL = Route("POST", _E + "/approvals", m.Approval, o.Approval)
APPROVALS = Route("GET", "/approvals", m.Page[m.Approval], query=(*_PAGE, "engagement"))
GET_APPROVAL = Route("GET", "/approvals/{id}", m.Approval, query=("wait",))
APPROVE = Route("POST", "/approvals/{id}/approve", m.Approval, o.Answer)
DENY = Route("POST", "/approvals/{id}/deny", m.Approval, o.Answer)

SET_SECRET = Route("PUT", _E + "/secrets/{key}", m.Secret, SecretBody)
SECRETS = Route("GET", _E + "/secrets", m.Page[m.Secret], query=_PAGE)
REMOVE_SECRET = Route("DELETE", _E + "/secrets/{key}", NoneType)
