"""The SDK behind a proxy on loopback that loses requests and answers."""

import asyncio
import http.client
import os
import signal
import socket
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from engage_sdk import AsyncClient, Client, EngageError, Unreachable


class Handler(BaseHTTPRequestHandler):
    def forward(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = self.server.fault(self)
        if fault == "lose the request":
            return
        if fault == "be busy":
            self.answer(429, "application/problem+json", b'{"code": "busy", "detail": "a queue is full"}')
            return
        upstream = http.client.HTTPConnection(urlsplit(os.environ["ENGAGE_SERVER"]).netloc)
        upstream.request(self.command, self.path, body, dict(self.headers))
        response = upstream.getresponse()
        data = response.read()
        upstream.close()
        if fault == "lose the answer":
            return
        if callable(fault):
            fault()
        if isinstance(fault, int):
            self.send_error(fault)
            return
        self.answer(response.status, response.getheader("Content-Type", ""), data, cut=fault == "cut the answer")

    def answer(self, status, kind, data, cut=False):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", len(data))
        self.end_headers()
        self.wfile.write(data[: len(data) // 2] if cut else data)

    do_GET = do_POST = do_PUT = do_DELETE = forward

    def log_message(self, *_):
        pass


@pytest.fixture
def proxy():
    """Its `fault` is asked what to do to each request."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.fault = f"http://127.0.0.1:{server.server_port}", lambda _: None
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


def each_time(*faults, only=""):
    """Deal these faults to each call's first tries."""
    tries = Counter()

    def deal(request):
        call = request.headers.get("Idempotency-Key", request.path)
        tries[call] += 1
        return faults[tries[call] - 1] if only in request.path and tries[call] <= len(faults) else None

    deal.tries = tries
    return deal


def test_a_retry_starts_no_second_run_and_sends_no_input_twice(proxy, engagement, vm):
    proxy.fault = each_time("lose the request", "lose the answer", 502, only="/runs")
    through = Client(proxy.url).engagement("sdk").get_vm(vm.id)
    result = through.exec(["sh", "-c", "cat >>once; cat once"], input="x", labels={"test": "once"})
    assert result.stdout == "x"
    assert [run.id for run in engagement.runs(labels={"test": "once"})] == [result.id]
    assert sorted(proxy.fault.tries.values())[1] >= 4  # all but the reading of the VM


def test_an_async_retry_makes_no_second_vm(proxy, engagement):
    proxy.fault = each_time("lose the answer", "cut the answer")

    async def main():
        async with AsyncClient(proxy.url) as client, client.engagement("sdk").vm(labels={"test": "one"}) as vm:
            assert [each.id for each in engagement.vms(labels={"test": "one"})] == [vm.id]

    asyncio.run(main())
    assert engagement.vms(labels={"test": "one"}) == []


def test_a_dropped_stream_resumes(proxy, vm):
    proxy.fault = each_time("cut the answer", "lose the answer", only="/output")
    through = Client(proxy.url).engagement("sdk").get_vm(vm.id)
    got = b""
    # The second half is written only once the first has come, so it comes in a later answer.
    with through.spawn(["sh", "-c", "seq 20000; read go; seq 20001 40000"], stdin=True) as run:
        for chunk in run.stream():
            got += chunk.data
            if got.endswith(b"\n20000\n"):
                run.send(close=True)
    assert got.decode() == "".join(f"{n + 1}\n" for n in range(40000))
    assert sum("/output" in call and tries >= 3 for call, tries in proxy.fault.tries.items()) >= 2


def test_a_download_that_is_cut_is_not_taken_for_the_file(proxy, vm):
    proxy.fault = each_time("cut the answer", only="/file")
    vm.write_file("whole", "0123456789")
    assert Client(proxy.url).engagement("sdk").get_vm(vm.id).read_file("whole") == b"0123456789"


def test_a_task_that_is_cancelled_while_it_orders_a_run_ends_the_run(proxy, engagement, vm):
    async def main():
        async with AsyncClient(proxy.url) as client:
            through = await client.engagement("sdk").get_vm(vm.id)
            task = asyncio.create_task(through.exec(["sleep", "600"], labels={"test": "task"}))
            loop = asyncio.get_running_loop()
            proxy.fault = each_time(lambda: loop.call_soon_threadsafe(task.cancel), only=f"{vm.id}/runs")
            with pytest.raises(asyncio.CancelledError):
                await task

    asyncio.run(main())
    [run] = engagement.runs(labels={"test": "task"})
    assert engagement.get_run(run.id).wait().state == "cancelled"


def test_a_cancelled_task_does_not_wait_out_a_refusal_to_start_its_run(proxy):
    tries = []

    async def main():
        async with AsyncClient(proxy.url, patience=5) as client:
            task, loop = asyncio.create_task(client.engagement("sdk").run(["true"])), asyncio.get_running_loop()

            def busy(request):
                tries.append(request.headers["Idempotency-Key"])
                if len(tries) == 2:
                    loop.call_soon_threadsafe(task.cancel)
                return "be busy"

            proxy.fault = busy
            with pytest.raises(asyncio.CancelledError):
                await task

    asyncio.run(main())
    assert tries == [tries[0]] * 2


def test_ctrl_c_ends_the_run(proxy, engagement, vm):
    through = Client(proxy.url).engagement("sdk").get_vm(vm.id)
    main = threading.get_ident()
    proxy.fault = each_time(lambda: signal.pthread_kill(main, signal.SIGINT), only="/output")
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits none
    with pytest.raises(KeyboardInterrupt):
        through.exec(["sh", "-c", "echo; sleep 600"], labels={"test": "ctrl-c"})
    signal.signal(signal.SIGINT, previous)
    [run] = engagement.runs(labels={"test": "ctrl-c"})
    assert engagement.get_run(run.id).wait().state == "cancelled"


def test_patience_ends(proxy):
    proxy.fault = lambda _: "lose the request"
    with pytest.raises(Unreachable, match="no answer from"):
        Client(proxy.url, patience=0.2).engagements()


def test_a_redirect_is_not_followed(proxy):
    proxy.fault = lambda _: 302
    with pytest.raises(EngageError, match="status 302"):
        Client(proxy.url).engagements()


def test_a_server_that_was_never_there_is_not_waited_for(monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda _: pytest.fail("it waited"))
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(Unreachable, match="refused"):
            Client(f"http://127.0.0.1:{unheard.getsockname()[1]}").engagements()
