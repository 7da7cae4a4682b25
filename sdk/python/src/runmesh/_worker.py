"""Serves the tools of a queue, over one stream after another."""

import asyncio
import socket
from collections.abc import Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import ExitStack, suppress
from typing import Any

import grpc

from runmesh._calls import Backoff, cancelling, may_pass
from runmesh._errors import ApiError, DrainTimeoutError, RunmeshError, api_errors
from runmesh._held_calls import HeldCalls, log
from runmesh._modes import Link, Mode, Scoped, operation
from runmesh._tools import Tool
from runmesh._values import Seconds, seconds
from runmesh.worker.v1.worker_pb2 import Drain, Heartbeat, Hello, WorkRequest, WorkResponse
from runmesh.worker.v1.worker_pb2_grpc import WorkerServiceStub

_MISTAKES = (
    grpc.StatusCode.INVALID_ARGUMENT,
    grpc.StatusCode.UNAUTHENTICATED,
    grpc.StatusCode.PERMISSION_DENIED,
    grpc.StatusCode.ABORTED,
)
# What grpc.aio puts in place of a stream's status when a write meets its end.
_LOST_STATUS = "Internal error from Core"


class Worker(Scoped[Mode]):
    """Serves tools, in the foreground with `run`, or in the background for the length of a `with`.

    While the server is unavailable its calls go on, their results are kept, and it reconnects.
    """

    def __init__(
        self, link: Link[Mode], tools: Sequence[Tool[..., Any]], name: str | None, capacity: int, drain_timeout: Seconds
    ) -> None:
        super().__init__(link)
        self._hello = Hello(queue=_queue_of(tools), name=name or socket.gethostname()[:128], capacity=capacity)
        self._calls = HeldCalls(link.connection, {tool.name: tool for tool in tools})
        self._drain_timeout = seconds(drain_timeout)
        self._stopping: Future[None] = Future()
        self._tried = asyncio.Event()
        self._started = self._accepted = self._connected = False

    @operation
    async def run(self) -> None:
        """Serves until `stop`, Ctrl-C or the task's cancellation, and then until its calls are finished and stored.

        It raises ApiError if the server refuses the worker, and DrainTimeoutError if calls had to be cut off.
        """
        if self._started:
            raise RunmeshError("this worker has been run already; make another")
        self._started = True
        serving = asyncio.create_task(self._stay_connected())
        try:
            await asyncio.wait([serving, asyncio.wrap_future(self._stopping)], return_when=asyncio.FIRST_COMPLETED)
        finally:
            self.stop()
            await self._drain(serving)

    def stop(self) -> None:
        """Has the worker take no more calls. It returns at once, and is safe in any thread and in a signal handler."""
        with suppress(InvalidStateError):
            self._stopping.set_result(None)

    async def _open(self) -> None:
        self._running = asyncio.create_task(Worker.run(self))
        with cancelling(asyncio.create_task(self._tried.wait())) as tried:
            try:
                await asyncio.wait([self._running, tried], return_when=asyncio.FIRST_COMPLETED)
            except asyncio.CancelledError:
                self.stop()
                raise
        if self._running.done():
            self._running.result()

    async def _close(self) -> None:
        self.stop()
        await self._running

    async def _drain(self, serving: asyncio.Task[None]) -> None:
        async def finish() -> None:
            await serving
            if left := self._calls.abandon():
                await asyncio.wait(left)

        self._hello.draining = True
        self._calls.outbox.put_nowait(WorkRequest(drain=Drain()))
        try:
            await asyncio.wait_for(finish(), self._drain_timeout)
        except asyncio.TimeoutError:
            raise DrainTimeoutError("the worker stopped before its calls had ended; see drain_timeout") from None
        finally:
            serving.cancel()
            self._calls.abandon()

    async def _stay_connected(self) -> None:
        backoff = Backoff()
        while True:
            try:
                with api_errors():
                    return await self._serve()
            except ApiError as error:
                if not self._may_pass(error):
                    log.error("the server refused the worker of %s: %s", self._hello.queue, error)
                    raise
                if self._connected or not self._tried.is_set():
                    log.warning("the worker of %s has no server, and keeps trying: %s", self._hello.queue, error)
                self._tried.set()
                if self._connected:
                    # The stream may have lost a call, which only the next can tell the server.
                    self._connected, backoff = False, Backoff()
                elif self._hello.draining and self._calls.all_released:
                    return
                await backoff.pause(error)

    def _may_pass(self, error: ApiError) -> bool:
        """Proxies end long streams with many codes, but before a first welcome those more likely mean a mistake."""
        return error.code not in _MISTAKES and (may_pass(error) or self._accepted or error.message == _LOST_STATUS)

    async def _serve(self) -> None:
        with ExitStack() as stream_life:
            stream = stream_life.enter_context(cancelling(WorkerServiceStub(self._connection.channel).Work()))
            self._calls.greet(self._hello)
            stream_life.enter_context(cancelling(asyncio.create_task(_send(stream, self._calls.outbox))))
            async for response in stream:
                match response.WhichOneof("message"):
                    case "welcome":
                        interval = response.welcome.heartbeat_interval.ToNanoseconds() / 1e9
                        stream_life.enter_context(cancelling(asyncio.create_task(_beat(interval, self._calls.outbox))))
                        self._accepted = self._connected = True
                        self._tried.set()
                        log.info("the worker of %s is connected", self._hello.queue)
                    case "call":
                        self._calls.start(response.call)
                    case "release":
                        self._calls.release(response.release.id)


async def _send(
    stream: "grpc.aio.StreamStreamCall[WorkRequest, WorkResponse]", outbox: asyncio.Queue[WorkRequest]
) -> None:
    # The stream's reader gets the cause of a failure.
    with suppress(grpc.RpcError, asyncio.InvalidStateError):
        while True:
            await stream.write(await outbox.get())


async def _beat(interval: float, outbox: asyncio.Queue[WorkRequest]) -> None:
    while True:
        await asyncio.sleep(max(interval, 0.05))
        outbox.put_nowait(WorkRequest(heartbeat=Heartbeat()))


def _queue_of(tools: Sequence[Tool[..., Any]]) -> str:
    for tool in tools:
        if not isinstance(tool, Tool):
            raise TypeError(f"{tool!r} is no tool; mark each function with @tool(queue=…), and pass them one by one")
        if sum(other.name == tool.name for other in tools if isinstance(other, Tool)) > 1:
            raise ValueError(f"two tools are called {tool.name}; give one another name=")
    queues = sorted({tool.queue for tool in tools})
    if len(queues) != 1:
        raise ValueError(f"a worker serves the tools of one queue, but these have the queues {queues}")
    return queues[0]
