"""A program's way to its run."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast, overload

from ._call import call
from ._execution import Execution, Step, running
from ._sandbox import Sandbox
from ._types import AgentResult, Approval, Attachment, Attempt, Duration, Level, Message, RunInfo, StepOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack

T = TypeVar("T")


class Context:
    """A program's way to its run.

    A step is journalled under its name, which no other step of the program may have. One that has ended gives the
    same output, or raises the same StepError, each time that the program runs. Each takes the options `retry`,
    `timeout`, `on_interrupt` and `output_schema`, as in a workflow file.
    """

    def __init__(self, execution: Execution, run: RunInfo) -> None:
        self.run = run
        self.sandbox = Sandbox()
        self._execution = execution

    @property
    def attempt(self) -> Attempt:
        """The attempt of the step whose function reads this."""
        attempt = running.get()
        if attempt is None:
            raise RuntimeError("only a step's function has an attempt")
        return attempt

    @overload
    async def step(
        self, name: str, work: Callable[..., Awaitable[T]], /, *args: object, **options: Unpack[StepOptions]
    ) -> T: ...

    @overload
    async def step(self, name: str, work: Callable[..., T], /, *args: object, **options: Unpack[StepOptions]) -> T: ...

    async def step(self, name: str, work: Callable[..., Any], /, *args: object, **options: Unpack[StepOptions]) -> Any:
        """Call a function with some arguments, unless that has been done, and return its result as JSON holds it.

        A plain function runs in a thread. A time-out cancels a coroutine, but cannot stop a thread.
        """
        if not callable(work):
            raise TypeError(f'the step "{name}" needs a function and then its arguments, not the result of a call')
        return await self._execution.named(name, _spelled(options, task={}), lambda: call(work, *args))

    async def agent(
        self,
        name: str,
        agent: str,
        prompt: str | Sequence[Message],
        *,
        attachments: Sequence[Attachment] | None = None,
        conversation: str | None = None,
        sandbox: Literal["own"] | None = None,
        **options: Unpack[StepOptions],
    ) -> AgentResult:
        """Give one of the workflow's agents a prompt, or a conversation whose last message is the user's."""
        step = _spelled(options, agent=agent, attachments=attachments, conversation=conversation, sandbox=sandbox)
        step["prompt" if isinstance(prompt, str) else "messages"] = prompt
        return cast(AgentResult, await self._execution.named(name, step))

    async def invoke(
        self,
        name: str,
        workflow: str,
        input: object = None,
        *,
        agents: Mapping[str, str] | None = None,
        **options: Unpack[StepOptions],
    ) -> Any:
        """Start a child run of a registered workflow, lend it `agents` by role, and return its output."""
        step = _spelled(options, workflow=workflow, agents=agents)
        return await self._execution.named(name, {**step, "with": {} if input is None else input})

    async def tool(self, name: str, tool: str, args: object = None, **options: Unpack[StepOptions]) -> Any:
        """Call one of the workflow's tools, and return its result."""
        return await self._execution.named(name, {**_spelled(options, tool=tool), "with": {} if args is None else args})

    async def sleep(self, name: str, duration: Duration) -> None:
        """Wait for a length of time, which counts from when the program first asked."""
        await self._execution.named(name, {"sleep": _spelled_time(duration)})

    async def wait_for_event(
        self, name: str, event: str, *, match: Mapping[str, Any] | None = None, **options: Unpack[StepOptions]
    ) -> Any:
        """Wait for an event that is sent to the run, or take one that was, and return its payload."""
        return await self._execution.named(name, _spelled(options, wait=_given(event=event, match=match)))

    async def approval(
        self,
        name: str,
        message: str,
        *,
        payload: object = None,
        approvers: Sequence[str] | None = None,
        **options: Unpack[StepOptions],
    ) -> Approval:
        """Wait for a person. A rejection raises a StepError with the code "rejected"."""
        step = _spelled(options, approval=_given(message=message, payload=payload, approvers=approvers))
        return cast(Approval, await self._execution.named(name, step))

    def set_metadata(self, changes: Mapping[str, object]) -> Awaitable[None]:
        """Set keys of the run's metadata. None removes one. It need not be awaited."""
        return self._execution.note("metadata", {"metadata": dict(changes)})

    def log(self, text: object, level: Level = "info") -> Awaitable[None]:
        """Write a line, or any value as `print` would, to the run's events. It need not be awaited."""
        return self._execution.note("log", {"log": str(text), "level": level})

    def emit(self, name: str, payload: object = None) -> Awaitable[None]:
        """Add an event of the type custom.NAME to the run's. It need not be awaited."""
        return self._execution.note("emit", {"emit": _given(name=name, payload=payload)})


def _given(**keys: object) -> Step:
    return {key: value for key, value in keys.items() if value is not None}


def _spelled(options: Mapping[str, Any], **keys: object) -> Step:
    step = _given(**options, **keys)
    if "timeout" in step:
        step["timeout"] = _spelled_time(step["timeout"])
    if "retry" in step:
        pauses = {key: _spelled_time(step["retry"][key]) for key in ("delay", "max_delay") if key in step["retry"]}
        step["retry"] = {**step["retry"], **pauses}
    return step


def _spelled_time(duration: Duration) -> str:
    if isinstance(duration, str):
        return duration
    return f"{duration.total_seconds() if isinstance(duration, timedelta) else duration:.3f}s"
