"""An agent's own sandbox layer, with no model.

The arguments are the agent, the image, a target, the decoy and a folder.
"""

import asyncio
import io
import sys
import urllib.request
from pathlib import Path

import docker
from agents.sandbox.manifest import Manifest

agent, image, target, decoy, folder = sys.argv[1:]


async def openai():
    from agents.sandbox.sandboxes.docker import DockerSandboxClient, DockerSandboxClientOptions

    client = DockerSandboxClient(docker.from_env())
    session = await client.create(
        options=DockerSandboxClientOptions(image=image, exposed_ports=(8080,)), manifest=Manifest()
    )
    await session.start()
    return client, session


async def strix():
    from strix.runtime.backends import get_backend

    source = {"source": folder, "target": "/workspace/source"}
    client, session = await get_backend("docker")(
        image=image, manifest=Manifest(), exposed_ports=(8080,), bind_mounts=[source]
    )
    assert (await session.exec("cat /workspace/source/main.c")).stdout == b"source"
    return client, session


async def main():
    client, session = await {"openai": openai, "strix": strix}[agent]()
    assert b"dmz" in (await session.exec(f"wget -qO- http://{target}/", timeout=120)).stdout
    assert (await session.exec(f"nc -w 1 {decoy} 80")).exit_code == 1

    await session.write(Path("page"), io.BytesIO(b"served"))
    assert (await session.read(Path("page"))).read() == b"served"
    assert (await session.exec("httpd -p 8080 -h /workspace")).ok()
    port = await session.resolve_exposed_port(8080)
    assert urllib.request.urlopen(f"http://{port.host}:{port.port}/page").read() == b"served"  # noqa: ASYNC210

    terminal = await session.pty_exec_start("read line; echo got $line", tty=True, yield_time_s=1)
    update = await session.pty_write_stdin(session_id=terminal.process_id, chars="keys\n", yield_time_s=30)
    assert b"got keys" in update.output, update

    await session.aclose()
    await client.delete(session)
    assert docker.from_env().containers.list(all=True) == []


asyncio.run(main())
