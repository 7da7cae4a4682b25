"""Writes runmesh.types and runmesh.events: the messages that the SDK returns, as runmesh._values fills them."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from google.protobuf.descriptor_pb2 import (
    DescriptorProto,
    EnumDescriptorProto,
    FieldDescriptorProto,
    FileDescriptorProto,
    FileDescriptorSet,
)

EVENT = ".runmesh.event.v1.Event"
FILE = ".runmesh.core.v1.File"
RETURNED = [
    EVENT,
    ".runmesh.run.v1.Run",
    ".runmesh.approval.v1.Approval",
    ".runmesh.key.v1.CreateRunTokenResponse",
    ".runmesh.key.v1.RunRight",
    ".runmesh.workflow.v1.Workflow",
    ".runmesh.workflow.v1.Problem",
    ".runmesh.sandbox.v1.Sandbox",
    ".runmesh.sandbox.v1.Process",
    ".runmesh.sandbox.v1.FolderEntry",
    ".runmesh.sandbox.v1.KillSandboxesResponse",
]
BUILT_IN = {
    ".runmesh.core.v1.Json": "Any",
    ".google.protobuf.Timestamp": "datetime",
    ".google.protobuf.Duration": "timedelta",
}
SCALARS = {
    FieldDescriptorProto.TYPE_STRING: "str",
    FieldDescriptorProto.TYPE_BYTES: "bytes",
    FieldDescriptorProto.TYPE_BOOL: "bool",
    FieldDescriptorProto.TYPE_DOUBLE: "float",
    FieldDescriptorProto.TYPE_FLOAT: "float",
}

TYPES = '''"""What the server says of runs, events and the rest, with users' JSON as plain values."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Generic, Literal

from pydantic import ConfigDict
from pydantic.alias_generators import to_camel
from typing_extensions import TypeVar

_Payload = TypeVar("_Payload", default=Any, covariant=True)
'''
EVENTS = '''"""The types of events. Each equals its name, and tells a type checker what the payload is."""

from typing import Generic, TypeVar

from runmesh import types

_Payload = TypeVar("_Payload")


class EventType(Generic[_Payload]):
    """The name of a type of event, or a pattern of names. As a str, it would pass for an untyped one."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return self.name

    def __eq__(self, other: object) -> bool:
        return other == self.name

    def __hash__(self) -> int:
        return hash(self.name)

'''


@dataclass
class Declared:
    descriptor: DescriptorProto | EnumDescriptorProto
    comment: str = ""
    field_comments: dict[str, str] = field(default_factory=dict)


def declarations(file: FileDescriptorProto) -> Iterator[tuple[str, Declared]]:
    comments = {tuple(at.path): " ".join(at.leading_comments.split()) for at in file.source_code_info.location}
    for index, enum in enumerate(file.enum_type):
        yield f".{file.package}.{enum.name}", Declared(enum, comments[file.ENUM_TYPE_FIELD_NUMBER, index])
    for index, message in enumerate(file.message_type):
        path, name = (file.MESSAGE_TYPE_FIELD_NUMBER, index), f".{file.package}.{message.name}"
        of_fields = (*path, message.FIELD_FIELD_NUMBER)
        fields = {one.name: comments.get((*of_fields, at), "") for at, one in enumerate(message.field)}
        yield name, Declared(message, comments[path], fields)
        for nested in message.nested_type:
            yield f"{name}.{nested.name}", Declared(nested)


def name_of(full_name: str) -> str:
    """A file has the name that workflows and the other SDKs give it."""
    return "Attachment" if full_name == FILE else full_name.rpartition(".")[2]


def docstring(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"""', '\\"\\"\\"')
    return f'"""{escaped} """' if escaped.endswith('"') else f'"""{escaped}"""'


class Dataclasses:
    def __init__(self, descriptors: FileDescriptorSet) -> None:
        ours = [file for file in descriptors.file if file.package.startswith("runmesh.")]
        self.declared = dict(pair for file in ours for pair in declarations(file))
        self.needed = list(RETURNED)
        event = self.declared[EVENT].descriptor
        assert isinstance(event, DescriptorProto)
        oneof = [one.name for one in event.oneof_decl].index("payload")
        self.payloads = [one for one in event.field if one.HasField("oneof_index") and one.oneof_index == oneof]

    def types(self) -> str:
        for payload in self.payloads:
            self.element(payload)
        # The list grows while it is read.
        source = "\n\n".join([TYPES, *("\n".join(self.declare(name)) + "\n" for name in self.needed)])
        if len(set(map(name_of, self.needed))) < len(self.needed):
            raise ValueError(f"two of these have one name, which runmesh.types cannot hold: {self.needed}")
        return source

    def events(self) -> str:
        lines = [EVENTS]
        for payload in self.payloads:
            if payload.name != "reference":
                name = "custom.*" if payload.name == "custom" else payload.name.replace("_", ".", 1)
                lines.append(f'{payload.name.upper()} = EventType[types.{self.element(payload)}]("{name}")')
                lines.append(docstring(self.declared[EVENT].field_comments[payload.name]))
        return "\n".join(lines) + "\n"

    def declare(self, name: str) -> Iterator[str]:
        declared = self.declared[name]
        descriptor = declared.descriptor
        if isinstance(descriptor, EnumDescriptorProto):
            prefix = descriptor.value[0].name.removesuffix("UNSPECIFIED")
            values = ", ".join(f'"{value.name.removeprefix(prefix).lower()}"' for value in descriptor.value)
            yield f"{descriptor.name} = Literal[{values}]\n{docstring(declared.comment)}"
            return
        yield "@dataclass(frozen=True)"
        yield f"class {name_of(name)}{'(Generic[_Payload])' if name == EVENT else ''}:"
        yield f"    {docstring(declared.comment)}\n"
        for one in descriptor.field:
            if name != EVENT or one not in self.payloads:
                yield f"    {one.name}: {self.hint(one)}\n    {docstring(declared.field_comments[one.name])}"
        if name == EVENT:
            yield '    payload: _Payload\n    """What happened. None for a type that this version does not know."""'
        if name == FILE:
            yield "\n    # Workflows write an attachment's keys in camel case."
            yield "    __pydantic_config__ = ConfigDict(alias_generator=to_camel, validate_by_name=True)"

    def hint(self, one: FieldDescriptorProto) -> str:
        entry = self.declared[one.type_name].descriptor if one.type_name in self.declared else None
        if isinstance(entry, DescriptorProto) and entry.options.map_entry:
            return f"dict[{', '.join(map(self.element, entry.field))}]"
        element = self.element(one)
        if one.label == one.LABEL_REPEATED:
            return f"list[{element}]"
        may_be_unset = one.type == one.TYPE_MESSAGE or one.HasField("oneof_index")
        return f"{element} | None" if may_be_unset and element != "Any" else element

    def element(self, one: FieldDescriptorProto) -> str:
        if not one.type_name:
            return SCALARS.get(one.type, "int")
        if one.type_name in BUILT_IN:
            return BUILT_IN[one.type_name]
        if one.type_name not in self.needed:
            self.needed.append(one.type_name)
        return name_of(one.type_name)
