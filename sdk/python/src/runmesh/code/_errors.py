"""The errors that a program may catch, and the words for those that it does not."""

import os
import traceback

from ._types import CommandResult

# The mesh keeps 4 KiB of an error, which must leave room for the frames.
_LONGEST_MESSAGE = 2000
_MOST_FRAMES = 10
_MOST_CAUSES = 3


class StepError(Exception):
    """A step that has failed for good. Unless it is caught, it becomes the run's error.

    Attributes:
        kind: "workflow" when it is the author's to fix, and "engine" when it is the operator's.
        code: Such as "failed", "timeout", "rejected" or "interrupted".
        step: The step's path, like "main.charge".
        subsystem: The service at fault in an engine's error.
    """

    def __init__(self, message: str, kind: str, code: str, step: str, subsystem: str | None = None) -> None:
        super().__init__(message)
        self.message, self.kind, self.code, self.step, self.subsystem = message, kind, code, step, subsystem


class CommandError(Exception):
    """A command that exited with another code than 0. `result` has its output."""

    def __init__(self, result: CommandResult) -> None:
        said = (result["stderr"].strip() or result["stdout"].strip())[-1500:]
        super().__init__(f"the command exited with code {result['exit_code']}" + (f": {said}" if said else ""))
        self.result = result


def describe(error: BaseException, causes: int = 0) -> str:
    """Word an error, with the frames in the author's files, the innermost first, and with its causes."""
    text = str(error)
    if isinstance(error, SyntaxError) and error.filename:
        text = f"{error.filename}:{error.lineno}:{error.offset or 1}: {error.msg}"
    if len(text) > _LONGEST_MESSAGE:
        text = text[:_LONGEST_MESSAGE] + "…"
    frames = [frame for frame in reversed(traceback.extract_tb(error.__traceback__)) if _is_bundled(frame.filename)]
    lines = [type(error).__name__ + (f": {text}" if text else "")]
    lines += [f"    at {frame.name} ({frame.filename}:{frame.lineno})" for frame in frames[:_MOST_FRAMES]]
    cause = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    if cause is not None and causes < _MOST_CAUSES:
        lines.append(f"Caused by {describe(cause, causes + 1)}")
    return "\n".join(lines)


def _is_bundled(path: str) -> bool:
    return not os.path.isabs(path) and not path.startswith(("<", "runmesh/"))
