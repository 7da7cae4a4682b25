"""Follows a run's events from one connection to the next."""

from collections import defaultdict
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass

from runmesh import types
from runmesh._calls import Backoff, cancelling, may_pass
from runmesh._connection import Connection
from runmesh._errors import ApiError, api_errors
from runmesh._values import plain
from runmesh.event.v1.event_pb2 import Event, OutputDelta, TextDelta
from runmesh.event.v1.service_pb2 import GetEventRequest, WatchRunRequest
from runmesh.event.v1.service_pb2_grpc import EventServiceStub


@dataclass(frozen=True)
class ConnectionChange:
    lost: ApiError | None


async def follow(
    connection: Connection, run_id: str, after_seq: int, wanted: Sequence[str]
) -> AsyncGenerator[types.Event | ConnectionChange, None]:
    """Yields each event whole and once, and says when the server is lost and when it is back."""
    given, backoff, lost = GivenBytes(), Backoff(), False
    while True:
        stub = EventServiceStub(connection.channel)
        request = WatchRunRequest(run_id=run_id, after_seq=after_seq, types=wanted)
        try:
            with api_errors(), cancelling(stub.WatchRun(request)) as call:
                await call.wait_for_connection()
                if lost:
                    lost = False
                    yield ConnectionChange(None)
                async for reply in call:
                    backoff = Backoff()
                    for event in reply.events:
                        if event.HasField("reference"):
                            event = (await stub.GetEvent(GetEventRequest(run_id=run_id, seq=event.seq))).event
                        after_seq = max(after_seq, event.seq)
                        if given.trim(event):
                            yield plain(types.Event, event)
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
            # Any other event about an attempt starts it, resets it or ends it.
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
