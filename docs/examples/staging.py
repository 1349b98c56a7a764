#!/usr/bin/env python3
"""Run a test suite once against a staging service, and then each of its classes in a fork that sends nothing.

    engage secret set ENGAGEMENT TOKEN --host staging.example.com < token.txt
    ENGAGE_SERVER=... ENGAGE_TOKEN=... staging.py ENGAGEMENT

The token is brokered: the suite sends a placeholder, which the proxy replaces.
"""

import asyncio
import sys
from pathlib import Path

from engage_sdk import AsyncClient, AsyncSnapshot, AsyncVM, RunFailed

SUITE = Path(__file__).with_name("staging_suite.py")


async def test(vm: AsyncVM, how: str, *classes: str) -> None:
    result = await vm.exec(["python3", SUITE.name, *classes], timeout_seconds=300)
    print(how, *classes, "passed" if result.ok else "failed:\n" + result.stderr)
    result.check()


async def replay(recorded: AsyncSnapshot, name: str) -> None:
    async with recorded.fork(replay=True) as fork:
        await test(fork, "replayed", name)


async def main(name: str) -> None:
    async with AsyncClient() as client:
        async with client.engagement(name).vm(record=True, secrets=["TOKEN"]) as vm:
            await vm.upload(SUITE)
            await test(vm, "live")
            recorded = await vm.snapshot(note="the suite has passed")
        async with asyncio.TaskGroup() as forks:
            for each in "Users", "Orders":
                forks.create_task(replay(recorded, each))
        await recorded.destroy()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    try:
        asyncio.run(main(sys.argv[1]))
    except* RunFailed:
        sys.exit(1)
