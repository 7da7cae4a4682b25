import asyncio
import dataclasses
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import runmesh
from runmesh import events, steps, types
from runmesh._cursor import GivenBytes
from runmesh.event.v1.event_pb2 import Event

TWO_STEPS = (steps.emit("tell", "custom.order.paid", {"cents": 2**62}), steps.log("write", "Done"))
FOR_EVER = steps.wait("wait", "never")


def test_listeners(mesh, define):
    heard = {name: [] for name in ("typed", "domain", "all", "once", "off", "removed")}
    watch = mesh.start(define(*TWO_STEPS)).watch()
    watch.on(events.CUSTOM, heard["typed"].append).on("step.*", heard["domain"].append).on("*", heard["all"].append)
    watch.once(events.STEP_STARTED, heard["once"].append)
    watch.on("*", heard["off"].append).on("run.*", heard["removed"].append).on("run.*", heard["removed"].append)
    assert (watch.listener_count(), watch.listener_count("*")) == (7, 2)
    watch.off("*", heard["off"].append).remove_all_listeners("run.*")

    assert list(watch) == heard["all"]
    assert [event.payload.payload for event in heard["typed"]] == [{"cents": 2**62}]
    assert [event.type for event in heard["domain"]] == ["step.started", "step.completed"] * 2
    assert [event.step for event in heard["once"]] == ["tell"]
    assert heard["off"] == heard["removed"] == []
    assert (watch.listener_count(), watch.remove_all_listeners().listener_count()) == (3, 0)
    assert watch.on("custom.order.paid", print).on("*", print).on("*", print).off("*", print).listener_count() == 2
    for mistake in ("step*", "step.complete"):
        with pytest.raises(ValueError, match="no event matches"):
            watch.on(mistake, print)


def test_a_watch_starts_after_its_cursor_and_gives_large_events_whole(mesh, define):
    run = mesh.start(define(steps.set("copy", "${{ input.message }}")), "x" * 100_000)
    started, completed = run.watch(after_seq=1, types=[events.RUN_STARTED, "step.*"])
    assert (started.seq, completed.payload.output) == (2, "x" * 100_000)
    assert list(run.events(after_seq=1))[:2] == [started, completed]


def test_deltas_come_once_across_a_reconnect(mesh, define, proxy):
    script = "for word in één twee; do printf $word; until [ -e $word ]; do sleep 0.02; done; done"
    gates = [
        step
        for n, word in enumerate(("één", "twee"))
        for step in (steps.wait(f"w{n}", word), steps.run(f"t{n}", f"touch {word}"))
    ]
    run = mesh.start(define(steps.parallel("both", [steps.run("speak", script), steps.sequence("gates", gates)])))
    said = []
    with runmesh.Client(proxy.address) as distant:
        for event in distant.run(run.id).watch(types="delta.*", on_connection=lambda lost: lost or run.signal("één")):
            said.append((event.payload.offset, event.payload.data.decode()))
            proxy.cut() if len(said) == 1 else run.signal("twee")
    assert said == [(0, "één"), (5, "twee")]


def test_text_is_trimmed_by_bytes_and_counted_anew_after_a_reset():
    given, call = GivenBytes(), {"id": "call", "attempt": 1}

    def news(offset, text):
        event = Event(type="delta.text", call=call, delta_text={"offset": offset, "text": text})
        return given.trim(event) and (event.delta_text.offset, event.delta_text.text)

    assert [news(0, "😀"), news(0, "😀"), news(0, "😀é")] == [(0, "😀"), False, (4, "é")]
    assert given.trim(Event(type="sandbox.checkpointed", call=call))
    assert not news(0, "😀")
    assert given.trim(Event(type="delta.reset", call=call, delta_reset={}))
    assert news(0, "b") == (0, "b")


def test_a_recorded_line_is_what_rest_gives(mesh, define, server, tmp_path):
    path = tmp_path / "events.jsonl"
    value = {"z": 2**70, "a": [None, 1.0, "é😀\n<b>"], "text": {"text": ""}, "large": "x" * 100_000}
    flow = define(*TWO_STEPS, steps.agent("ask", "echo", "Hello"), agents={"echo": {"model": "demo/echo"}})
    run, recorder = mesh.start(flow, value), runmesh.JsonLinesRecorder(path)
    last = run.wait().last_seq
    seen = list(run.watch().record(recorder))
    served = [server.get(f"/v1/runs/{run.id}/events/{seq + 1}") for seq in range(last)]
    assert list(map(json.loads, path.read_bytes().splitlines())) == list(map(json.loads, served))
    assert list(run.events()) == seen
    with pytest.raises(TypeError, match="changed"):
        recorder.record(dataclasses.replace(seen[0], payload=None))


