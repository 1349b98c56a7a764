"""These tests need the stack and the lab that test/sdk makes: `make test PACKAGES=./test/sdk`."""

import os

import pytest

from engage_sdk import Client


@pytest.fixture(scope="session")
def engagement():
    """The engagement `sdk`, as its agent."""
    with Client() as client:
        yield client.engagement("sdk")


@pytest.fixture(scope="session")
def operator():
    with Client(token=os.environ["OWNER_TOKEN"]) as client:
        yield client


@pytest.fixture(scope="session")
def vm(engagement):
    with engagement.vm() as vm:
        yield vm
