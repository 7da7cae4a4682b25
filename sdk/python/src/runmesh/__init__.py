"""Start, watch and serve durable agent workflows on a runmesh server.

`Client` is for plain scripts and `AsyncClient` for asyncio. They have the same methods.
"""

from runmesh import events, schema, steps, types
from runmesh._builder import Workflow
from runmesh._client import AsyncClient, Client
from runmesh._commands import Exit
from runmesh._errors import ApiError, DrainTimeoutError, ProcessError, RunError, RunmeshError
from runmesh._expressions import expr, literal
from runmesh._modes import Async, Blocking, Stream
from runmesh._recorders import JsonLinesRecorder, MemoryRecorder, Recorder
from runmesh._run import RunHandle
from runmesh._sandbox import ProcessHandle, SandboxHandle
from runmesh._tool_call import AsyncToolCall, RunSandbox, ToolCall
from runmesh._tools import Tool, tool
from runmesh._watch import Watch
from runmesh._worker import Worker

__all__ = [
    "ApiError",
    "Async",
    "AsyncClient",
    "AsyncToolCall",
    "Blocking",
    "Client",
    "DrainTimeoutError",
    "Exit",
    "JsonLinesRecorder",
    "MemoryRecorder",
    "ProcessError",
    "ProcessHandle",
    "Recorder",
    "RunError",
    "RunHandle",
    "RunSandbox",
    "RunmeshError",
    "SandboxHandle",
    "Stream",
    "Tool",
    "ToolCall",
    "Watch",
    "Worker",
    "Workflow",
    "events",
    "expr",
    "literal",
    "schema",
    "steps",
    "tool",
    "types",
]
