import assert from "node:assert/strict";
import { test } from "node:test";
import type { RunEvent } from "runmesh";
import { emptyView, fold, textOf } from "./run-view.js";

let seq = 0;

/** An event of the step "a". `call` is written as ID#ATTEMPT, and one with a turn is its agent's. */
function event(type: string, payload: object = {}, call = ""): RunEvent {
  const [id = "", attempt] = call.split("#");
  return {
    type,
    payload,
    step: "a",
    agent: type.startsWith("agent.") || id.includes("/turn/") ? "a" : "",
    seq: type.startsWith("delta.") ? undefined : ++seq,
    call: id ? { id, attempt: Number(attempt) } : undefined,
  } as RunEvent;
}

const model = (attempt: number) => `a/turn/0/model#${attempt}`;
const piece = (offset: number, text: string, call = model(1)) => event("delta.text", { offset, text }, call);
const answer = (text: string) =>
  event("agent.message", { message: { role: "assistant", parts: [{ content: { case: "text", value: text } }] } });
const spawn = (reason: string) => event("agent.spawned", { name: "writer", parent: "", callId: "", reason });
const begin = () => [
  event("step.started", { kind: "agent", attempt: 1 }),
  spawn("step"),
  event("agent.turn_started", { index: 0 }),
];

/** Returns the agent's text after each group of events. */
function texts(...groups: RunEvent[][]): string[] {
  let view = emptyView;
  return groups.map((events) => textOf((view = fold(view, events)).agents.get("a")));
}

test("pieces that come again, whole or in part, are placed by their offsets in bytes", () => {
  const said = texts(
    [...begin(), event("model.started", {}, model(1)), piece(0, "é😀")],
    [piece(0, "é"), piece(2, "😀 one")],
    [piece(99, "after a gap")],
    [event("model.completed", {}, model(1))],
    [answer("é😀 one two")],
  );
  assert.deepEqual(said, ["é😀", "é😀 one", "é😀 one", "é😀 one", "é😀 one two"]);
});

test("a reset, a failure and a new attempt each drop the text before them", () => {
  const said = texts(
    [...begin(), event("model.started", {}, model(1)), piece(0, "first model")],
    [event("delta.reset", {}, model(1)), piece(0, "next")],
    [event("model.failed", {}, model(1))],
    [event("model.started", {}, model(2)), piece(0, "stale"), piece(0, "again", model(2))],
    [answer("again.")],
    [spawn("revision"), answer("Revised.")],
    [spawn("step")],
  );
  assert.deepEqual(said, ["first model", "next", "", "again", "again.", "again.\n\nRevised.", ""]);
});

test("a runtime's messages are not repeated by the deltas that add up to them", () => {
  const runtime = "a/turn/0/runtime#1";
  const said = texts(
    [...begin(), event("sandbox.command_started", {}, runtime), answer("One.")],
    [piece(0, "One.Tw", runtime)],
    [event("model.started", {}, "a/turn/0/model/1-3#1"), piece(6, "o", runtime)],
    [answer("Two."), piece(7, ".", runtime)],
  );
  assert.deepEqual(said, ["One.", "One.\n\nTw", "One.\n\nTwo", "One.\n\nTwo."]);
});

test("a command's output may be cut inside a character", () => {
  const bytes = new TextEncoder().encode("a😀é");
  let view = fold(emptyView, [
    event("step.started", { kind: "run", attempt: 1 }),
    event("sandbox.command_started", {}, "a/command#1"),
  ]);
  const seen = [...bytes.keys()].map((offset) => {
    view = fold(view, [event("delta.stdout", { offset, data: bytes.subarray(offset, offset + 1) }, "a/command#1")]);
    return view.steps.get("a")?.call?.stdout?.text;
  });
  assert.deepEqual(seen, ["a", "a", "a", "a", "a😀", "a😀", "a😀é"]);
});

test("the view that was given is left as it is, and what did not change is shared", () => {
  const events = [...begin(), { ...event("step.started", { kind: "wait", attempt: 1 }), step: "b" }];
  const before = fold(emptyView, events);
  const copy = structuredClone(before);
  const after = fold(before, [...events, answer("Hi"), event("step.completed", { output: 1 })]);
  assert.deepEqual(before, copy);
  assert.equal(after.steps.get("b"), before.steps.get("b"));
  assert.equal(after.steps.get("a")?.status, "completed");
  assert.equal(after.events.length, events.length + 2);
});

test("a container that is tried again begins with no steps inside", () => {
  const view = fold(emptyView, [
    event("step.started", { kind: "map", attempt: 1 }),
    { ...event("step.started", { kind: "set", attempt: 1 }), step: "a[0].x" },
    { ...event("step.started", { kind: "set", attempt: 1 }), step: "ab" },
    event("step.started", { kind: "map", attempt: 2 }),
  ]);
  assert.deepEqual([...view.steps.keys()], ["a", "ab"]);
});
