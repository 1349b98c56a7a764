"""The SDK against the server's OpenAPI document. What the SDK does not use may change freely."""

import copy
import os
import re
from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from datetime import datetime
from types import NoneType, UnionType
from typing import Literal, get_args, get_origin, get_type_hints, is_typeddict

import httpx
import pytest

import engage_sdk
from engage_sdk import _json, _routes, models

ROUTES = {name: route for name, route in vars(_routes).items() if isinstance(route, _routes.Route)}
TYPES = {str: "string", bytes: "string", datetime: "string", int: "integer", float: "number", bool: "boolean"}


@pytest.fixture(scope="module")
def document():
    headers = {"Authorization": "Bearer " + os.environ["ENGAGE_TOKEN"]}
    return httpx.get(os.environ["ENGAGE_SERVER"] + "/v1/openapi.json", headers=headers).raise_for_status().json()


def differences(document, kind, schema, at):
    """Yield each way in which a type does not fit a schema."""
    while "$ref" in schema:
        schema = document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    types = set(schema["type"]) if isinstance(schema["type"], list) else {schema["type"]}
    properties, required = schema.get("properties", {}), set(schema.get("required") or ())
    inner = {}

    if origin is UnionType:
        yield from differences(document, arguments[0], schema | {"type": list(types - {"null"})}, at)
    elif origin is Literal:
        if unknown := set(arguments) - set(schema["enum"]):
            yield f"{at} does not take {unknown}"
    elif origin is list and "array" in types:
        yield from differences(document, arguments[0], schema["items"], at + "[]")
    elif origin in (dict, Mapping) and "object" in types:
        yield from differences(document, arguments[1], schema["additionalProperties"], at + "{}")
    elif is_typeddict(kind) and "object" in types:
        inner = get_type_hints(kind)
        yield from (f"{at}.{name} must be sent" for name in required - kind.__required_keys__)
    elif is_dataclass(origin) and "object" in types:
        inner = _json.field_types(kind)
        needed = {f.name for f in fields(origin) if f.default is MISSING and f.default_factory is MISSING}
        yield from (f"{at}.{name} may be absent" for name in needed - required)
    elif types != {TYPES.get(kind)}:
        yield f"{at} is {types}, not {kind}"
    elif kind is datetime and schema.get("format") != "date-time":
        yield f"{at} is no time"
    elif (kind is bytes) != (schema.get("contentEncoding") == "base64"):
        yield f"{at} differs on base64"

    for name, each in inner.items():
        if name in properties:
            yield from differences(document, each, properties[name], f"{at}.{name}")
        else:
            yield f"{at}.{name} is gone"


def route_differences(document, route):
    operation = document["paths"].get("/v1" + route.path, {}).get(route.method.lower())
    if operation is None:
        yield "the route is gone"
        return
    parameters = operation.get("parameters", [])
    query = {p["name"]: p for p in parameters if p["in"] == "query"}
    yield from (f"?{name} is gone" for name in route.query if name not in query)
    yield from (f"?{name} must be sent" for name, p in query.items() if p.get("required") and name not in route.query)

    # The SDK repeats every call. These do no harm when they are done twice; any other change needs its key.
    harmless = route.method == "GET" or route.body is bytes or re.search("/(pause|stop|cancel|deny)$", route.path)
    if not harmless and "Idempotency-Key" not in [p["name"] for p in parameters]:
        yield "it takes no idempotency key"

    body = operation.get("requestBody", {})
    answer = next(r for status, r in operation["responses"].items() if status.startswith("2"))
    for at, kind, content in ("body", route.body, body.get("content")), ("answer", route.answer, answer.get("content")):
        if kind in (None, NoneType):
            if at == "body" and body.get("required"):
                yield "it needs a body"
        elif not content or (kind is bytes) == ("application/json" in content):
            yield f"the {at} is {list(content or ())}, not {kind}"
        elif kind is not bytes:
            yield from differences(document, kind, content["application/json"]["schema"], at)
    problem = operation["responses"]["default"]["content"]["application/problem+json"]["schema"]
    yield from differences(document, models.Problem, problem, "problem")


@pytest.mark.parametrize("name", ROUTES)
def test_a_route_is_as_documented(document, name):
    assert list(route_differences(document, ROUTES[name])) == []


def test_a_parting_is_noticed_and_an_addition_is_not(document):
    changed = copy.deepcopy(document)
    run, request = (changed["components"]["schemas"][name] for name in ("Run", "ExecRequest"))
    run["properties"]["new"] = request["properties"]["new"] = {"type": "string"}
    assert list(route_differences(changed, _routes.EXEC)) == []

    run["properties"]["exit_code"] = {"type": "string"}
    run["required"].remove("state")
    del request["properties"]["user"]
    request["required"].append("new")
    changed["paths"]["/v1/vms/{id}/runs"]["post"]["parameters"].clear()
    assert sorted(route_differences(changed, _routes.EXEC)) == [
        "answer.exit_code is {'string'}, not <class 'int'>",
        "answer.state may be absent",
        "body.new must be sent",
        "body.user is gone",
        "it takes no idempotency key",
    ]


@pytest.mark.parametrize("name", ["Client", "Engagement", "VM", "Run", "Snapshot"])
def test_the_twins_have_the_same_calls(name):
    blocking, twin = ({n for n in dir(getattr(engage_sdk, each)) if n[0] != "_"} for each in (name, "Async" + name))
    assert blocking - {"id", "info", "name"} == twin
