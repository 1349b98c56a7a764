"""The SDK on a real stack. The scope and the addresses are test/sdk's."""

import asyncio
import os

import pytest

import engage_sdk as sdk

WEB, EXCLUDED, GATED = "203.0.113.10", "203.0.113.9", "203.0.113.40"


def test_a_run_in_a_vm_of_its_own(engagement):
    script = f"#!/bin/sh\ncurl -sS -o out/page -w '%{{http_code}}' {WEB}; printf '\\377' >&2; exit $1"
    result = engagement.run(["./get", "3"], files={"get": script}, targets=[WEB])
    assert (result.stdout, result.raw_stderr, result.stderr, result.exit_code) == ("200", b"\xff", "\ufffd", 3)
    assert len(engagement.artifact(result.id, "page")) == result.artifacts[0].size > 0
    with pytest.raises(sdk.RunFailed, match="exit status 3"):
        result.check()


def test_a_blocked_destination(engagement, vm):
    result = vm.exec(["sh", "-c", f"nc -z -w 1 {EXCLUDED} 80; true"])
    [block] = result.blocked
    assert (result.exit_code, result.ok) == (0, False)
    assert (block.destination, block.ports, block.code) == (EXCLUDED, [80], "excluded")
    assert block.line == engagement.explain(EXCLUDED + ":80").line > 0
    with pytest.raises(sdk.Blocked, match=EXCLUDED):
        result.check()


def test_a_spent_budget(vm):
    thrifty = sdk.Client(token=os.environ["ONE_RUN_TOKEN"]).engagement("sdk").get_vm(vm.id)
    assert thrifty.exec(["true"]).ok
    with pytest.raises(sdk.BudgetSpent) as spent:
        thrifty.exec(["true"])
    assert (spent.value.code, spent.value.retry_after_seconds) == ("budget", 0)


def test_a_timeout(vm):
    result = vm.exec(["sleep", "600"], timeout_seconds=0.2)
    assert (result.state, result.exit_code, result.ok) == ("timed_out", 124, False)


def test_input(vm):
    assert vm.exec(["wc", "-c"], input=b"\0" * 600_000).stdout == "600000\n"
    assert vm.exec(["cat"], input="").check().stdout == ""
    assert vm.exec(["head", "-c1"], input="x" * 3_000_000).stdout == "x"


def test_a_long_command_as_another_user(vm):
    result = vm.exec(["sh", "-c", "echo $(id -un) $# ${#1}", "sh", *["x" * 100_000] * 12], user="nobody")
    assert (result.stdout, result.user) == ("nobody 12 100000\n", "nobody")
    with pytest.raises(sdk.TooLarge, match="128 KiB"):
        vm.exec(["echo", "x" * (128 << 10)])


def test_files(vm, tmp_path):
    data = bytes(range(256)) * 2000
    vm.write_file("/tmp/a b/é?#", data, user="nobody")
    assert vm.read_file("/tmp/a b/é?#") == data
    with pytest.raises(sdk.TooLarge):
        vm.read_file("/tmp/a b/é?#", limit=len(data) - 1)
    vm.write_file("empty", "")
    assert vm.read_file("empty", user="1234:1234") == b""
    for path, error in ("/etc/shadow", PermissionError), ("/etc", IsADirectoryError), ("/no/such", FileNotFoundError):
        with pytest.raises(error, match=path):
            vm.read_file(path, user="nobody")
    with pytest.raises(PermissionError):
        vm.write_file("/etc/hosts", "", user="nobody")
    with pytest.raises(sdk.Refused, match="no user nobbody"):
        vm.read_file("empty", user="nobbody")

    (tmp_path / "suite/sub").mkdir(parents=True)
    (tmp_path / "suite/sub/a").write_text("uploaded")
    vm.upload(tmp_path / "suite", "/opt")
    assert vm.read_file("/opt/suite/sub/a") == b"uploaded"


