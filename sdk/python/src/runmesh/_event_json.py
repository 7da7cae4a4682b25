"""Writes an event in the JSON of the REST API.

A `types.Event` has rounded times and parsed numbers, so each keeps the message that it was made of.
"""

from typing import Any

from google.protobuf.json_format import MessageToDict

from runmesh import types
from runmesh._values import dumps, plain
from runmesh.core.v1.core_pb2 import Json
from runmesh.event.v1.event_pb2 import Event

_SENT = "_sent"


def plain_event(message: Event) -> types.Event:
    event = plain(types.Event, message)
    # A message would keep alive the whole reply that it came in.
    object.__setattr__(event, _SENT, message.SerializeToString())
    return event


def event_json(event: types.Event) -> str:
    sent = getattr(event, _SENT, None)
    if sent is None:
        raise TypeError(
            "only an event as a watch or events() gave it can be recorded, not one that was made or changed"
        )
    return _inline(Event.DESCRIPTOR, MessageToDict(Event.FromString(sent), always_print_fields_with_no_presence=True))


def _inline(kind: Any, value: Any) -> str:
    """Writes a message's protobuf JSON, with the user's own text in place of each Json."""
    if isinstance(value, list):
        return "[" + ",".join(_inline(kind, item) for item in value) + "]"
    if kind is None or not isinstance(value, dict):
        return dumps(value)
    if kind.full_name == Json.DESCRIPTOR.full_name:
        return str(value["text"]).replace("\r", "").replace("\n", "") or "null"
    if kind.GetOptions().map_entry:
        kinds = dict.fromkeys(value, kind.fields_by_name["value"].message_type)
    else:
        kinds = {field.json_name: field.message_type for field in kind.fields if field.json_name in value}
    return "{" + ",".join(f"{dumps(key)}:{_inline(inner, value[key])}" for key, inner in kinds.items()) + "}"
