"""The ways in which a call is made: again and again, page by page, or as a stream."""

import asyncio
import math
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, Protocol, TypeVar

import grpc

from runmesh._errors import ApiError, api_errors
from runmesh._modes import Link, Stream
from runmesh._values import Seconds, plain, seconds

T = TypeVar("T")
Item = TypeVar("Item")

# Long enough for a server to restart, and short enough that a caller hears of a wrong address.
RESTART_TIME = 10.0
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.05, 1.0


def may_pass(error: ApiError) -> bool:
    return error.code == grpc.StatusCode.UNAVAILABLE or error.retry_after > 0


class Backoff:
    def __init__(self) -> None:
        self._pause = _SHORTEST_PAUSE

    async def pause(self, error: ApiError) -> None:
        await asyncio.sleep(error.retry_after + random.uniform(self._pause / 2, self._pause))
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)


async def retry(call: Callable[[], Awaitable[T]], patience: float = math.inf) -> T:
    """Repeats a call while the server is unavailable, or asks for a wait that patience allows."""
    deadline, backoff = time.monotonic() + patience, Backoff()
    while True:
        try:
            with api_errors():
                return await call()
        except ApiError as error:
            if not may_pass(error) or time.monotonic() + error.retry_after >= deadline:
                raise
            await backoff.pause(error)


async def within(timeout: Seconds | None, work: Awaitable[T], late: str) -> T:
    try:
        return await asyncio.wait_for(work, None if timeout is None else seconds(timeout))
    except asyncio.TimeoutError:
        raise TimeoutError(late) from None


def pages(
    link: Link[Any], method: Callable[[grpc.aio.Channel], Callable[[T], Any]], request: T, field: str, kind: type[Item]
) -> Stream[Item]:
    """Lists the items in a field of each reply, as values of a dataclass."""

    async def items() -> AsyncIterator[Item]:
        async for item in paged(method(link.connection.channel), request, field):
            yield plain(kind, item)

    return Stream(link, items())


async def paged(call: Callable[[Any], Any], request: Any, field: str) -> AsyncIterator[Any]:
    """Yields the messages in a field of each reply, and fetches a page only when the caller reaches it."""
    while True:
        reply = await call(request)
        for item in getattr(reply, field):
            yield item
        if not reply.next_page_token:
            return
        request.page_token = reply.next_page_token


class _Cancellable(Protocol):
    def cancel(self) -> bool: ...


Call = TypeVar("Call", bound=_Cancellable)


@contextmanager
def cancelling(call: Call) -> Iterator[Call]:
    try:
        yield call
    finally:
        call.cancel()


@contextmanager
def feeding(start: Callable[[Iterator[T]], Call], requests: Iterator[T]) -> Iterator[Call]:
    """Starts a call that streams requests, which are made in another thread.

    It needs the blocking channel: when a server refuses in mid-stream, grpc.aio replaces the reason with INTERNAL.
    """
    started: Future[Call] = Future()
    failures: list[Exception] = []

    def guarded() -> Iterator[T]:
        try:
            yield from requests
        except Exception as failure:
            # Closing the stream would pass the part sent so far for the whole; cancelling does not.
            failures.append(failure)
            started.result().cancel()

    with cancelling(start(guarded())) as call:
        started.set_result(call)
        try:
            yield call
        except (grpc.RpcError, grpc.FutureCancelledError):
            if failures:
                raise failures[0] from None
            raise
