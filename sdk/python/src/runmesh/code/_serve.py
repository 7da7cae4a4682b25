"""Running a program, and telling its run how that ended."""

import asyncio
import builtins
import json
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, NoReturn

from ._call import call
from ._connection import Connection, encode
from ._context import Context
from ._definition import Definition
from ._errors import StepError, describe
from ._execution import Execution
from ._types import RunInfo


def serve(load: Callable[[], ModuleType], function: str) -> None:
    """Run the definition with a name. `load` runs the author's file, whose errors are the program's like any other."""
    connection = Connection()
    start = json.load(sys.stdin.buffer)
    try:
        definition = getattr(load(), function)
        if not isinstance(definition, Definition):
            raise TypeError(f"{function} is no longer a workflow; put its decorator first, and use the name once")
    except BaseException as error:
        _throw(connection, error)
    asyncio.run(_run(connection, definition, start))


async def _run(connection: Connection, definition: Definition, start: dict[str, Any]) -> None:
    execution = Execution(connection, start["park_after_ms"] / 1000)
    try:
        output = encode(await call(definition.main, start["input"], Context(execution, RunInfo(**start["run"]))))
    except BaseException as error:
        await execution.flush()
        _throw(connection, error)
    if failure := await execution.flush():
        _throw(connection, failure)
    connection.end("return", output)


def _throw(connection: Connection, error: BaseException) -> NoReturn:
    if sys.version_info >= (3, 11):
        # A task group wraps the error that ended it.
        while isinstance(error, builtins.BaseExceptionGroup):
            error = error.exceptions[0]
    step = error.step if isinstance(error, StepError) else ""
    connection.end("throw", encode({"message": describe(error), "step": step}))
