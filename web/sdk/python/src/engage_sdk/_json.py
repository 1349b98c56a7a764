"""Between the API's JSON and the SDK's types."""

import base64
import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from datetime import datetime
from types import UnionType
from typing import Any, get_args, get_origin


def encode(body: object) -> bytes:
    return json.dumps(body, default=_plain, allow_nan=False).encode()


def _plain(value: object) -> object:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a {type(value).__name__} cannot be sent")


def field_types(kind: Any) -> dict[str, Any]:
    """Return a model's fields, with those of a page given the type of its items."""
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    types: dict[str, Any] = {f.name: f.type for f in fields(origin)}
    return types | {"items": types["items"][arguments]} if arguments else types


def decode(kind: Any, value: Any) -> Any:
    """Read a value as a type. Fields that the type lacks are passed over, since answers gain them."""
    origin = get_origin(kind) or kind
    if origin is UnionType:
        return None if value is None else decode(get_args(kind)[0], value)
    if origin is list:
        return [decode(get_args(kind)[0], item) for item in value or ()]
    if origin is dict:
        return value or {}
    if kind is bytes:
        return base64.b64decode(value or "")
    if kind is datetime:
        return datetime.fromisoformat(value)
    if is_dataclass(origin) and isinstance(origin, type):
        return origin(**{name: decode(t, value[name]) for name, t in field_types(kind).items() if name in value})
    return value
