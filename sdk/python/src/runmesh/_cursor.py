"""Follows events from one connection to the next."""

from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from typing import TYPE_CHECKING

import grpc

from runmesh import types
from runmesh._calls import Backoff, cancelling, may_pass, paged
from runmesh._connection import Connection
from runmesh._errors import ApiError, api_errors
from runmesh._event_json import plain_event
from runmesh.event.v1.event_pb2 import Event, OutputDelta, TextDelta
from runmesh.event.v1.service_pb2 import GetEventRequest, ListEventsRequest, WatchEventsRequest, WatchRunRequest
from runmesh.event.v1.service_pb2_grpc import EventServiceStub

if TYPE_CHECKING:
    from runmesh.event.v1.service_pb2_grpc import EventServiceAsyncStub


@dataclass(frozen=True)
class ConnectionChange:
    lost: ApiError | None


@dataclass(frozen=True)
class Position:
    """How far a watch across runs has come."""

    cursor: str


Followed = types.Event | ConnectionChange | Position
_CONNECTED = ConnectionChange(None)


def follow(
    connection: Connection, run_id: str, after_seq: int, wanted: Sequence[str]
) -> AsyncGenerator[Followed, None]:
    """Yields each of a run's events whole and once."""
    given = GivenBytes()

    async def attempt(stub: "EventServiceAsyncStub") -> AsyncGenerator[Followed, None]:
        nonlocal after_seq
        with cancelling(stub.WatchRun(WatchRunRequest(run_id=run_id, after_seq=after_seq, types=wanted))) as call:
            await call.wait_for_connection()
            yield _CONNECTED
            async for reply in call:
                for sent in reply.events:
                    event = await _whole(stub, sent)
                    after_seq = max(after_seq, event.seq)
                    if given.trim(event):
                        yield plain_event(event)

    return _reconnecting(connection, attempt)


def follow_all(
    connection: Connection, workflow: str, cursor: str, wanted: Sequence[str]
) -> AsyncGenerator[Followed, None]:
    """Yields each event of all the tenant's runs whole and once, for ever."""

    async def attempt(stub: "EventServiceAsyncStub") -> AsyncGenerator[Followed, None]:
        nonlocal cursor
        with cancelling(stub.WatchEvents(WatchEventsRequest(workflow=workflow, types=wanted, cursor=cursor))) as call:
            async for reply in call:
                yield _CONNECTED
                for sent in reply.events:
                    try:
                        event = await _whole(stub, sent)
                    except grpc.aio.AioRpcError as error:
                        if error.code() == grpc.StatusCode.NOT_FOUND:  # Its run has been deleted since.
                            continue
                        raise
                    cursor = event.cursor = sent.cursor
                    yield plain_event(event)
                cursor = reply.cursor
                yield Position(cursor)

    return _reconnecting(connection, attempt)


async def past(connection: Connection, run_id: str, after_seq: int) -> AsyncIterator[types.Event]:
    """Yields the events that a run has so far, each whole."""
    stub = EventServiceStub(connection.channel)
    async for sent in paged(stub.ListEvents, ListEventsRequest(run_id=run_id, after_seq=after_seq), "events"):
        yield plain_event(await _whole(stub, sent))


async def _whole(stub: "EventServiceAsyncStub", event: Event) -> Event:
    if not event.HasField("reference"):
        return event
    return (await stub.GetEvent(GetEventRequest(run_id=event.run_id, seq=event.seq))).event


async def _reconnecting(
    connection: Connection, attempt: Callable[["EventServiceAsyncStub"], AsyncGenerator[Followed, None]]
) -> AsyncGenerator[Followed, None]:
    """Repeats an attempt through outages, and says when the server is lost and when it is back."""
    backoff, lost = Backoff(), False
    while True:
        try:
            with api_errors():
                async with aclosing(attempt(EventServiceStub(connection.channel))) as items:
                    async for item in items:
                        if item is not _CONNECTED:
                            backoff = Backoff()
                            yield item
                        elif lost:
                            lost = False
                            yield item
                return
        except ApiError as error:
            if not may_pass(error):
                raise
            if not lost and not error.retry_after:
                lost = True
                yield ConnectionChange(error)
            await backoff.pause(error)


class GivenBytes:
    """Counts how much of each call's live output was yielded, because a new connection gets it all again."""

    def __init__(self) -> None:
        self._attempts: defaultdict[tuple[str, int], dict[tuple[str, int], int]] = defaultdict(dict)

    def trim(self, event: Event) -> bool:
        """Cuts from a delta what was already given, and says whether the event is still news."""
        attempt, kind = (event.call.id, event.call.attempt), event.WhichOneof("payload")
        delta = kind and getattr(event, kind)
        if not isinstance(delta, TextDelta | OutputDelta):
            if event.type.endswith(("reset", "completed", "failed")):
                self._attempts.pop(attempt, None)
            return True
        data, index = (delta.text.encode(), delta.index) if isinstance(delta, TextDelta) else (delta.data, 0)
        tracks, track = self._attempts[attempt], (event.type, index)
        given = tracks.get(track, 0)
        tracks[track] = max(given, delta.offset + len(data))
        news = data[max(given - delta.offset, 0) :]
        delta.offset += len(data) - len(news)
        if isinstance(delta, TextDelta):
            delta.text = news.decode()
        else:
            delta.data = news
        return bool(news)
