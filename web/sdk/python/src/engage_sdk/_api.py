"""One call of the API, repeated until it is answered."""

import json
import os
import random
import re
import ssl
import time
import uuid
from collections.abc import Awaitable, Callable, Mapping
from types import NoneType
from typing import Any, TypeVar, cast
from urllib.parse import quote

import httpx

from . import _json
from ._io import IO
from ._routes import Route
from .errors import EngageError, Refused, Unreachable, refusal
from .models import Page, Problem

K = TypeVar("K")
T = TypeVar("T")

PAGE_SIZE = 500
WAIT = 30
"""How many seconds the server holds a request that waits for news."""

_TIMEOUT = httpx.Timeout(3 * WAIT, connect=10).as_dict()
# Refusals that wait on a person or a budget are the caller's to handle.
_PASSING = {"unavailable", "rate_limited", "busy"}


class API:
    def __init__(
        self, io: Callable[..., IO], server: str | None, token: str | None, ca: str | None, patience: float
    ) -> None:
        self._server = _setting(server, "ENGAGE_SERVER").rstrip("/")
        self._token = _setting(token, "ENGAGE_TOKEN")
        if not re.match(r"https?://[^/]", self._server):
            raise ValueError(f"{self._server!r} is not a server's URL, such as https://engage.example.com")
        if not re.fullmatch(r"[!-~]+", self._token):  # or httpx would quote it in an error
            raise ValueError("the token holds a space or a character that no token has")
        self._patience = patience
        self._reached = False
        self.io = io(
            verify=ssl.create_default_context(cafile=ca or os.environ.get("ENGAGE_CA") or None),
            # httpx would send the token for a local server through HTTP_PROXY.
            trust_env=httpx.URL(self._server).host not in ("localhost", "127.0.0.1", "::1"),
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=32),
        )

    async def call(
        self,
        route: Route[T],
        *names: str,
        body: Mapping[str, Any] | bytes | None = None,
        query: Mapping[str, Any] | None = None,
        limit: int | None = None,
    ) -> T:
        """Make a call, with names for the gaps in the route's path."""
        request = self._request(route, names, body, query or {})
        return _read(route, await self._insist(lambda: self._try(request, limit), Unreachable, Refused))

    async def order(self, route: Route[T], name: str, body: Mapping[str, Any], keep: Callable[[T], Awaitable[K]]) -> K:
        """Make a call that starts something, and pass its answer to `keep`.

        A cancellation waits until it is known what was started, so that this can be ended.
        It does not wait out a refusal, which has started nothing.
        """
        # The server would take either for no narrowing at all, which a caller who has computed it does not mean.
        if any(body.get(key) is not None and not body[key] for key in ("targets", "scope")):
            raise ValueError("targets or scope is empty; leave it out to get the engagement's whole scope")
        request = self._request(route, (name,), body, {})

        async def attempt() -> K:
            return await keep(_read(route, await self._insist(lambda: self._try(request, None), Unreachable)))

        return await self._insist(lambda: self.io.finish(attempt()), Refused)

    async def all(self, route: Route[Page[T]], *names: str, query: Mapping[str, Any] | None = None) -> list[T]:
        """Read every page of a listing."""
        items: list[T] = []
        cursor = None
        while cursor != "":
            page = await self.call(route, *names, query={**(query or {}), "cursor": cursor, "limit": PAGE_SIZE})
            items += page.items
            cursor = page.next
        return items

    def _request(
        self,
        route: Route[Any],
        names: tuple[str, ...],
        body: Mapping[str, Any] | bytes | None,
        query: Mapping[str, Any],
    ) -> httpx.Request:
        if bad := {"", ".", ".."}.intersection(names):  # they would lead to another route
            raise ValueError(f"{bad.pop()!r} is no name or ID")
        path = re.sub(r"{\w+}", "{}", route.path).format(*(quote(name, safe="") for name in names))
        headers = {"Authorization": f"Bearer {self._token}"}
        if route.method != "GET":
            # Every try sends this same request, so the server acts on at most one.
            headers["Idempotency-Key"] = str(uuid.uuid4())
        if isinstance(body, Mapping):
            body = _json.encode(_given(body, route.body.__annotations__))
            headers["Content-Type"] = "application/json"
        return httpx.Request(
            route.method,
            f"{self._server}/v1{path}",
            params=_given(query, route.query),
            headers=headers,
            content=body,
            extensions={"timeout": _TIMEOUT},
        )

    async def _insist(self, attempt: Callable[[], Awaitable[T]], *faults: type[EngageError]) -> T:
        pause, deadline = 0.05, None
        while True:
            try:
                return await attempt()
            except faults as error:
                deadline = deadline or time.monotonic() + self._patience
                wait = pause * random.uniform(1, 1.5)
                if isinstance(error, Refused):
                    if error.code not in _PASSING:
                        raise
                    wait = max(wait, error.retry_after_seconds)
                # A server that has never been reached is more likely mistyped than restarting.
                if not self._reached or time.monotonic() + wait > deadline:
                    raise
            await self.io.sleep(wait)
            pause = min(2 * pause, 2)

    async def _try(self, request: httpx.Request, limit: int | None) -> bytes:
        try:
            response, body = await self.io.send(request, limit)
        except httpx.TransportError as error:
            self._reached |= not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            raise Unreachable(f"no answer from {self._server}: {str(error) or type(error).__name__}") from error
        self._reached = True
        if response.is_success:
            return body
        if response.headers.get("Content-Type", "").startswith("application/problem+json"):
            raise refusal(_json.decode(Problem, json.loads(body)))
        # A redirect is not followed, since it can turn a change into a read.
        kind = Unreachable if response.status_code in (502, 503, 504) else EngageError
        raise kind(f"{self._server} answered with status {response.status_code}, and not as engage does")


def _read(route: Route[T], answer: bytes) -> T:
    if route.answer is bytes:
        return cast(T, answer)
    return cast(T, None if route.answer is NoneType else _json.decode(route.answer, json.loads(answer)))


def _setting(value: str | None, variable: str) -> str:
    value = (os.environ.get(variable, "") if value is None else value).strip()
    if not value:
        raise ValueError(f"{variable} is not set; `engage token create NAME --role agent` gives a token and the URL")
    return value


def _given(values: Mapping[str, Any], known: Mapping[str, Any] | tuple[str, ...]) -> dict[str, Any]:
    """Drop what is None, and refuse what the route does not declare."""
    for name in values:
        if name not in known:
            raise TypeError(f"unexpected keyword argument {name!r}")
    return {name: value for name, value in values.items() if value is not None}
