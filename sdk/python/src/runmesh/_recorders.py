"""Recorders keep the events of a watch."""

import os
import threading
from collections.abc import Awaitable
from typing import Protocol, TextIO

from runmesh import types
from runmesh._event_json import event_json


class Recorder(Protocol):
    """Keeps the events of one or more watches. Either method may be a coroutine."""

    def record(self, event: types.Event, /) -> Awaitable[None] | None:
        """Gets each event, before the listeners do."""

    def flush(self) -> Awaitable[None] | None:
        """Is called when a watch ends, however it does."""


class MemoryRecorder:
    """Keeps the events in the list `events`."""

    def __init__(self) -> None:
        self.events: list[types.Event] = []

    def record(self, event: types.Event) -> None:
        self.events.append(event)

    def flush(self) -> None:
        pass


class JsonLinesRecorder:
    """Appends each event to a file as the server sent it, on one line and in the JSON of the REST API."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = os.path.abspath(path)
        self._lock = threading.Lock()
        self._file: TextIO | None = None

    def record(self, event: types.Event) -> None:
        line = event_json(event) + "\n"
        with self._lock:
            self._file = self._file or open(self._path, "a", encoding="utf-8", newline="\n")  # noqa: SIM115 - see flush.
            self._file.write(line)

    def flush(self) -> None:
        """Writes what is buffered, and lets go of the file until the next event."""
        with self._lock:
            file, self._file = self._file, None
            if file:
                file.close()