def test_secrets(engagement, operator, vm):
    own = operator.engagement("sdk")
    with pytest.raises(sdk.Forbidden):
        engagement.set_secret("KEY", "open sesame")
    own.set_secret("KEY", "open sesame", ttl_seconds=600)
    assert [secret.key for secret in engagement.secrets()] == ["KEY"]
    assert vm.exec(["wc", "-c", "/run/secrets/KEY"], secrets=["KEY"]).stdout.startswith("11 ")
    assert vm.read_file("/run/secrets/KEY") == b"*" * 11
    own.remove_secret("KEY")
    assert engagement.secrets() == []


def test_approvals(engagement, operator):
    with pytest.raises(sdk.NeedsApproval):
        engagement.run(["true"], targets=[GATED])
    asked = engagement.request_approval(target=GATED, reason="a test")
    assert engagement.wait_for_approval(asked.id, 0.01).state == "pending"
    assert engagement.approvals() == [asked]
    operator.engagement("sdk").approve(asked.id, ttl_seconds=60, note="go on")
    granted = engagement.wait_for_approval(asked.id)
    assert (granted.granted, granted.note, engagement.explain(GATED + ":80").allowed) == (True, "go on", True)
    assert operator.engagement("sdk").deny(asked.id).state == "revoked"


def test_an_engagement_from_start_to_close(operator):
    scope = "name: short\nauthorization: {reference: LAB-1}\nuplink: lab\ntargets: [%s]\n"
    with pytest.raises(sdk.Refused) as refused:
        operator.start(scope % "203.0.113.300")
    assert [problem.line for problem in refused.value.problems] == [4]
    short = operator.start(scope % WEB)
    assert "short" in [each.name for each in operator.engagements()]
    assert short.amend(scope % GATED).engagement.revision == 2
    assert GATED in short.scope()

    added = [short.add_finding(title=f"Number {n}", severity="low", target=GATED) for n in range(3)]
    assert short.triage(added[1].id, severity="high").severity == "high"
    assert [finding.title for finding in short.findings(severity=["high", "critical"])] == ["Number 1"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sdk._api, "PAGE_SIZE", 2)
        assert [finding.id for finding in short.findings()] == [finding.id for finding in added]

    short.pause("a test")
    with pytest.raises(sdk.Halted) as halted:
        short.run(["true"])
    assert (halted.value.code, halted.value.retry_after_seconds) == ("paused", 60)
    assert [change().engagement.state for change in (short.resume, short.stop)] == ["open", "stopped"]
    short.close()
    assert short.status().state == "closed"
    with pytest.raises(sdk.NotFound):
        sdk.Client().engagement("short").status()


def test_async_commands_run_together(vm):
    async def main():
        async with sdk.AsyncClient() as client:
            same = await client.engagement("sdk").get_vm(vm.id)
            await same.exec(["mkfifo", "meeting"])
            heard, _ = await asyncio.gather(same.exec(["cat", "meeting"]), same.exec(["sh", "-c", "echo hi >meeting"]))
            assert heard.stdout == "hi\n"
        assert vm.exec(["echo", "blocking"]).stdout == "blocking\n"  # as in a notebook, whose loop runs

    asyncio.run(main())


def test_mistakes_are_named(engagement, vm, monkeypatch):
    with pytest.raises(TypeError, match="a command is a list"):
        vm.exec("ls -l")
    with pytest.raises(TypeError, match="'timeout'"):
        vm.exec(["ls"], timeout=1)
    with pytest.raises(ValueError, match="whole scope"):
        engagement.vm(targets=[])
    with pytest.raises(ValueError, match="the value itself"):
        engagement.set_secret("KEY", "open sesame", hosts=[])
    with pytest.raises(ValueError, match="no name"):
        engagement.remove_secret("..")
    with pytest.raises(ValueError, match="not a server's URL"):
        sdk.Client("127.0.0.1:7070")
    monkeypatch.delenv("ENGAGE_TOKEN")
    with pytest.raises(ValueError, match="ENGAGE_TOKEN is not set"):
        sdk.Client()
