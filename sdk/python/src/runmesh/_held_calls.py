"""A worker's table of calls, which outlasts its streams."""

import asyncio
import logging
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from traceback import format_exception_only
from typing import Any

from runmesh._connection import Connection
from runmesh._modes import Async, Blocking, Link
from runmesh._tool_call import ToolCall
from runmesh._tools import ArgumentError, Tool
from runmesh._values import dumps
from runmesh.worker.v1.worker_pb2 import Call, Hello, Result, WorkRequest

log = logging.getLogger("runmesh.worker")

_PART_SIZE = 512 << 10
_LONGEST_ERROR = 8 << 10


@dataclass
class _Held:
    call: ToolCall[Any]
    task: asyncio.Task[bytes]
    timed_out: bool = False
    released: bool = False
    result: Result | None = None

    def stop(self) -> None:
        # The server releases a call that has timed out, and a second cancellation would break its clean-up.
        if self.call.cancelled.is_set():
            return
        self.call.cancelled.set()
        # A thread cannot be cancelled, so its call keeps its place until the function returns.
        if self.call._link.mode is Async:
            self.task.cancel()

    def expire(self) -> None:
        self.timed_out = True
        self.stop()


class HeldCalls:
    """Has each call from its arrival until it has both ended and been released."""

    def __init__(self, connection: Connection, tools: Mapping[str, Tool[..., Any]]) -> None:
        self._connection, self._tools = connection, tools
        self._id = secrets.token_hex(16)
        self._streams = 0
        self._held: dict[str, _Held] = {}
        self.outbox: asyncio.Queue[WorkRequest] = asyncio.Queue()
        """What the latest stream has yet to send."""

    def greet(self, introduction: Hello) -> None:
        """Starts the outbox of a new stream with all that the worker holds."""
        self._streams += 1
        hello = Hello(id=self._id, connection=self._streams)
        hello.MergeFrom(introduction)
        for id, held in self._held.items():
            (hello.finished if held.result else hello.running).append(id)
        self.outbox = asyncio.Queue()
        self.outbox.put_nowait(WorkRequest(hello=hello))
        for held in self._held.values():
            if held.result:
                self._post(held.result)

    def start(self, request: Call) -> None:
        if request.id in self._held:
            return
        tool = self._tools.get(request.tool)
        link: Link[Any] = Link(self._connection, Async if tool and tool._is_async else Blocking)
        call = ToolCall(link, request, self._id)
        held = self._held[request.id] = _Held(call, asyncio.create_task(_invoke(tool, request, call)))
        timer = asyncio.get_running_loop().call_later(request.timeout.ToNanoseconds() / 1e9, held.expire)
        held.task.add_done_callback(lambda _: timer.cancel())
        held.task.add_done_callback(partial(self._finish, request, held))

    def _finish(self, request: Call, held: _Held, task: asyncio.Task[bytes]) -> None:
        error = asyncio.CancelledError("the tool was cancelled") if task.cancelled() else task.exception()
        if request.id not in self._held:
            return  # How a call ends when the worker gives up on it says nothing about what it did.
        held.result = result = Result(id=request.id)
        if held.released:
            del self._held[request.id]
            result.error = "the call was released"
        elif error is None:
            result.json = task.result()
            result.attachments.extend(file.id for file in held.call._attached)
        elif held.timed_out:
            result.timed_out = True
        else:
            log.warning("the tool %s failed in run %s", request.tool, request.run_id, exc_info=error)
            result.error = _sendable(error)
        self._post(result)

    def _post(self, result: Result) -> None:
        """Splits a large value, which a server would refuse as one message."""
        data = result.json
        if len(data) <= _PART_SIZE:
            self.outbox.put_nowait(WorkRequest(result=result))
            return
        for start in range(0, len(data), _PART_SIZE):
            more = start + _PART_SIZE < len(data)
            part = Result(id=result.id, json=data[start : start + _PART_SIZE], more=more)
            part.attachments.extend(() if more else result.attachments)
            self.outbox.put_nowait(WorkRequest(result=part))

    def release(self, id: str) -> None:
        if held := self._held.get(id):
            held.released = True
            if held.result:
                del self._held[id]
            else:
                held.stop()

    @property
    def all_released(self) -> bool:
        return all(held.released for held in self._held.values())

    def abandon(self) -> list[asyncio.Task[bytes]]:
        """Stops and forgets every call, and returns their tasks."""
        abandoned, self._held = self._held.values(), {}
        for held in abandoned:
            held.stop()
        return [held.task for held in abandoned]


async def _invoke(tool: Tool[..., Any] | None, request: Call, call: ToolCall[Any]) -> bytes:
    if tool is None:
        raise LookupError(f"this worker has no tool {request.tool}; each worker of a queue must serve all its tools")
    return dumps(await tool._invoke(request.arguments.text, call)).encode()


def _sendable(error: BaseException) -> str:
    """Makes any error fit to be sent, since one that broke the stream would be sent again."""
    text = str(error) if isinstance(error, ArgumentError) else "".join(format_exception_only(error)).strip()
    return text[:_LONGEST_ERROR].encode(errors="replace").decode()
