import asyncio
import datetime
import signal
import subprocess
import sys
import threading
from typing import Annotated

import pydantic
import pytest
from servers import Server

import runmesh
from runmesh import AsyncToolCall, ToolCall, steps, tool, types


class Line(pydantic.BaseModel):
    sku: str
    count: int = 1


@tool(queue="shop")
def total(
    lines: list[Line],
    day: datetime.date,
    schema: Annotated[int, pydantic.Field(gt=0, description="Cents for each")] = 5,
    note: str = pydantic.Field("none", max_length=9),
) -> Line:
    """Adds up an order."""
    return Line(sku=f"{day:%A} {note}", count=schema * sum(line.count for line in lines))


@pytest.fixture
def call(mesh, define):
    """Starts a run of one tool."""

    def start(function, arguments=None, **options):
        step = steps.tool("call", function, arguments, **options)
        return mesh.start(define(step, output=step.output()))

    return start


def test_schemas_come_from_type_hints(mesh, call):
    arguments = total.definition["input_schema"]
    assert (total.definition["description"], arguments["required"]) == ("Adds up an order.", ["lines", "day"])
    assert arguments["properties"]["schema"] == {
        "type": "integer",
        "default": 5,
        "exclusiveMinimum": 0,
        "description": "Cents for each",
    }
    assert total([], datetime.date(2026, 1, 1), note="direct").count == 0
    with mesh.worker(total):
        order = {"lines": [{"sku": "a"}, {"sku": "b", "count": 2}], "day": "2026-01-01"}
        assert call(total, order).result() == {"sku": "Thursday none", "count": 15}
        assert call(total, order | {"schema": 0}).wait().error.code == "invalid_input"


def test_a_worker_checks_arguments_that_the_workflow_does_not(mesh, define):
    tools = {"total": {"worker": "shop"}, "absent": {"worker": "shop"}}
    with mesh.worker(total):
        with pytest.raises(runmesh.RunError, match=r"do not fit.*lines\.0\.sku: Field required") as failed:
            mesh.start_and_wait(define(steps.tool("a", "total", {"lines": [{}], "dya": 1}), tools=tools))
        assert "dya: Extra inputs" in str(failed.value)
        with pytest.raises(runmesh.RunError, match="no tool absent"):
            mesh.start_and_wait(define(steps.tool("a", "absent"), tools=tools))


def test_mistakes_in_tools_are_explained(mesh):
    def by_position(*numbers): ...
    def opaque(lock: threading.Event): ...
    async def wrong_call(call: ToolCall): ...

    for function, message in ((by_position, "by position"), (opaque, "no JSON Schema"), (wrong_call, "AsyncToolCall")):
        with pytest.raises(TypeError, match=message):
            tool(queue="shop")(function)
    for tools, message in (((), "one queue"), ((total, total), "two tools")):
        with pytest.raises(ValueError, match=message):
            mesh.worker(*tools)
    with runmesh.Client(token="wrong") as stranger, pytest.raises(runmesh.ApiError, match="UNAUTHENTICATED"):
        stranger.worker(total).run()


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: 1 / 0, "ZeroDivisionError: division by zero"),
        (lambda: sys.exit(3), "SystemExit"),
        (lambda: next(iter(())), "StopIteration"),
        (lambda: float("inf"), "JSON"),
        (lambda: exec(r"raise ValueError('\udc80' * 10**6)"), r"ValueError: \?"),
    ],
)
def test_any_failure_fails_only_its_call(mesh, call, action, message):
    failing = tool(queue="failing", name="failing")(action)
    with mesh.worker(failing), pytest.raises(runmesh.RunError, match=rf"tool_failed.*{message}"):
        call(failing).result()


def test_large_values_pass_both_ways(mesh, define):
    @tool(queue="large")
    async def double(**texts: str) -> str:
        return texts["message"] * 2

    with mesh.worker(double):
        workflow = define(steps.tool("call", double, "${{ input }}"))
        assert mesh.start_and_wait(workflow, "é" * 1_500_000) == {"call": "é" * 3_000_000}


def test_time_outs_and_cancellations_reach_the_function(mesh, call):
    began, stopped = threading.Event(), []

    @tool(queue="slow")
    def plain(call: ToolCall):
        began.set()
        stopped.append(call.cancelled.wait(30))

    @tool(queue="slow")
    async def awaited():
        try:
            await asyncio.Event().wait()
        finally:
            stopped.append(True)

    with mesh.worker(plain, awaited):
        assert call(awaited, timeout=1).wait().error.code == "timeout"
        run = call(plain)
        assert began.wait(30)
        run.cancel()
    assert stopped == [True, True]


