"""Builds a workflow file."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from datetime import timedelta
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from runmesh import schema
from runmesh._step import Duration, Schema, Step, given, span
from runmesh._tools import Tool
from runmesh._values import jsonable

# JSON may hold these as they are, but YAML refuses them or takes them for the ends of lines.
_NOT_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


@dataclass
class Workflow:
    """A workflow file, with a field for each of its keys. The server checks it when it is registered."""

    name: str
    steps: Sequence[Step] | None = None
    _: KW_ONLY
    version: str | None = None
    description: str | None = None
    input_schema: Schema | None = None
    output_schema: Schema | None = None
    timeout: Duration | None = None
    retry: schema.Retry | None = None
    budget: schema.Budget | None = None
    concurrency: schema.Concurrency | None = None
    triggers: Sequence[schema.Trigger] | None = None
    redact: schema.Redact | None = None
    sandbox: schema.Sandbox | None = None
    uses: Sequence[str] | None = None
    roles: Sequence[str] | None = None
    agents: Mapping[str, schema.Agent] | None = None
    tools: Sequence[Tool[..., Any]] | Mapping[str, schema.Tool | Tool[..., Any]] | None = None
    """Functions marked with `@tool`, or any tools by name. A function that a step or an agent names is added."""
    mcp: Mapping[str, schema.McpServer] | None = None
    on_complete: Sequence[Step] | None = None
    on_error: Sequence[Step] | None = None
    finally_: Sequence[Step] | None = None
    output: object = None

    def to_dict(self) -> dict[str, Any]:
        """Returns the file's content as plain values."""
        keys = {field.name: getattr(self, field.name) for field in fields(self)}
        writer = _Writer()
        for name, tool in (
            self.tools.items() if isinstance(self.tools, Mapping) else ((None, t) for t in self.tools or ())
        ):
            writer.declare(tool, name)
        document = writer.settings(given(**keys | {"timeout": span(self.timeout), "tools": None}))
        return document | given(tools=writer.tools or None)

    def to_json(self) -> str:
        """Returns the file's text, which is JSON and so YAML too."""
        text = json.dumps(self.to_dict(), indent=2, ensure_ascii=False, allow_nan=False)
        return _NOT_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", text) + "\n"

    def write(self, path: str | os.PathLike[str]) -> None:
        """Writes the file, for `runmesh validate`, `run` or `register`."""
        Path(path).write_text(self.to_json(), encoding="utf-8")


class _Writer:
    """Turns the builder's objects into plain values, and gathers the tools among them."""

    def __init__(self) -> None:
        self.tools: dict[str, Any] = {}

    def declare(self, tool: Any, name: str | None = None) -> str:
        if isinstance(tool, Tool):
            if name not in (None, tool.name):
                raise ValueError(f"the tool {tool.name} is listed as {name}, which its worker would not know")
            name, tool = tool.name, tool.definition
        if name is None or not isinstance(tool, Mapping):
            raise TypeError(f"{tool!r} is no tool; mark a function with @tool(queue=…), or give {{name: settings}}")
        definition = self.settings(tool)
        if self.tools.setdefault(name, definition) != definition:
            raise ValueError(f"two different tools are called {name}; give one another name=")
        return name

    def settings(self, keys: Mapping[str, Any]) -> dict[str, Any]:
        return {key: self.value(_schema(key, value)) for key, value in keys.items()}

    def value(self, value: Any) -> Any:
        match value:
            case None | str() | int() | float():
                return value
            case Step():
                return self.settings(value.definition)
            case Tool():
                return self.declare(value)
            case timedelta():
                return span(value)
            case Mapping():
                return {key: self.value(item) for key, item in value.items()}
            case list() | tuple():
                return [self.value(item) for item in value]
        return jsonable(value)


def _schema(key: str, value: Any) -> Any:
    if key not in ("input_schema", "output_schema") or isinstance(value, Mapping | bool):
        return value
    return TypeAdapter(value).json_schema(mode="validation" if key == "input_schema" else "serialization")
