"""What commands in any sandbox take and give."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from typing_extensions import TypedDict

from runmesh import types
from runmesh._modes import Link

Sink = Callable[[bytes], object]


class Command(TypedDict, total=False):
    """How a script is run."""

    interpreter: Sequence[str]
    """The program and its first arguments, to which the script's path is added. The default is `sh -e`."""
    env: Mapping[str, str]
    """Variables over the sandbox's own."""
    cwd: str
    """The folder to start in. The default is /workspace."""


@dataclass(frozen=True)
class Exit:
    """What a command left. An output that went to a callback is empty here."""

    code: int
    """The exit code, or 128 plus the number of the signal that ended the command."""
    stdout: bytes
    stderr: bytes
    attachments: list[types.Attachment]
    """The files that it left in /mnt/output."""
    refusals: list[types.SandboxRefused] = field(default_factory=list)
    """The connections that a sandbox for direct use was refused. A run's are among its events."""


class Output:
    """Passes each of a command's outputs to its callback, or else keeps it."""

    def __init__(self, link: Link[Any], on_stdout: Sink | None, on_stderr: Sink | None) -> None:
        self._link = link
        self._sinks = {"stdout": on_stdout, "stderr": on_stderr}
        self._kept = {"stdout": bytearray(), "stderr": bytearray()}

    async def add(self, name: Literal["stdout", "stderr"], data: bytes) -> None:
        if sink := self._sinks[name]:
            await self._link.call_back(sink, data)
        else:
            self._kept[name] += data

    def exit(
        self, code: int, attachments: list[types.Attachment], refusals: Sequence[types.SandboxRefused] = ()
    ) -> Exit:
        return Exit(code, bytes(self._kept["stdout"]), bytes(self._kept["stderr"]), attachments, list(refusals))
