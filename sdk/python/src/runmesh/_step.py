"""What steps of every kind share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from typing_extensions import TypedDict

from runmesh import schema
from runmesh._expressions import Condition, bare, expr
from runmesh._values import Seconds, seconds

Duration = Seconds | str
"""Seconds, a timedelta, or text like "1h30m"."""

Schema = Mapping[str, Any] | bool | type
"""A JSON Schema, or a type that pydantic makes one of."""


class Options(TypedDict, total=False):
    """The keys that any step takes."""

    retry: schema.Retry
    timeout: Duration
    continue_on_error: bool
    on_interrupt: Literal["retry", "fail", "ask"]
    output_schema: Schema
    review: Condition
    sandbox: Literal["own"]
    label: str
    group: str


@dataclass(frozen=True)
class Step:
    """One step of a workflow. Its methods return a changed copy."""

    definition: Mapping[str, Any]

    @property
    def id(self) -> str:
        return str(self.definition["id"])

    def when(self, condition: Condition) -> "Step":
        """Skips the step unless this holds, and every condition that it has already."""
        cel = bare(condition)
        if "if" in self.definition:
            cel = f"({bare(self.definition['if'])}) && ({cel})"
        return Step({**self.definition, "if": expr(cel)})

    def unless(self, condition: Condition) -> "Step":
        """Skips the step if this holds."""
        return self.when(f"!({bare(condition)})")

    def depends_on(self, *steps: "Step | str") -> "Step":
        """Has the step follow these of its list, and not the one above it. With none, it starts at once."""
        ids = [step if isinstance(step, str) else step.id for step in steps]
        return Step({**self.definition, "needs": [*self.definition.get("needs", ()), *ids]})

    def output(self, path: str = "") -> str:
        """Returns the expression for the step's output, or for a part of it like "rows[0].name"."""
        return expr(f"steps['{self.id}']{'.' if path[:1] not in ('', '[') else ''}{path}")


def given(**keys: object) -> dict[str, Any]:
    """Keeps the keys that have a value, without the underscore that a Python keyword needs."""
    return {key.removesuffix("_"): value for key, value in keys.items() if value is not None}


def span(time: Duration | None) -> str | None:
    if time is None or isinstance(time, str):
        return time
    return f"{seconds(time):f}".rstrip("0").removesuffix(".") + "s"