def test_recorders_are_flushed_when_the_client_closes(define, tmp_path):
    path = tmp_path / "events.jsonl"
    with runmesh.Client() as client:
        watch = client.start(define(*TWO_STEPS, FOR_EVER)).watch().record(runmesh.JsonLinesRecorder(path))
        seen = [next(watch) for _ in range(4)]
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    assert [(int(line["seq"]), line["type"]) for line in lines] == [(event.seq, event.type) for event in seen]
    assert lines[2]["custom"]["payload"] == {"cents": 2**62}
    assert list(watch) == []


def test_a_listeners_error_ends_the_watch_and_flushes_every_recorder(mesh, define):
    flushed = []

    class Broken(runmesh.MemoryRecorder):
        def flush(self):
            flushed.append(threading.current_thread())
            raise OSError("the disk is full")

    watch = mesh.start(define(FOR_EVER)).watch().record(Broken()).record(Broken()).on("*", lambda _: 1 / 0)
    with pytest.raises(OSError, match="full"):
        watch.wait()
    assert flushed == [threading.current_thread()] * 2
    with pytest.raises(ZeroDivisionError):
        mesh.start(define(FOR_EVER)).watch().on("*", lambda _: 1 / 0).wait()


def test_a_watch_is_aborted_by_a_listener_a_thread_or_its_time_out(mesh, define):
    run = mesh.start(define(FOR_EVER))
    watch = run.watch()
    assert [event.seq for event in watch.on(events.STEP_STARTED, lambda _: watch.close())] == [1, 2]

    waiting = threading.Event()
    with ThreadPoolExecutor() as pool, run.watch().on(events.STEP_STARTED, lambda _: waiting.set()) as watch:
        reading = pool.submit(list, watch)
        assert waiting.wait(30)
    assert len(reading.result()) == 2

    with pytest.raises(TimeoutError):
        run.watch().wait(timeout=0.05)
    assert run.get().status == "waiting"


def test_cancelling_its_task_closes_a_watch(define, tmp_path):
    workflow, path = define(FOR_EVER), tmp_path / "events.jsonl"

    async def main():
        async with runmesh.AsyncClient() as client:
            watch = (await client.start(workflow)).watch().record(runmesh.JsonLinesRecorder(path))
            task = asyncio.create_task(watch.on(events.STEP_STARTED, lambda _: task.cancel()).wait())
            with pytest.raises(asyncio.CancelledError):
                await task
            assert len(path.read_text().splitlines()) == 2

    asyncio.run(main())


def test_an_agents_events_have_typed_payloads(mesh, define):
    run = mesh.start(define(steps.agent("ask", "echo", "Hello"), agents={"echo": {"model": "demo/echo"}}))
    payloads = {event.type: event.payload for event in run.watch()}
    assert isinstance(payloads["model.completed"], types.ModelCompleted)
    assert payloads["model.completed"].finish_reason == "end"
    assert payloads["agent.message"].message.parts[0].text == "Hello"


def test_a_watch_of_no_run_fails(mesh):
    with pytest.raises(runmesh.ApiError, match="NOT_FOUND"):
        mesh.run("nothing").watch().wait()


def test_one_recorder_serves_several_watches(mesh, define, tmp_path):
    path, workflow = tmp_path / "events.jsonl", define(*TWO_STEPS)
    recorder = runmesh.JsonLinesRecorder(path)
    seen = [event for _ in range(2) for event in mesh.start(workflow).watch().record(recorder)]
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    assert [(line["runId"], int(line["seq"])) for line in lines] == [(event.run_id, event.seq) for event in seen]


def test_a_watch_across_runs_resumes(mesh, define, proxy):
    flow, large, runs, changes = define(steps.log("write", "Done")), "x" * 100_000, [], []

    def begin(_):
        if not runs:
            mesh.start(define(FOR_EVER))
            runs.append(mesh.start(flow).id)

    with (
        runmesh.Client(proxy.address) as client,
        client.watch(workflow=flow.name, types="run.started", on_cursor=begin, on_connection=changes.append) as watch,
    ):
        first = next(watch)
        proxy.cut()
        runs.append(mesh.start(flow, large).id)
        second = next(watch)
    assert [first.run_id, second.run_id] == runs
    assert second.payload.input == {"message": large}
    assert [change is None for change in changes] == [False, True]

    with mesh.watch(workflow=flow.name, types=events.RUN_STARTED, cursor=first.cursor) as watch:
        assert next(watch) == second
    with pytest.raises(runmesh.ApiError, match="cursor"):
        mesh.watch(cursor="7").wait()
