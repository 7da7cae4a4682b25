"""Calling the author's functions, whether or not they are coroutines."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any


async def call(function: Callable[..., Any], *args: object) -> Any:
    """Call a function and await what it gives. A plain one gets a thread, so that it holds up no other step."""
    result = function(*args) if inspect.iscoroutinefunction(function) else await _in_thread(function, *args)
    return await result if inspect.isawaitable(result) else result


def _in_thread(function: Callable[..., Any], *args: object) -> asyncio.Future[Any]:
    result: Future[Any] = Future()
    result.set_running_or_notify_cancel()

    def work() -> None:
        try:
            result.set_result(function(*args))
        except StopIteration as stop:
            # A coroutine cannot be given this one.
            error = RuntimeError("the function raised StopIteration")
            result.set_exception(error.with_traceback(stop.__traceback__))
        except BaseException as error:
            result.set_exception(error)

    # The loop's own pool has a few threads, for which steps would queue while their time-outs ran.
    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    return asyncio.wrap_future(result)
