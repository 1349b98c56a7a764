"""Guarded microVMs for agents and tests.

with Client().engagement("acme").vm() as vm:
    print(vm.exec(["nmap", "-F", "203.0.113.10"]).stdout)
"""

from ._async import AsyncClient, AsyncEngagement, AsyncRun, AsyncSnapshot, AsyncVM
from ._sync import VM, Client, Engagement, Run, Snapshot
from .errors import (
    Blocked,
    BudgetSpent,
    EngageError,
    Forbidden,
    Halted,
    NeedsApproval,
    NotFound,
    Refused,
    RunFailed,
    TooLarge,
    Unreachable,
    VMFailed,
)
from .result import Result

__version__ = "0.2.0"

__all__ = [
    "VM",
    "AsyncClient",
    "AsyncEngagement",
    "AsyncRun",
    "AsyncSnapshot",
    "AsyncVM",
    "Blocked",
    "BudgetSpent",
    "Client",
    "EngageError",
    "Engagement",
    "Forbidden",
    "Halted",
    "NeedsApproval",
    "NotFound",
    "Refused",
    "Result",
    "Run",
    "RunFailed",
    "Snapshot",
    "TooLarge",
    "Unreachable",
    "VMFailed",
]
