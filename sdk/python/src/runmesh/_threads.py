"""Carries work between threads and an event loop."""

import asyncio
import contextvars
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from functools import cache, partial
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")

_Jobs = SimpleQueue[Callable[[], None] | None]
_blocked_thread: contextvars.ContextVar[_Jobs] = contextvars.ContextVar("blocked_thread")


@cache
def background_loop() -> asyncio.AbstractEventLoop:
    """Returns the loop that blocking clients share."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="runmesh", daemon=True).start()
    return loop


def block(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine on another thread's loop, and meanwhile does the jobs that it hands back.

    Ctrl-C cancels the coroutine and waits while it cleans up. A second one does not wait.
    """
    if asyncio._get_running_loop() is loop:
        work.close()
        raise RuntimeError("a blocking call would stop the loop that serves it; in an async tool, use AsyncClient")
    jobs: _Jobs = SimpleQueue()
    started: Future[asyncio.Task[T]] = Future()

    def start() -> None:
        _blocked_thread.set(jobs)
        started.set_result(loop.create_task(work))
        started.result().add_done_callback(lambda _: jobs.put(None))

    def serve() -> None:
        while job := jobs.get():
            job()

    loop.call_soon_threadsafe(start)
    try:
        serve()
    except BaseException:
        loop.call_soon_threadsafe(lambda: started.result().cancel())
        # The interrupt may have come just as the end was taken from the queue.
        if not started.result().done():
            serve()
        raise
    return started.result().result()


async def in_blocked_thread(function: Callable[[], T]) -> T:
    """Calls a function in the thread that waits in `block` for this coroutine."""
    outcome: Future[T] = Future()
    _blocked_thread.get().put(partial(_settle, outcome, function, Exception))
    return await asyncio.wrap_future(outcome)


async def in_new_thread(function: Callable[[], T]) -> T:
    """Calls a function in a thread that, unlike a pool's, neither queues nor holds up the process's exit."""
    outcome: Future[T] = Future()
    run = partial(contextvars.copy_context().run, _settle, outcome, function, BaseException)
    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)


def _settle(outcome: Future[T], function: Callable[[], T], caught: type[BaseException]) -> None:
    if not outcome.set_running_or_notify_cancel():
        return
    try:
        outcome.set_result(function())
    except caught as error:
        # A task cannot be given these two kinds: one would stop its loop, and the other never wake it.
        if isinstance(error, StopIteration) or not isinstance(error, Exception):
            outcome.set_exception(RuntimeError(f"the function raised {error!r}"))
        else:
            outcome.set_exception(error)
