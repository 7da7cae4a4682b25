"""What a context takes and gives. Keys are spelled as in a workflow file."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal, TypedDict

Duration = str | float | timedelta
"""A length of time, like "1.5s", "1h30m" or "7d", or a number of seconds."""

Level = Literal["debug", "info", "warn", "error"]


class Retry(TypedDict, total=False):
    """How often a step is tried, the first time included, and with what pauses."""

    attempts: int
    backoff: Literal["exponential", "linear", "fixed"]
    delay: Duration
    max_delay: Duration


class StepOptions(TypedDict, total=False):
    """What any named step takes."""

    retry: Retry
    timeout: Duration
    on_interrupt: Literal["retry", "fail", "ask"]
    output_schema: Mapping[str, Any]


@dataclass(frozen=True)
class Attempt:
    """One try at a step's function."""

    step: str
    number: int
    """Counts from 1. An attempt that a crash cut off is repeated under its own number."""
    idempotency_key: str
    """The same for every attempt at this step, and for no other step."""


class Attachment(TypedDict):
    """A stored file."""

    id: str
    name: str
    mimeType: str
    size: int


@dataclass(frozen=True)
class RunInfo:
    """The run that a program is part of."""

    id: str
    tenant: str
    attachments: list[Attachment]
    """Each is in the folder $RUNMESH_FILES, under its name."""
    agents: list[dict[str, str]]
    """The name and description of each that a parent has lent it."""


class Message(TypedDict):
    """A message of a conversation that an agent is to go on with."""

    role: Literal["user", "assistant"]
    content: str


class AgentResult(TypedDict):
    """What an agent gave. `json` is None unless it has `output: json` or an `output_schema`."""

    text: str
    json: Any
    tool_calls: list[dict[str, Any]]
    turns: int
    usage: dict[str, float]
    attachments: list[Attachment]
    stop_reason: str


class Approval(TypedDict):
    """A person's yes. Their no is a StepError with the code "rejected"."""

    approved: bool
    approver: str
    comment: str
    data: Any


class CommandResult(TypedDict):
    """What a command gave. A signal's exit code is 128 plus its number."""

    stdout: str
    stderr: str
    exit_code: int