def test_a_functions_clean_up_is_not_cancelled_in_turn(call):
    async def main():
        cleaning, finish, cleaned = asyncio.Event(), asyncio.Event(), []

        @tool(queue="tidy")
        async def tidy():
            try:
                await asyncio.Event().wait()
            finally:
                cleaning.set()
                await finish.wait()
                cleaned.append(True)

        @tool(queue="tidy")
        async def follower():
            finish.set()

        async with runmesh.AsyncClient() as client, client.worker(tidy, follower):
            run = client.run(call(tidy, timeout=1).id)
            await cleaning.wait()
            assert (await run.wait()).error.code == "timeout"
            # Its call comes down the stream after the release of the first.
            await client.run(call(follower).id).wait()
        assert cleaned == [True]

    asyncio.run(asyncio.wait_for(main(), 30))


def test_a_result_is_kept_while_the_server_is_away(server, mesh, call):
    began, crashed, ended, attempts = threading.Event(), threading.Event(), threading.Event(), []

    @tool(queue="kept")
    def charge(call: ToolCall):
        attempts.append(call.attempt)
        began.set()
        crashed.wait(30)
        ended.set()
        return "x" * 700_000

    with mesh.worker(charge):
        run = call(charge)
        assert began.wait(30)
        server.kill()
        crashed.set()
        assert ended.wait(30)
        server.start()
        assert run.result(timeout=60) == "x" * 700_000
    assert attempts == [1]


def test_heartbeats_go_on_while_a_tool_is_busy(tmp_path):
    with Server(tmp_path, workers={"heartbeat_timeout": "1s"}) as server, runmesh.Client(server.address) as mesh:

        @tool(queue="busy")
        def busy(call: ToolCall):
            return mesh.start_and_wait(mesh.register(runmesh.Workflow("pause", [steps.sleep("pause", 1.5)])))

        with mesh.worker(busy):
            workflow = mesh.register(runmesh.Workflow("busy", [steps.tool("call", busy, on_interrupt="fail")]))
            assert mesh.start_and_wait(workflow) == {"call": {"pause": None}}


def test_a_cancelled_worker_drains_or_gives_up(call):
    async def main():
        began, finish = asyncio.Event(), asyncio.Event()

        @tool(queue="drain")
        async def work():
            began.set()
            await finish.wait()
            return "done"

        async with runmesh.AsyncClient() as client:
            serving, run = asyncio.create_task(client.worker(work).run()), call(work)
            await began.wait()
            serving.cancel()
            asyncio.get_running_loop().call_soon(finish.set)
            with pytest.raises(asyncio.CancelledError):
                await serving
            assert run.result(timeout=30) == "done"

            began.clear()
            finish.clear()
            with pytest.raises(runmesh.DrainTimeoutError):
                async with client.worker(work, drain_timeout=0.05):
                    run = call(work)
                    await began.wait()
            assert run.cancel().status == "cancelled"

    asyncio.run(main())


def test_ctrl_c_lets_a_scripts_calls_finish(mesh, define):
    script = """
import signal, sys, runmesh
signal.signal(signal.SIGINT, signal.default_int_handler)

@runmesh.tool(queue="script")
def ask():
    print("began", flush=True)
    return sys.stdin.readline()

runmesh.Client().worker(ask).run()
"""
    run = mesh.start(define(steps.tool("call", "ask"), tools={"ask": {"worker": "script"}}))
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", script], text=True, **pipes) as worker:
        assert worker.stdout.readline() == "began\n"
        worker.send_signal(signal.SIGINT)
        assert worker.communicate("answer", timeout=30)[1].endswith("KeyboardInterrupt\n")
    assert run.result(timeout=30) == {"call": "answer"}


def test_tools_use_their_runs_files_and_sandbox(mesh, define):
    @tool(queue="files", sandbox=True)
    def shout(call: ToolCall) -> types.Attachment:
        [given] = call.files()
        call.sandbox.write_file("deep/in.txt", call.download(given))
        exit = call.sandbox.run(
            "cat deep/in.txt - | tr a-z A-Z | tee /mnt/output/left.txt >out; exit $N", stdin="!", env={"N": "3"}
        )
        assert exit.code == 3
        return call.attach(call.sandbox.read_file("out"), name="loud.txt")

    @tool(queue="files", sandbox=True)
    async def read(file: types.Attachment, call: AsyncToolCall) -> str:
        with pytest.raises(TimeoutError):
            await call.sandbox.run("sleep 60", timeout=0.1)
        with pytest.raises(runmesh.ApiError, match="NOT_FOUND"):
            await call.sandbox.read_file("missing")
        return f"{file.mime_type[:10]} {(await call.download(file)).decode()}"

    made = steps.tool("shout", shout)
    with mesh.worker(shout, read):
        workflow = define(made, steps.tool("read", read, {"file": made.output()}))
        run = mesh.start(workflow, attachments=[mesh.upload(b"hello", name="in.txt")])
        output = run.result()
    assert (output["read"], output["shout"].keys()) == ("text/plain HELLO!", {"id", "name", "mimeType", "size"})
    assert [file.name for file in run.files()] == ["left.txt", "loud.txt"]
