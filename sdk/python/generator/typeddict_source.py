"""Writes runmesh.schema: a TypedDict for each map of a workflow file that the builder takes as it is."""

import json
from typing import Any

Schema = dict[str, Any]

SCHEMA = '''"""The shapes of a workflow file's settings. Type checkers read them; the server checks the values."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any, Literal, Protocol

from typing_extensions import Required, TypedDict


class Named(Protocol):
    """What stands for its name, as a function marked with `@tool` does."""

    @property
    def name(self) -> str: ...
'''
# The top-level keys whose settings get a type, and what one value of each is called.
NAMES = {
    "retry": "Retry",
    "budget": "Budget",
    "concurrency": "Concurrency",
    "triggers": "Trigger",
    "redact": "Redact",
    "sandbox": "Sandbox",
    "agents": "Agent",
    "tools": "Tool",
    "mcp": "McpServer",
}
LISTS_OF_TOOLS = {"AgentTools", "AgentRequireApproval"}
SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}


class TypedDicts:
    def __init__(self, root: Schema) -> None:
        self.root = root
        self.names: dict[str, str] = {}
        self.duration = root["properties"]["timeout"]["pattern"]

    def source(self) -> str:
        for key, name in NAMES.items():
            self.hint(name, self.root["properties"][key])
        declared = (f'{name} = TypedDict("{name}", {{\n{body}}}, total=False)\n' for body, name in self.names.items())
        return "\n\n".join([SCHEMA, *declared])

    def hint(self, name: str, schema: Schema) -> str:
        if "$ref" in schema:
            return self.hint(name, self.root["definitions"][schema["$ref"].removeprefix("#/definitions/")])
        if choices := schema.get("anyOf") or schema.get("allOf"):
            return " | ".join(self.hint(name, choice) for choice in choices)
        if "enum" in schema:
            return f"Literal{json.dumps(schema['enum'])}"
        if schema.get("pattern") == self.duration:
            return "str | timedelta"
        kinds = schema.get("type", [])
        return (
            " | ".join(self.kind(name, one, schema) for one in ([kinds] if isinstance(kinds, str) else kinds)) or "Any"
        )

    def kind(self, name: str, kind: str, schema: Schema) -> str:
        if kind == "array":
            item = "str | Named" if name in LISTS_OF_TOOLS else self.hint(name, schema.get("items", {}))
            return f"Sequence[{item}]"
        if kind != "object":
            return SCALARS[kind]
        if "properties" not in schema:
            return f"Mapping[str, {self.hint(name, schema.get('additionalProperties', {}))}]"
        body = ""
        for key, value in schema["properties"].items():
            hint = self.hint(name + key.title().replace("_", ""), value)
            hint = f"Required[{hint}]" if key in schema.get("required", ()) else hint
            body += f'    # {value["description"]}\n    "{key}": {hint},\n'
        return self.names.setdefault(body, name)
