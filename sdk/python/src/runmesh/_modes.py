"""Lets one implementation serve both plain scripts and asyncio.

Every method is written once, as a coroutine. An object's `Link` says whether its caller awaits that
coroutine, or blocks while a loop in another thread runs it. Its type parameter tells a type checker the same.
"""

import asyncio
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any, Concatenate, Generic, ParamSpec, overload

from typing_extensions import Self, TypeVar

from runmesh._connection import Connection
from runmesh._errors import RunmeshError, api_errors
from runmesh._threads import block, in_blocked_thread


class Blocking:
    """Marks the objects of a `Client`, whose methods return their results."""


class Async:
    """Marks the objects of an `AsyncClient`, whose methods are awaited, as in `RunHandle[Async]`."""


Mode = TypeVar("Mode", default=Blocking)
P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Link(Generic[Mode]):
    connection: Connection
    mode: type[Mode]

    def perform(self, work: Callable[[], Awaitable[T]]) -> Any:
        """Returns the work's result, or a coroutine for it."""
        if self.mode is Async:
            return self._guarded(work)
        assert self.connection.loop
        return block(self.connection.loop, self._guarded(work))

    async def _guarded(self, work: Callable[[], Awaitable[T]]) -> T:
        try:
            with api_errors():
                return await work()
        except asyncio.CancelledError:
            # gRPC reports a closed channel as if the task had been cancelled.
            if self.connection.closed and not getattr(asyncio.current_task(), "cancelling", int)():
                raise RunmeshError("the client was closed during the call") from None
            raise

    async def call_back(self, function: Callable[..., object], *args: object) -> None:
        """Calls a user's function where the user's own code runs, so that it may use the client in turn."""
        bound = partial(function, *args)
        result = bound() if self.mode is Async else await in_blocked_thread(bound)
        if inspect.isawaitable(result):
            await result

    def expect(self, mode: type, otherwise: str) -> None:
        if self.mode is not mode:
            raise TypeError(f"use `{otherwise}` with {'an AsyncClient' if self.mode is Async else 'a blocking Client'}")


class Linked(Generic[Mode]):
    def __init__(self, link: Link[Mode]) -> None:
        self._link = link
        self._connection = link.connection


class operation(Generic[P, T]):
    """Makes a coroutine method follow its object's mode. Through the class it is always the coroutine."""

    def __init__(self, method: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]) -> None:
        self._method = method

    @overload
    def __get__(self, instance: None, owner: type) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]: ...
    @overload
    def __get__(self, instance: Linked[Blocking], owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, instance: Linked[Async], owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    def __get__(self, instance: Linked[Any] | None, owner: type) -> Any:
        if instance is None:
            return self._method

        @wraps(self._method)
        def method(this: Linked[Any], /, *args: P.args, **options: P.kwargs) -> Any:
            return this._link.perform(lambda: self._method(this, *args, **options))

        return method.__get__(instance)


class Scoped(Linked[Mode]):
    """Works in `with` or `async with`, as its mode has it."""

    async def _open(self) -> None:
        pass

    async def _close(self) -> None:
        raise NotImplementedError

    def __enter__(self) -> Self:
        self._link.expect(Blocking, "async with")
        self._link.perform(self._open)
        return self

    def __exit__(self, *_: object) -> None:
        self._link.perform(self._close)

    async def __aenter__(self) -> Self:
        self._link.expect(Async, "with")
        await self._link.perform(self._open)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._link.perform(self._close)


class Iterated(Generic[T]):
    """Works in `for` or `async for`, as its mode has it."""

    _link: Link[Any]

    async def _next(self) -> T | None:
        raise NotImplementedError

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> T:
        self._link.expect(Blocking, "async for")
        item: T | None = self._link.perform(self._next)
        if item is None:
            raise StopIteration
        return item

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> T:
        self._link.expect(Async, "for")
        item: T | None = await self._link.perform(self._next)
        if item is None:
            raise StopAsyncIteration
        return item


class Stream(Iterated[T]):
    """Items that are fetched as they are reached: by `for` from a `Client`, and `async for` from an `AsyncClient`."""

    def __init__(self, link: Link[Any], source: AsyncIterator[T]) -> None:
        self._link = link
        self._source = source

    async def _next(self) -> T | None:
        return await anext(self._source, None)
