"""The scenario that every SDK passes, from a plain script and from asyncio."""

import asyncio
from pathlib import Path

import runmesh
from runmesh import events

SCENARIO = Path(__file__).parent.parent / "scenario.yaml"
INPUT = {"number": 9223372036854775805}


def check(run, output, recorded, last_seq, numbers):
    assert output == {"number": 9223372036854775807, "run": run.id, "tenant": "default", "comment": "Go on"}
    assert numbers == [9223372036854775805, 9223372036854775806]
    assert [event.seq for event in recorded.events] == list(range(1, last_seq + 1))
    assert recorded.events[-1].payload.output == output


def test_from_a_script(server, mesh):
    numbers, asked, recorded = [], [], runmesh.MemoryRecorder()

    @runmesh.tool(queue="scenario")
    def increment(number: int, call: runmesh.ToolCall):
        numbers.append(number)
        return {"number": number + 1, "run": call.run_id, "tenant": call.tenant}

    def crash(event):
        asked.append(event.payload)
        server.kill()

    def on_connection(lost):
        if lost and server.process.poll() is not None:
            server.start()
        elif not lost:
            run.approve(asked[0], comment="Go on")

    run = mesh.start(mesh.register(SCENARIO), INPUT)
    with mesh.worker(increment), run.watch(on_connection=on_connection) as watch:
        watch.record(recorded).on(events.APPROVAL_REQUESTED, crash).wait(timeout=60)
    assert [approval.payload["number"] for approval in asked] == [9223372036854775806]
    check(run, run.result(), recorded, run.get().last_seq, numbers)


def test_from_asyncio(server):
    numbers, recorded = [], runmesh.MemoryRecorder()

    @runmesh.tool(queue="scenario")
    async def increment(number: int, call: runmesh.AsyncToolCall):
        numbers.append(number)
        return {"number": number + 1, "run": call.run_id, "tenant": call.tenant}

    async def main():
        async with runmesh.AsyncClient() as mesh, mesh.worker(increment):
            run = await mesh.start(await mesh.register(SCENARIO), INPUT)

            async def on_connection(lost):
                if not lost:
                    [approval] = [approval async for approval in run.approvals()]
                    await run.approve(approval, comment="Go on")

            async for event in run.watch(on_connection=on_connection).record(recorded):
                if event.type == events.APPROVAL_REQUESTED:
                    server.kill()
                    await asyncio.to_thread(server.start)
            check(run, await run.result(), recorded, (await run.get()).last_seq, numbers)

    asyncio.run(asyncio.wait_for(main(), 60))
