import assert from "node:assert/strict";
import { test, type TestContext } from "node:test";
import { setImmediate } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { Code, step, workflow } from "runmesh";
import { connect } from "runmesh/web";
import { Mesh, proxyTo, status, token, upTo } from "./mesh.js";
import { emptyView, fold, RunStore, type Snapshot, type Store, textOf } from "./run-view.js";

const speech = upTo(60)
  .map((number) => `é😀${number}`)
  .join(" ");
const server = await Mesh.start({
  "runmesh.yaml": `models: {providers: {demo: {kind: script, file: script.yaml}}, prices: {"demo/*": {input: 1, output: 1}}}`,
  "script.yaml": `
talker: [{text: "${speech}", delay: 20ms}]
lead: [{thinking: Hm., calls: [{tool: delegate, with: {agent: scout, task: Look.}}]}, {text: Done.}]
scout: [{text: Seen.}]`,
});
const mesh = connect({ url: server.url, token });
await mesh.register(
  workflow("talks", { agents: { talker: { model: "demo/talker" } }, steps: [step("talk").agent("talker", "Go")] }),
);
await mesh.register(workflow("waits", { steps: [step("go").wait("go")] }));
await mesh.register(
  workflow("team", {
    agents: {
      lead: { model: "demo/lead", subagents: ["scout"], require_approval: ["delegate"] },
      scout: { model: "demo/scout" },
    },
    steps: [step("each").map("${{ [1] }}", [step("work").agent("lead", "Go")])],
  }),
);

/** Follows a store until the test ends. The result waits for a snapshot that passes a check. */
function follow(t: TestContext, store: Store, onChange?: (snapshot: Snapshot) => void, twoWay = false) {
  t.after(store.subscribe(() => onChange?.(store.snapshot), twoWay));
  return (check: (snapshot: Snapshot) => unknown) =>
    new Promise<Snapshot>((resolve) => {
      const look = () => {
        if (!check(store.snapshot)) return;
        unsubscribe();
        resolve(store.snapshot);
      };
      const unsubscribe = store.subscribe(look, false);
      look();
    });
}

const ended = ({ connection }: Snapshot) => connection === "ended";

test("no text is lost or doubled by a broken connection, or by a restart of the server", async (t) => {
  const proxy = await proxyTo(t, new URL(server.url).host);
  const client = connect({ url: `http://${proxy.address}`, token });
  const text = ({ view }: Snapshot) => textOf(view.agents.get("talk"));
  const seen: string[] = [];
  const until = follow(t, RunStore.of(client, (await mesh.start("talks")).id), (snapshot) => seen.push(text(snapshot)));

  await until(text);
  proxy.cut();
  const before = text(await until(({ connection }) => connection === "reconnecting"));
  proxy.mend();
  await until((snapshot) => text(snapshot).length > before.length);
  await server.kill();
  await server.boot();
  const last = await until(ended);

  assert.equal(text(last), speech);
  assert.equal(last.run?.status, "completed");
  assert.deepEqual(
    seen.filter((part) => !speech.startsWith(part)),
    [],
  );
});

test("a transcript has its calls, approvals and sub-agents, and folds the same in any batches", async (t) => {
  const run = await mesh.start("team");
  const until = follow(t, RunStore.of(mesh, run.id));
  const waiting = await until(({ run, view }) => run?.status === "waiting" && view.approvals.length > 0);
  assert.equal(waiting.view.steps.get("each[0].work")?.status, "waiting");
  for await (const approval of run.approvals()) {
    assert.deepEqual(
      waiting.view.approvals.map(({ id, payload }) => [id, payload]),
      [[approval.id, approval.payload]],
    );
    await run.approve(approval);
  }

  const { view, run: record } = await until(ended);
  const lead = view.agents.get("each[0].work");
  assert.deepEqual(
    lead?.entries.map((entry) =>
      "status" in entry ? [entry.name, entry.status, entry.agent] : "text" in entry && entry.thinking + entry.text,
    ),
    ["Go", "Hm.", ["delegate", "succeeded", "each[0].work/scout[0]"], "Done."],
  );
  assert.equal(textOf(view.agents.get("each[0].work/scout[0]")), "Seen.");
  for (const { usage } of [lead, view.steps.get("each") ?? {}])
    assert.equal(usage?.inputTokens, record?.usage?.inputTokens);
  assert.deepEqual(view.approvals, []);
  assert.deepEqual(
    view.events.reduce((view, event) => fold(view, [event]), emptyView),
    fold(emptyView, [...view.events]),
  );
});

test("the hooks of a run share one watch, which outlasts StrictMode's second subscription", async (t) => {
  const watches: (AbortSignal | null | undefined)[] = [];
  const counting: typeof fetch = (url, options) => {
    if (typeof url === "string" && url.endsWith("/WatchRun")) watches.push(options?.signal);
    return fetch(url, options);
  };
  const client = connect({ url: server.url, token, fetch: counting });
  const run = await mesh.start("waits");
  const store = RunStore.of(client, run.id);
  store.subscribe(() => undefined, false)();
  const until = follow(t, store);
  await follow(t, RunStore.of(client, run.id))(({ loading }) => !loading);
  await run.signal("go");
  await until(ended);
  assert.equal(watches.length, 1);
});

test("a store that was only rendered, as on a server, is shared while it is held and then let go", async () => {
  setFlagsFromString("--expose-gc");
  const collect = runInNewContext("gc") as () => void;
  const held = RunStore.of(mesh, "run_held");
  const dropped = new WeakRef(RunStore.of(mesh, "run_dropped"));
  // A WeakRef keeps its target until the task that made it ends.
  await setImmediate();
  collect();
  assert.equal(dropped.deref(), undefined);
  assert.equal(RunStore.of(mesh, "run_held"), held);
});

test("a listener that wants to send moves the run's hooks to a channel, with no event lost", async (t) => {
  const store = RunStore.of(mesh, (await mesh.start("waits")).id);
  await follow(t, store)(({ view }) => view.steps.has("go"));
  const until = follow(t, store, undefined, true);
  await store.channel?.input("go", 7);
  const { view, run } = await until(ended);
  assert.deepEqual(run?.output, { go: 7 });
  assert.deepEqual(
    view.events.map(({ seq }) => seq),
    upTo(run.lastSeq),
  );
});

test("a refusal ends the connection with its error", async (t) => {
  const { error } = await follow(t, RunStore.of(mesh, "run_none"))(({ connection }) => connection === "failed");
  assert.ok(status(Code.NotFound)(error), String(error));
});
