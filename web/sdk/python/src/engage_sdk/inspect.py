"""A sandbox for Inspect, with a VM for each sample. It needs the extra `inspect`.

Task(..., sandbox=("engage", "acme"))
Task(..., sandbox=SandboxEnvironmentSpec("engage", EngageConfig(engagement="acme", toolkit="web")))
"""

import errno
import posixpath
from contextlib import AsyncExitStack
from typing import Any, Literal, overload

from inspect_ai.util import (
    ExecResult,
    OutputLimitExceededError,
    SandboxConnection,
    SandboxEnvironment,
    SandboxEnvironmentConfigType,
    SandboxEnvironmentLimits,
    SandboxTimeoutError,
    SandboxUnavailableError,
    sandboxenv,
)
from pydantic import BaseModel, ConfigDict

from . import AsyncClient, AsyncVM, Refused, RunFailed, TooLarge, options

__all__ = ["EngageConfig", "EngageSandboxEnvironment"]


class EngageConfig(BaseModel):
    """Which engagement a sample runs in, and its VM. The server and the token come from the environment."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    engagement: str
    user: str = ""
    """Whom commands run as, and files are opened as; root by default."""
    dir: str = "/engage"
    """Where relative paths start."""
    toolkit: str | None = None
    snapshot: str | None = None
    targets: tuple[str, ...] | None = None
    secrets: tuple[str, ...] | None = None
    memory_mib: int | None = None
    cpus: int | None = None
    disk_mib: int | None = None
    ttl_seconds: float | None = None


@sandboxenv(name="engage")
class EngageSandboxEnvironment(SandboxEnvironment):
    """What the scope blocked follows a command's standard error."""

    def __init__(self, vm: AsyncVM, *, user: str = "", dir: str = "/engage") -> None:
        super().__init__()
        self.vm, self._user, self._dir = vm, user, dir
        self._owned = AsyncExitStack()

    @classmethod
    def config_deserialize(cls, config: dict[str, Any]) -> BaseModel:
        return EngageConfig(**config)

    @classmethod
    async def sample_init(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        if isinstance(config, str):
            config = EngageConfig(engagement=config)
        if not isinstance(config, EngageConfig):
            raise ValueError('name the engagement, as in sandbox=("engage", "acme"), or give an EngageConfig')
        machine = config.model_dump(exclude={"engagement", "user", "dir"})
        async with AsyncExitStack() as owned:
            engagement = (await owned.enter_async_context(AsyncClient())).engagement(config.engagement)
            vm = await owned.enter_async_context(engagement.vm(reason=f"a sample of the task {task_name}", **machine))
            sandbox = cls(vm, user=config.user, dir=config.dir)
            sandbox._owned = owned.pop_all()
        return {"default": sandbox}

    @classmethod
    async def sample_cleanup(
        cls,
        task_name: str,
        config: SandboxEnvironmentConfigType | None,
        environments: dict[str, SandboxEnvironment],
        interrupted: bool,
    ) -> None:
        for environment in environments.values():
            await environment.as_type(cls)._owned.aclose()

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,  # noqa: ASYNC109
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        """Run a command once: `timeout_retry` is not followed, since a second try would send its traffic again."""
        how = options.Exec(
            dir=self._path(cwd or ""), env=env or {}, user=user or self._user, timeout_seconds=timeout or 0
        )
        if input:
            how["input"] = input
        try:
            result = await self.vm.exec(cmd, **how)
        except RunFailed as error:
            raise SandboxUnavailableError(str(error)) from error
        except Refused as error:
            if error.code == "conflict":  # the VM has ended
                raise SandboxUnavailableError(str(error)) from error
            raise

        stderr = result.stderr + "".join(f"engage: {remark}\n" for remark in result.remarks)
        if result.state == "timed_out":
            raise SandboxTimeoutError(result.state_reason, result.stdout + stderr, reason="command")
        if result.exit_code is None:
            raise SandboxUnavailableError(str(RunFailed(result)))
        if result.exit_code == 126 and result.stderr == f"engage: {cmd[0]}: permission denied\n":
            raise PermissionError(errno.EACCES, "Permission denied", cmd[0])
        limit = SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE
        if "output_cut" in result.conditions or max(len(result.raw_stdout), len(result.raw_stderr)) > limit:
            raise OutputLimitExceededError(
                SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE_STR, (result.stdout + stderr)[:limit]
            )
        return ExecResult(result.exit_code == 0, result.exit_code, result.stdout, stderr)

    async def write_file(self, file: str, contents: str | bytes, *, user: str | None = None) -> None:
        await self.vm.write_file(self._path(file), contents, user=user or self._user)

    @overload
    async def read_file(self, file: str, text: Literal[True] = True, *, user: str | None = None) -> str: ...

    @overload
    async def read_file(self, file: str, text: Literal[False], *, user: str | None = None) -> bytes: ...

    async def read_file(self, file: str, text: bool = True, *, user: str | None = None) -> str | bytes:
        limit = SandboxEnvironmentLimits.MAX_READ_FILE_SIZE
        try:
            data = await self.vm.read_file(self._path(file), user=user or self._user, limit=limit)
        except TooLarge:
            raise OutputLimitExceededError(SandboxEnvironmentLimits.MAX_READ_FILE_SIZE_STR, None) from None
        return data.decode() if text else data

    async def connection(self, *, user: str | None = None) -> SandboxConnection:
        if user or self._user:
            raise NotImplementedError("`engage vm shell` is root's")
        return SandboxConnection(type="engage", command=f"engage vm shell {self.vm.id}")

    def _path(self, path: str) -> str:
        return posixpath.join(self._dir, path)
