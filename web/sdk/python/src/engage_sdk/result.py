"""How a run went."""

from dataclasses import field
from functools import cached_property
from typing import Self

from .errors import Blocked, RunFailed
from .models import RunInfo, model


@model
class Result(RunInfo):
    """A run that is over, with all of its output."""

    raw_stdout: bytes = field(repr=False)
    raw_stderr: bytes = field(repr=False)

    @cached_property
    def stdout(self) -> str:
        return self.raw_stdout.decode(errors="replace")

    @cached_property
    def stderr(self) -> str:
        return self.raw_stderr.decode(errors="replace")

    @property
    def ok(self) -> bool:
        """Whether it ended by itself with status 0, and the scope refused it nothing."""
        return self.state == "finished" and self.exit_code == 0 and not self.was_blocked

    @property
    def was_blocked(self) -> bool:
        return bool(self.blocked) or "blocked" in self.conditions

    @property
    def remarks(self) -> list[str]:
        """What engage did to the run, in words. To a tool, a blocked packet looks like a filtered port."""
        remarks = [f"the scope blocked {block}" for block in self.blocked]
        if self.state != "finished":
            remarks.append(f"{self.state}: {self.state_reason}")
        if others := [c for c in self.conditions if c != "blocked" or not self.blocked]:
            remarks.append("the result may be incomplete: " + ", ".join(others))
        return remarks

    def check(self) -> Self:
        """Raise Blocked or RunFailed unless it is `ok`."""
        if not self.ok:
            raise (Blocked if self.was_blocked else RunFailed)(self)
        return self
