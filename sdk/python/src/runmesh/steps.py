"""Builds the steps of a `Workflow`. Each function makes one kind, and takes its id first."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from typing_extensions import Unpack

from runmesh import schema
from runmesh._expressions import Condition, condition
from runmesh._step import Duration, Options, Step, given, span

__all__ = [
    "Options",
    "Step",
    "agent",
    "approval",
    "branch",
    "code",
    "emit",
    "fail",
    "log",
    "loop",
    "map",
    "metadata",
    "parallel",
    "run",
    "sequence",
    "set",
    "sleep",
    "step",
    "tool",
    "wait",
    "workflow",
]


def step(id: str, keys: Mapping[str, object], **options: Unpack[Options]) -> Step:
    """Makes a step of any kind from its keys, as a workflow file has them."""
    common = {**options, "timeout": span(options.get("timeout")), "review": condition(options.get("review"))}
    return Step({"id": id, **keys, **given(**common)})


def set(id: str, value: object, **options: Unpack[Options]) -> Step:
    """Gives a value."""
    return step(id, {"set": value}, **options)


def run(
    id: str,
    script: str,
    *,
    env: Mapping[str, object] | None = None,
    stdin: object = None,
    cwd: str | None = None,
    shell: str | None = None,
    **options: Unpack[Options],
) -> Step:
    """Runs a script in the sandbox. Values reach it through `env` or `stdin`."""
    return step(id, given(run=script, env=env, stdin=stdin, cwd=cwd, shell=shell), **options)


def tool(id: str, tool: str | schema.Named, arguments: object = None, **options: Unpack[Options]) -> Step:
    """Calls a tool. A function marked with `@tool` joins the workflow's tools by itself."""
    return step(id, given(tool=tool, with_=arguments), **options)


def agent(
    id: str,
    agent: str,
    prompt: str | None = None,
    *,
    messages: Sequence[Mapping[str, str] | str] | str | None = None,
    attachments: Sequence[object] | str | None = None,
    conversation: str | None = None,
    **options: Unpack[Options],
) -> Step:
    """Gives an agent a task."""
    keys = given(agent=agent, prompt=prompt, messages=messages, attachments=attachments, conversation=conversation)
    return step(id, keys, **options)


def code(
    id: str, language: Literal["python", "typescript"], bundle: str, input: object = None, **options: Unpack[Options]
) -> Step:
    """Runs a program in the sandbox, from the bundle that `runmesh register` makes of it."""
    return step(id, given(code={"language": language, "bundle": bundle}, with_=input), **options)


def workflow(
    id: str, ref: str, input: object = None, *, agents: Mapping[str, str] | None = None, **options: Unpack[Options]
) -> Step:
    """Starts a child run, and lends it `agents` as {role: name}."""
    return step(id, given(workflow=ref, with_=input, agents=agents), **options)


def sequence(id: str, steps: Sequence[Step], **options: Unpack[Options]) -> Step:
    """Runs steps in order, and gives the last one's output."""
    return step(id, {"sequence": steps}, **options)


def parallel(
    id: str,
    steps: Sequence[Step],
    *,
    strategy: Literal["all", "race", "all_settled"] | None = None,
    **options: Unpack[Options],
) -> Step:
    """Runs steps at the same time, and gives their outputs by id."""
    return step(id, given(parallel=steps, strategy=strategy), **options)


def branch(
    id: str,
    cases: Sequence[tuple[Condition, Sequence[Step]]],
    *,
    otherwise: Sequence[Step] | None = None,
    **options: Unpack[Options],
) -> Step:
    """Runs the steps of the first case whose condition holds."""
    listed = [given(when=condition(when), do=do) for when, do in cases]
    return step(id, {"branch": listed if otherwise is None else [*listed, {"do": otherwise}]}, **options)


def loop(
    id: str,
    do: Sequence[Step],
    *,
    while_: Condition | None = None,
    until: Condition | None = None,
    times: int | str | None = None,
    max: int | None = None,
    delay: Duration | None = None,
    **options: Unpack[Options],
) -> Step:
    """Repeats steps, by one of `while_`, `until` and `times`."""
    how = given(while_=condition(while_), until=condition(until), times=times, max=max, delay=span(delay))
    return step(id, {"loop": how, "do": do}, **options)


def map(
    id: str,
    items: Sequence[object] | str,
    do: Sequence[Step],
    *,
    concurrency: int | None = None,
    tolerate: int | None = None,
    **options: Unpack[Options],
) -> Step:
    """Runs steps for each item of a list, and gives their outputs in the items' order."""
    return step(id, given(map=items, do=do, concurrency=concurrency, tolerate=tolerate), **options)


def approval(
    id: str, message: str, *, payload: object = None, approvers: Sequence[str] | None = None, **options: Unpack[Options]
) -> Step:
    """Waits for a person. A rejection fails the step."""
    return step(id, {"approval": given(message=message, payload=payload, approvers=approvers)}, **options)


def wait(id: str, event: str, *, match: object = None, **options: Unpack[Options]) -> Step:
    """Waits for an event that is sent to the run, and gives its payload."""
    return step(id, {"wait": given(event=event, match=match)}, **options)


def sleep(id: str, duration: Duration, **options: Unpack[Options]) -> Step:
    """Waits for a length of time."""
    return step(id, {"sleep": span(duration)}, **options)


def emit(id: str, name: str, payload: object = None, **options: Unpack[Options]) -> Step:
    """Adds an event of your own to the run's."""
    return step(id, {"emit": given(name=name, payload=payload)}, **options)


def log(
    id: str, text: str, *, level: Literal["debug", "info", "warn", "error"] | None = None, **options: Unpack[Options]
) -> Step:
    """Writes a line to the run's events."""
    return step(id, given(log=text, level=level), **options)


def metadata(id: str, changes: Mapping[str, Any] | str, **options: Unpack[Options]) -> Step:
    """Sets keys of the run's metadata. None removes one."""
    return step(id, {"metadata": changes}, **options)


def fail(id: str, message: str, **options: Unpack[Options]) -> Step:
    """Fails with a message."""
    return step(id, {"fail": message}, **options)
