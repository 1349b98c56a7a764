"""What can go wrong, as classes that a program can act on."""

from typing import TYPE_CHECKING

from .models import Problem

if TYPE_CHECKING:
    from .result import Result


class EngageError(Exception):
    """The base of all the SDK's own errors."""


class Unreachable(EngageError):
    """The server did not answer. A change that was sent may have been made."""


class VMFailed(EngageError):
    """A VM ended before it had started."""


class Refused(EngageError):
    """The server said no. `code` is stable, and `retry_after_seconds` is 0 if waiting will not help."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.code, self.detail = problem.code, problem.detail
        self.retry_after_seconds = problem.retry_after_seconds
        self.problems = problem.problems
        """What is wrong with a scope, by line."""
        self.approval = problem.approval
        """The ID of the approval that is awaited, if one has been asked for."""

    def __str__(self) -> str:
        return self.detail


class BudgetSpent(Refused):
    """The token's budget, or the engagement's, is spent."""


class NeedsApproval(Refused):
    """A person has to agree first."""


class Halted(Refused):
    """The engagement is paused, stopped, closed or outside its window."""


class Forbidden(Refused):
    """The token's role, or a policy, does not allow it."""


class NotFound(Refused):
    """It does not exist, or is in an engagement where the token has no role."""


class TooLarge(Refused):
    """It passes a limit on size."""


_CLASSES: dict[str, type[Refused]] = {
    "budget": BudgetSpent,
    "needs_approval": NeedsApproval,
    "not_found": NotFound,
    "too_large": TooLarge,
    **dict.fromkeys(["paused", "stopped", "closed", "outside_window"], Halted),
    **dict.fromkeys(["forbidden", "policy"], Forbidden),
}


def refusal(problem: Problem) -> Refused:
    return _CLASSES.get(problem.code, Refused)(problem)


class RunFailed(EngageError):
    """A run did not go well. `result` has its state and output."""

    def __init__(self, result: "Result") -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        r = self.result
        status = [] if r.exit_code is None else [f"exit status {r.exit_code}"]
        # The guest's words are quoted, so that a traceback cannot drive a terminal.
        stderr = [f"stderr: {r.stderr[-500:]!r}"] if r.stderr else []
        return f"{r.id}: " + "; ".join(status + r.remarks + stderr)


class Blocked(RunFailed):
    """The scope refused some of a run's traffic. `result.blocked` says what, and why."""
