"""LangChain's own suite for sandboxes, on a VM and on a plain subprocess: `make test-sdk-suites`."""

import subprocess
from pathlib import Path

import pytest
from deepagents.backends.protocol import ExecuteResponse, FileDownloadResponse, FileUploadResponse
from deepagents.backends.sandbox import BaseSandbox
from langchain_tests.integration_tests import SandboxIntegrationTests

from engage_sdk import Client
from engage_sdk.langchain import EngageSandbox

# Here the suite disagrees with deepagents' own BaseSandbox, whose glob gives the absolute paths of files alone,
# and whose write replaces a file. They must fail on the subprocess too, so the list cannot outlive its reason.
FAIL_EVERYWHERE = {
    "test_glob",
    "test_glob_basic_pattern",
    "test_glob_hidden_files_explicitly",
    "test_glob_with_character_class",
    "test_glob_with_directories",
    "test_glob_with_question_mark",
    "test_write_existing_file_fails",
}


@pytest.fixture(autouse=True)
def _expect_failures(request):
    if request.node.originalname in FAIL_EVERYWHERE:
        request.applymarker(pytest.mark.xfail(strict=True, reason="it fails on a plain subprocess too"))


@pytest.fixture(scope="module")
def vm():
    with Client() as client, client.engagement("sdk").vm() as vm:
        yield vm


class TestOnAVM(SandboxIntegrationTests):
    @pytest.fixture(scope="class")
    @classmethod
    def sandbox(cls, vm):
        return EngageSandbox(vm)


class Subprocess(BaseSandbox):
    """The control: the least that a sandbox can be, with no engage in it."""

    id = "subprocess"

    def execute(self, command, *, timeout=None):
        done = subprocess.run(["bash", "-c", command], capture_output=True, text=True, timeout=timeout)
        return ExecuteResponse(done.stdout + done.stderr, done.returncode)

    def upload_files(self, files):
        return [FileUploadResponse(path, self._upload(Path(path), data)) for path, data in files]

    def download_files(self, paths):
        return [FileDownloadResponse(path, *self._download(Path(path))) for path in paths]

    def _upload(self, path, data):
        if not path.is_absolute():
            return "invalid_path"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        return None

    def _download(self, path):
        if not path.is_absolute():
            return None, "invalid_path"
        if not path.is_file():
            return None, "is_directory" if path.is_dir() else "file_not_found"
        return path.read_bytes(), None


class TestOnASubprocess(SandboxIntegrationTests):
    @pytest.fixture(scope="class")
    @classmethod
    def sandbox(cls):
        return Subprocess()

    @pytest.fixture(autouse=True, scope="class")
    @classmethod
    def _keep_to_a_temporary_folder(cls, tmp_path_factory):
        cls.sandbox_root_dir = str(tmp_path_factory.mktemp("sandbox"))


def test_the_model_hears_what_was_blocked(vm):
    sandbox = EngageSandbox(vm)
    assert "engage: the scope blocked 203.0.113.9 tcp 80" in sandbox.execute("nc -z -w 1 203.0.113.9 80").output
    assert "engage: timed_out" in sandbox.execute("sleep 600", timeout=1).output

    sandbox.execute("echo text >/tmp/a; (until [ -e /tmp/stop ]; do nc -z -w 1 203.0.113.9 80; done) >/dev/null 2>&1 &")
    assert sandbox.read("/tmp/a").file_data["content"].strip() == "text"
    sandbox.execute("touch /tmp/stop")


def test_a_long_command(vm):
    result = EngageSandbox(vm, user="nobody").execute(f"x='{'é' * 200_000}'\necho $(id -un) $# ${{#x}}")
    assert result.output.startswith("nobody 0 200000\n")
