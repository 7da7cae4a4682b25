"""What a type checker must conclude. mypy reads this, and nothing runs it; an ignore that is not needed fails."""

from typing import Any

from typing_extensions import assert_type

import runmesh
from runmesh import Async, RunHandle, events, steps, types
from runmesh.run.v1.run_pb2 import GetRunRequest, GetRunResponse
from runmesh.run.v1.run_pb2_grpc import RunServiceStub


@runmesh.tool(queue="shop")
def price(count: int, call: runmesh.ToolCall) -> int:
    return assert_type(call.sandbox.run("true"), runmesh.Exit).code


def blocking(mesh: runmesh.Client) -> None:
    run = assert_type(mesh.start("name", model="default"), RunHandle)
    assert_type(run.fork("step").get(), types.Run)
    assert_type(next(mesh.runs()), types.Run)
    assert_type(RunServiceStub(mesh.channel).GetRun(GetRunRequest()), GetRunResponse)
    run.watch().on(events.LOG_WRITTEN, lambda event: event.payload.text).wait()
    run.watch().once("step.*", lambda event: assert_type(event.payload, Any))
    run.watch().on(events.LOG_WRITTEN, lambda event: event.payload.txet)  # type: ignore[attr-defined]
    mesh.start("name", modle="default")  # type: ignore[call-arg]
    mesh.runs(status="done")  # type: ignore[arg-type]


async def awaited(mesh: runmesh.AsyncClient, call: runmesh.AsyncToolCall) -> None:
    run = assert_type(await mesh.start("name"), RunHandle[Async])
    assert_type(await (await run.retry()).get(), types.Run)
    assert_type(await call.sandbox.read_file("a"), bytes)
    assert_type(await RunServiceStub(mesh.channel).GetRun(GetRunRequest()), GetRunResponse)
    run.cancel()  # type: ignore[unused-coroutine]


runmesh.Workflow("a", [steps.tool("a", price, timeout=5)], agents={"a": {"model": "default", "tools": [price]}})
runmesh.Workflow("a", agents={"a": {"model": "default", "max_turn": 3}})  # type: ignore[typeddict-unknown-key]
