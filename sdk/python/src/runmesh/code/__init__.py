"""Workflows as code: programs that run in a run's sandbox, and whose steps are journalled by name."""

from ._context import Context
from ._definition import Definition, setup, workflow
from ._errors import CommandError, StepError
from ._sandbox import Sandbox
from ._types import (
    AgentResult,
    Approval,
    Attachment,
    Attempt,
    CommandResult,
    Duration,
    Message,
    Retry,
    RunInfo,
)

__all__ = [
    "AgentResult",
    "Approval",
    "Attachment",
    "Attempt",
    "CommandError",
    "CommandResult",
    "Context",
    "Definition",
    "Duration",
    "Message",
    "Retry",
    "RunInfo",
    "Sandbox",
    "StepError",
    "setup",
    "workflow",
]
