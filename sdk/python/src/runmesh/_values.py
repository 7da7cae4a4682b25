"""Converts between Python's values and the API's messages."""

import json
from collections.abc import Mapping
from datetime import timedelta, timezone
from functools import lru_cache
from typing import Any, TypeVar, get_args

from google.protobuf.duration_pb2 import Duration
from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp
from pydantic import PydanticSchemaGenerationError, TypeAdapter
from pydantic_core import PydanticSerializationError

from runmesh import types
from runmesh.core.v1.core_pb2 import File, Json
from runmesh.event.v1.event_pb2 import Event

T = TypeVar("T")

Seconds = float | timedelta

adapter = lru_cache(maxsize=256)(TypeAdapter[Any])


def dumps(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=jsonable)


def jsonable(value: object) -> Any:
    """Gives the JSON form of what the json module refuses, such as a dataclass, a model or a date."""
    if isinstance(value, Mapping):
        return dict(value)
    kind: type = type(value)
    try:
        return adapter(kind).dump_python(value, mode="json", by_alias=True)
    except (PydanticSchemaGenerationError, PydanticSerializationError) as error:
        raise TypeError(f"the type {kind.__name__} has no JSON form; use plain values or a dataclass") from error


def encode(value: object) -> Json | None:
    """Leaves None to the server, which knows the default of each field."""
    return None if value is None else Json(text=dumps(value))


def encode_input(value: object) -> Json | None:
    return encode({"message": value} if isinstance(value, str) else value)


def seconds(time: Seconds) -> float:
    return time.total_seconds() if isinstance(time, timedelta) else time


def duration(time: Seconds | None) -> Duration | None:
    if time is None:
        return None
    message = Duration()
    message.FromTimedelta(timedelta(seconds=seconds(time)))
    return message


def enum_name(value: str, kind: object, what: str) -> str:
    """Checks a value of an enum from runmesh.types, and gives the end of its name in the API."""
    if value not in get_args(kind):
        raise ValueError(f"{value!r} is no {what}; use one of {', '.join(get_args(kind)[1:])}")
    return value.upper()


def pairs(wanted: Mapping[str, object] | None) -> list[str]:
    """Writes a filter as the API takes it."""
    return [f"{key}={value if isinstance(value, str) else dumps(value)}" for key, value in (wanted or {}).items()]


def plain(kind: type[T], message: Message) -> T:
    """Copies a message into its dataclass from runmesh.types."""
    fields: Any = message.DESCRIPTOR.fields
    values = {}
    if isinstance(message, Event):
        fields = [field for field in fields if not field.containing_oneof or field.containing_oneof.name != "payload"]
        payload = message.WhichOneof("payload")
        values["payload"] = payload and _message(getattr(message, payload))
    for field in fields:
        value = getattr(message, field.name)
        if field.has_presence and not message.HasField(field.name):
            value = None
        elif isinstance(value, Mapping):
            value = {key: _element(field.message_type.fields_by_name["value"], item) for key, item in value.items()}
        elif field.is_repeated:
            value = [_element(field, item) for item in value]
        else:
            value = _element(field, value)
        values[field.name] = value
    return kind(**values)


def _element(field: Any, value: Any) -> Any:
    if enum := field.enum_type:
        unspecified = enum.values[0]
        name = enum.values_by_number.get(value, unspecified).name
        return name.removeprefix(unspecified.name.removesuffix("UNSPECIFIED")).lower()
    return _message(value) if field.message_type else value


def _message(message: Message) -> Any:
    match message:
        case Json():
            return json.loads(message.text or "null")
        case Timestamp():
            return message.ToDatetime(timezone.utc)
        case Duration():
            return message.ToTimedelta()
        case File():
            return plain(types.Attachment, message)
    return plain(getattr(types, message.DESCRIPTOR.name), message)
