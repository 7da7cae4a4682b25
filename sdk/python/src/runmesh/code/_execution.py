"""One pass through a program, from its start until it ends or is stopped."""

import asyncio
import hashlib
import threading
from collections import Counter
from collections.abc import Awaitable, Callable, Generator
from concurrent.futures import Future
from contextvars import ContextVar
from typing import Any

from ._connection import Connection, Reply, encode
from ._errors import StepError, describe
from ._types import Attempt

Step = dict[str, Any]
Work = Callable[[], Awaitable[Any]]

running: ContextVar[Attempt | None] = ContextVar("running", default=None)
"""The attempt whose function the calling code is part of, if any."""

# Quiet is counted in turns of the event loop, so time in which the program computes is not taken for waiting.
_QUIET_TICKS = 5
_SHORTEST_TICK = 0.05


class Note:
    """A step that has been sent. Awaiting it waits for the journal, and is not required."""

    def __init__(self, reply: Future[Reply]) -> None:
        self.reply = reply
        self.heeded = False

    def __await__(self) -> Generator[Any, None, None]:
        self.heeded = True
        _output_of((yield from asyncio.wrap_future(self.reply).__await__()))


class Execution:
    """The steps that a program has asked for since it last started."""

    def __init__(self, connection: Connection, park_after: float) -> None:
        self._connection = connection
        self._names: set[str] = set()
        self._awaited: dict[str, asyncio.Task[Reply]] = {}
        self._noting = threading.Lock()
        self._occurrences: Counter[str] = Counter()
        self._notes: list[Note] = []
        self._working = 0
        self._quiet = 0
        self._idling = asyncio.create_task(self._say_when_idle(max(park_after / _QUIET_TICKS, _SHORTEST_TICK)))

    async def named(self, name: str, step: Step, work: Work | None = None) -> Any:
        """Return a named step's output. `work` is the function of a task."""
        self._claim(name)
        text = encode({**step, "id": name})
        self._quiet = 0
        self._awaited[name] = asyncio.create_task(self._settle(name, text, work, "timeout" in step))
        # The journal has the step, so it goes on even if its caller is cancelled.
        return _output_of(await asyncio.shield(self._awaited[name]))

    def note(self, kind: str, step: Step) -> Note:
        """Make a step that is named by what it says. Any thread may."""
        # A finished step's function is skipped, so what it says must not count among what others say.
        within = running.get()
        content = encode([within and [within.step, within.number], step])
        digest = hashlib.sha256(content.encode(errors="backslashreplace")).hexdigest()[:12]
        with self._noting:
            self._occurrences[digest] += 1
            text = encode({**step, "id": f"{kind}-{digest}-{self._occurrences[digest]}"})
            note = Note(self._connection.ask("step", text))
            self._notes.append(note)
        self._quiet = 0
        return note

    async def flush(self) -> StepError | None:
        """Wait until the journal has every note, and return the error of the first that failed unheeded."""
        failure = None
        for note in self._notes:
            reply = await asyncio.wrap_future(note.reply)
            if "error" in reply and not note.heeded:
                failure = failure or StepError(**reply["error"])
        return failure

    def _claim(self, name: object) -> None:
        if not isinstance(name, str) or not name:
            raise TypeError("a step's name must be a string that is not empty")
        if within := running.get():
            raise RuntimeError(
                f'the step "{name}" is inside the function of the step "{within.step}"; move it out of that'
            )
        if name in self._names:
            raise RuntimeError(f'two steps are named "{name}"; give each its own name, as with the index in a loop')
        self._names.add(name)

    def _ask(self, key: str, text: str) -> asyncio.Future[Reply]:
        return asyncio.wrap_future(self._connection.ask(key, text))

    async def _settle(self, name: str, step: str, work: Work | None, timed: bool) -> Reply:
        reply = await self._ask("step", step)
        while work and "run" in reply:
            done = await self._attempt(Attempt(name, reply["run"]["attempt"], reply["run"]["key"]), work, timed)
            reply = await (self._ask("step", step) if done is None else self._ask("done", done))
        del self._awaited[name]
        self._quiet = 0
        return reply

    async def _attempt(self, attempt: Attempt, work: Work, timed: bool) -> str | None:
        """Return how an attempt ended, or None if it timed out first."""
        which = {"id": attempt.step, "attempt": attempt.number}

        async def carry_out() -> str:
            running.set(attempt)
            try:
                return encode({**which, "output": await work()})
            except BaseException as error:
                return encode({**which, "error": describe(error)})

        ended = asyncio.create_task(carry_out())
        ends: list[asyncio.Future[Any]] = [ended, self._ask("watch", encode(which))] if timed else [ended]
        self._working += 1
        await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
        self._working -= 1
        self._quiet = 0
        return None if ended.cancel() else ended.result()

    async def _say_when_idle(self, tick: float) -> None:
        while True:
            await asyncio.sleep(tick)
            noting = self._notes and not self._notes[-1].reply.done()
            if self._working or noting or not self._awaited:
                continue
            self._quiet = (self._quiet + 1) % _QUIET_TICKS
            if self._quiet == 0:
                self._connection.tell("idle", encode(list(self._awaited)))


def _output_of(reply: Reply) -> Any:
    if "error" in reply:
        raise StepError(**reply["error"])
    return reply["output"]
