"""The decorators that make a function a workflow."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypedDict

from ._context import Context

if TYPE_CHECKING:
    from typing_extensions import Unpack

Main = Callable[[Any, Context], Any]


class Settings(TypedDict, total=False):
    """The keys of a workflow file, but for `name`, `steps` and `output`."""

    version: str
    description: str
    input_schema: Mapping[str, Any]
    output_schema: Mapping[str, Any]
    sandbox: Mapping[str, Any]
    agents: Mapping[str, Mapping[str, Any]]
    tools: Mapping[str, Mapping[str, Any]]
    mcp: Mapping[str, Mapping[str, Any]]
    uses: Sequence[str]
    roles: Sequence[str]
    timeout: str
    retry: Mapping[str, Any]
    budget: Mapping[str, float]
    concurrency: Mapping[str, Any]
    triggers: Sequence[Mapping[str, Any]]
    redact: Mapping[str, Any]
    on_complete: Sequence[Mapping[str, Any]]
    on_error: Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Definition:
    """A program with its settings. A file defines one."""

    settings: Mapping[str, Any]
    main: Main


def workflow(*, name: str, **settings: Unpack[Settings]) -> Callable[[Main], Definition]:
    """Define a workflow from a function of its input and a Context, whose result is the run's output.

    The function runs again from its start after a crash or a long wait, and must then ask for the same steps.
    `runmesh register` reads the settings without running the file, so they must be literals, or constants that are.
    """
    return lambda main: Definition({"name": name, **settings}, main)


def setup(*, name: str, **settings: Unpack[Settings]) -> Callable[[Main], Definition]:
    """Define a workflow that leaves a snapshot of its sandbox, which others name in `sandbox.from`."""
    settings["sandbox"] = {"snapshot": True, **settings.get("sandbox", {})}
    return workflow(name=name, **settings)
