"""The async client. The blocking one wraps it, so each call is written and documented here."""

from .engagement import AsyncClient, AsyncEngagement
from .run import AsyncRun
from .vm import AsyncSnapshot, AsyncVM

__all__ = ["AsyncClient", "AsyncEngagement", "AsyncRun", "AsyncSnapshot", "AsyncVM"]
