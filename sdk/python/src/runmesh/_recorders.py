"""Recorders keep the events of a watch."""

import base64
import dataclasses
import json
import os
from collections.abc import Awaitable
from datetime import datetime, timedelta
from typing import Any, Protocol

from runmesh import types


class Recorder(Protocol):
    """What `Watch.record` takes. Either method may be a coroutine."""

    def record(self, event: types.Event, /) -> Awaitable[None] | None:
        """Gets each event, before the listeners do."""

    def close(self) -> Awaitable[None] | None:
        """Is called once, however the watch ends."""


class MemoryRecorder:
    """Keeps the events in the list `events`."""

    def __init__(self) -> None:
        self.events: list[types.Event] = []

    def record(self, event: types.Event) -> None:
        self.events.append(event)

    def close(self) -> None:
        pass


class JsonLinesRecorder:
    """Appends each event to a file as one line of JSON, with the fields of `types.Event`.

    Times are in ISO 8601, durations in seconds, and bytes in base64.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._file = open(path, "a", encoding="utf-8", newline="\n")  # noqa: SIM115 - the watch closes it.

    def record(self, event: types.Event) -> None:
        self._file.write(json.dumps(dataclasses.asdict(event), separators=(",", ":"), default=_written) + "\n")

    def close(self) -> None:
        self._file.close()


def _written(value: datetime | timedelta | bytes) -> Any:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.isoformat() if isinstance(value, datetime) else value.total_seconds()
