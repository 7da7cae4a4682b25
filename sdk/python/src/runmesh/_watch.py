"""Hands events to listeners, recorders and a loop."""

import asyncio
import re
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from typing import Any, TypeVar, overload

from typing_extensions import Self

from runmesh import events, types
from runmesh._calls import within
from runmesh._cursor import ConnectionChange, Followed, Position
from runmesh._errors import ApiError, RunmeshError
from runmesh._modes import Iterated, Link, Mode, Scoped, operation
from runmesh._recorders import Recorder
from runmesh._values import Seconds
from runmesh.events import EventType

Payload = TypeVar("Payload")
Listener = Callable[[types.Event[Payload]], object]
Pattern = EventType[Any] | str

# A type that only a newer server knows is reached by a wildcard.
_WILDCARD_OR_CUSTOM = re.compile(r"([^*]+\.)?\*|custom\.[^*]+")
_TYPES = {one.name for one in vars(events).values() if isinstance(one, EventType)}


def names(patterns: Sequence[Pattern] | Pattern) -> list[str]:
    return [str(one) for one in ([patterns] if isinstance(patterns, str | EventType) else patterns)]


@dataclass(eq=False)
class _Listening:
    pattern: str
    listener: Listener[Any]
    once: bool

    def hears(self, kind: str) -> bool:
        return kind.startswith(self.pattern[:-1]) if self.pattern.endswith("*") else kind == self.pattern


class Watch(Scoped[Mode], Iterated[types.Event]):
    """Events in order, each once and whole: a run's, with live deltas between them, or those of all runs.

    Nothing is read until it is iterated or `wait` is called, so listeners that are added first miss
    nothing. They run in that thread or task, and what one raises ends the watch. While the server is
    unavailable the watch reconnects. Like a file, it stays open after a `break`, so use it in `with`.
    """

    def __init__(
        self,
        link: Link[Mode],
        source: AsyncGenerator[Followed, None],
        on_connection: Callable[[ApiError | None], object] | None,
        on_cursor: Callable[[str], object] | None = None,
    ) -> None:
        super().__init__(link)
        self._source, self._on_connection, self._on_cursor = source, on_connection, on_cursor
        self._listening: list[_Listening] = []
        self._recorders: list[Recorder] = []
        self._recording = asyncio.Lock()
        self._reading: asyncio.Future[Followed | None] | None = None
        self._closed = False

    @overload
    def on(self, pattern: EventType[Payload], listener: Listener[Payload]) -> Self: ...
    @overload
    def on(self, pattern: str, listener: Listener[Any]) -> Self: ...
    def on(self, pattern: Pattern, listener: Listener[Any]) -> Self:
        """Calls a listener for a type from `runmesh.events`, its name, a domain such as "step.*", or "*"."""
        return self._listen(_Listening(str(pattern), listener, once=False))

    @overload
    def once(self, pattern: EventType[Payload], listener: Listener[Payload]) -> Self: ...
    @overload
    def once(self, pattern: str, listener: Listener[Any]) -> Self: ...
    def once(self, pattern: Pattern, listener: Listener[Any]) -> Self:
        """Is like `on`, for the first such event alone."""
        return self._listen(_Listening(str(pattern), listener, once=True))

    def _listen(self, listening: _Listening) -> Self:
        if listening.pattern not in _TYPES and not _WILDCARD_OR_CUSTOM.fullmatch(listening.pattern):
            raise ValueError(f'no event matches "{listening.pattern}"; write it like "step.completed", "step.*" or "*"')
        self._listening.append(listening)
        return self

    def off(self, pattern: Pattern, listener: Listener[Any]) -> Self:
        """Removes a listener that was added with this pattern: the latest, if it was added twice."""
        return self._remove([one for one in self._added(pattern) if one.listener == listener][-1:])

    def remove_all_listeners(self, pattern: Pattern | None = None) -> Self:
        """Removes the listeners that were added with this pattern, or all."""
        return self._remove(self._added(pattern))

    def listener_count(self, pattern: Pattern | None = None) -> int:
        """Counts the listeners that were added with this pattern, or all."""
        return len(self._added(pattern))

    def _added(self, pattern: Pattern | None) -> list[_Listening]:
        return [one for one in self._listening if pattern in (None, one.pattern)]

    def _remove(self, unwanted: list[_Listening]) -> Self:
        for one in unwanted:
            with suppress(ValueError):  # Another thread was first.
                self._listening.remove(one)
        return self

    def record(self, recorder: Recorder) -> Self:
        """Gives a recorder every event from now on, and flushes it when the watch or its client is closed."""
        if self._closed:
            raise RunmeshError("the watch is closed, so it has nothing to record")
        self._recorders.append(recorder)
        self._connection.unflushed.add(self)
        return self

    @operation
    async def wait(self, *, timeout: Seconds | None = None) -> None:
        """Serves the listeners and recorders until the run ends or the watch is closed.

        At the time-out it closes the watch, and raises TimeoutError.
        """

        async def drain() -> None:
            while await self._next():
                pass

        await within(timeout, drain(), "the run did not end in time, and goes on")

    @operation
    async def close(self) -> None:
        """Ends the watch, from a listener or from any thread or task, and flushes its recorders. The run goes on."""
        await self._close()

    async def _next(self) -> types.Event | None:
        if self._reading:
            raise RunmeshError("the watch is being read elsewhere; make one watch for each reader")
        try:
            while isinstance(item := await self._read(), ConnectionChange | Position):
                if isinstance(item, ConnectionChange) and self._on_connection:
                    await self._link.call_back(self._on_connection, item.lost)
                elif isinstance(item, Position) and self._on_cursor:
                    await self._link.call_back(self._on_cursor, item.cursor)
            if item:
                await self._deliver(item)
                return item
        except BaseException:
            await self._close()
            raise
        await self._close()
        return None

    async def _read(self) -> Followed | None:
        if self._closed:
            return None
        self._connection.watches.add(self)
        # The read is a task of its own, so that `close` can cancel it and leave the reader's alone.
        reading = self._reading = asyncio.ensure_future(anext(self._source, None))
        await asyncio.wait([reading])
        self._reading = None
        return None if self._closed else reading.result()

    async def _deliver(self, event: types.Event) -> None:
        async with self._recording:
            for recorder in list(self._recorders):
                await self._link.call_back(recorder.record, event)
        for one in list(self._listening):
            if one.hears(event.type) and one in self._listening and not self._closed:
                if one.once:
                    self._remove([one])
                await self._link.call_back(one.listener, event)

    async def _close(self) -> None:
        self._closed = True
        async with self._recording, AsyncExitStack() as closing:
            # The stack flushes every recorder, even after one has raised.
            while self._recorders:
                closing.push_async_callback(self._link.call_back, self._recorders.pop().flush)
            self._connection.unflushed.discard(self)
            if reading := self._reading:
                self._reading = None
                reading.cancel()
                await asyncio.gather(reading, return_exceptions=True)
            await self._source.aclose()
