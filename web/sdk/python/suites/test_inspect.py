"""Inspect's own self-check for sandboxes, and a whole evaluation: `make test-sdk-suites`."""

import inspect_ai
import pytest
from inspect_ai.dataset import Sample
from inspect_ai.solver import solver
from inspect_ai.util import sandbox
from inspect_ai.util._sandbox.self_check import *  # noqa: F403

from engage_sdk import AsyncClient, Client
from engage_sdk.inspect import EngageSandboxEnvironment


@pytest.fixture(scope="module")
def vm_id():
    with Client() as client, client.engagement("sdk").vm() as vm:
        yield vm.id


@pytest.fixture
async def sandbox_env(vm_id):
    # Some checks want permissions to bind the default user, as they never bind root.
    async with AsyncClient() as client:
        yield EngageSandboxEnvironment(await client.engagement("sdk").get_vm(vm_id), user="nobody", dir="/tmp")


def test_an_evaluation_gets_a_vm_and_leaves_none(tmp_path):
    @solver
    def probe():
        async def solve(state, _):
            result = await sandbox().exec(["sh", "-c", "cat note; nc -z -w 1 203.0.113.9 80"])
            state.metadata["said"] = result.stdout + result.stderr
            return state

        return solve

    engagement = Client().engagement("sdk")
    before = engagement.vms()
    task = inspect_ai.Task([Sample("look", files={"note": "a note\n"})], solver=probe(), sandbox=("engage", "sdk"))
    [log] = inspect_ai.eval(task, model="mockllm/model", log_dir=str(tmp_path), display="none")
    assert log.status == "success", log.error
    assert log.samples[0].metadata["said"].startswith("a note\nengage: the scope blocked 203.0.113.9 tcp 80")
    assert [vm.id for vm in engagement.vms()] == [vm.id for vm in before]
