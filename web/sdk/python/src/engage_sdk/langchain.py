"""A sandbox for LangChain's deepagents. It needs the extra `langchain`.

with Client().engagement("acme").vm() as vm:
    agent = create_deep_agent(model, backend=EngageSandbox(vm))
"""

import functools
from collections.abc import Callable
from typing import Any

from deepagents.backends.protocol import ExecuteResponse, FileDownloadResponse, FileOperationError, FileUploadResponse
from deepagents.backends.sandbox import BaseSandbox

from . import VM, Result, options

__all__ = ["EngageSandbox"]

# Linux takes under 128 KiB in one argument, and a character has up to four bytes.
_LONGEST, _PIECE = (128 << 10) - 1, 32_000
_ERRORS: dict[type[OSError], FileOperationError] = {
    FileNotFoundError: "file_not_found",
    PermissionError: "permission_denied",
    IsADirectoryError: "is_directory",
}


class _Sandbox(BaseSandbox):
    """A sandbox whose output is the command's alone."""

    def __init__(self, vm: VM, user: str, shell: str) -> None:
        self._vm, self._user, self._shell = vm, user, shell

    @property
    def id(self) -> str:
        return self._vm.id

    def execute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        argv = [self._shell, "-c", command]
        if len(command.encode()) > _LONGEST:
            pieces = [command[start : start + _PIECE] for start in range(0, len(command), _PIECE)]
            argv[2:] = ['eval "set --; $(printf %s "$@")"', self._shell, *pieces]
        result = self._vm.exec(argv, **options.Exec(user=self._user, timeout_seconds=timeout or 0))
        return ExecuteResponse(self._output(result), result.exit_code, truncated="output_cut" in result.conditions)

    def _output(self, result: Result) -> str:
        return result.stdout + result.stderr

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        return [self._upload(path, data) for path, data in files]

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        return [self._download(path) for path in paths]

    def _upload(self, path: str, data: bytes) -> FileUploadResponse:
        if not path.startswith("/"):
            return FileUploadResponse(path, error="invalid_path")
        try:
            self._vm.write_file(path, data, user=self._user)
        except OSError as error:
            return FileUploadResponse(path, error=_ERRORS.get(type(error), str(error)))
        return FileUploadResponse(path)

    def _download(self, path: str) -> FileDownloadResponse:
        if not path.startswith("/"):
            return FileDownloadResponse(path, error="invalid_path")
        try:
            return FileDownloadResponse(path, self._vm.read_file(path, user=self._user))
        except OSError as error:
            return FileDownloadResponse(path, error=_ERRORS.get(type(error), str(error)))


class EngageSandbox(_Sandbox):
    """Runs an agent's commands and file operations in a VM, which stays the caller's to remove.

    What the scope blocked follows a command's output, so that the model does not take it
    for a closed port. A refusal, such as BudgetSpent or Halted, is raised.
    """

    def __init__(self, vm: VM, *, user: str = "", shell: str = "bash") -> None:
        super().__init__(vm, user, shell)
        self._plain = _Sandbox(vm, user, shell)

    def _output(self, result: Result) -> str:
        return super()._output(result) + "".join(f"\nengage: {remark}" for remark in result.remarks)


def _without_remarks(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(self: EngageSandbox, *args: Any, **kwargs: Any) -> Any:
        return method(self._plain, *args, **kwargs)

    return call


# These parse the output of commands of their own, during which a background job may be blocked.
for _verb in "ls", "read", "write", "edit", "delete", "grep", "glob":
    for _name in _verb, "a" + _verb:
        setattr(EngageSandbox, _name, _without_remarks(getattr(BaseSandbox, _name)))
