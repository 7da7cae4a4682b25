import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { type EventOf, JsonLinesRecorder, MemoryRecorder, parseJson, step, workflow } from "runmesh";
import { connect as connectWeb } from "runmesh/web";
import { all, latch, Mesh, proxyTo, token, upTo } from "./mesh.js";

const speech = upTo(2000)
  .map((number) => `é😀${number}`)
  .join(" ");
const server = await Mesh.start({
  "runmesh.yaml": "models: {providers: {demo: {kind: script, file: script.yaml}}}",
  "script.yaml": `{talker: [{text: "${speech}", delay: 20ms}], brief: [{text: Hi.}]}`,
});
const mesh = server.client();
for (const file of [
  workflow("short", { steps: [step("a").set("${{ input }}"), step("b").emit("order.paid", { id: 2n ** 62n })] }),
  workflow("long", { steps: [step("each").map("${{ lists.range(400) }}", [step("a").set(1)])] }),
  workflow("waits", { steps: [step("go").wait("go")] }),
  workflow("talks", { agents: { talker: { model: "demo/talker" } }, steps: [step("talk").agent("talker", "Go")] }),
  workflow("prints", {
    steps: [
      step("print").run("printf one; until [ -e go ]; do sleep 0.02; done; printf two; sleep 60"),
      step("go").wait("go").dependsOn(),
      step("touch").run("touch go"),
    ],
  }),
]) {
  await mesh.register(file);
}

test("listeners are typed, take wildcards, and can be counted and removed", async () => {
  const watch = (await mesh.start("short", { n: 1 })).watch();
  const heard: unknown[] = [];
  const removed = () => heard.push("removed");
  watch
    .on("step.completed", ({ step, payload }) => heard.push([step, payload.output]))
    .once("step.*", ({ type }) => heard.push(type satisfies `step.${string}`))
    .on("custom.order.*", ({ payload }) => heard.push(payload.payload))
    .on("run.completed", ({ payload }) => heard.push(typeof (payload.duration satisfies number | undefined)))
    // @ts-expect-error A failed run has no output.
    .on("run.failed", ({ payload }) => heard.push(payload.output))
    .on("*", removed)
    .on("run.*", removed)
    .on("run.*", removed);
  assert.deepEqual([watch.listenerCount(), watch.listenerCount("run.*")], [8, 2]);
  assert.equal(watch.off("*", removed).removeAllListeners("run.*").listenerCount(), 5);
  // @ts-expect-error That is no type.
  assert.throws(() => watch.on("completed", removed), /matches no event/);

  await watch.done();
  assert.deepEqual(heard, ["step.started", ["a", { n: 1 }], { id: 2n ** 62n }, ["b", null], "number"]);
  assert.equal(watch.listenerCount("step.*"), 0);
  assert.equal(watch.removeAllListeners().listenerCount(), 0);
  await assert.rejects(watch.waitFor("run.failed"), /ended with no event of the type run.failed/);
});

test("a loop gets every event, however far behind, and a filter or a cursor narrows them", async () => {
  const run = await mesh.start("long");
  const { lastSeq } = await run.wait();
  const seqs = [];
  for await (const { seq } of run.watch()) {
    if (seq === 1) await run.get();
    seqs.push(seq);
  }
  assert.ok(lastSeq > 800);
  assert.deepEqual(seqs, upTo(lastSeq));
  assert.deepEqual(
    (await all(run.watch({ afterSeq: 1, types: ["run.*"] }))).map(({ seq }) => seq),
    [lastSeq],
  );
});

test("an event that is sent as a reference is given whole", async () => {
  const input = { text: "x".repeat(100_000) };
  const run = await mesh.start("short", input);
  for (const events of [await all(run.watch()), await all(run.events())]) {
    assert.deepEqual((events[0] as EventOf<"run.started">).payload.input, input);
  }
});

const entries = {
  node: [server.address, (address: string) => server.client(address)],
  web: [server.url, (address: string) => connectWeb({ url: `http://${address}`, token })],
} as const;

for (const [entry, [address, open]] of Object.entries(entries)) {
  test(`no byte of text comes twice after a reconnect, from ${entry}`, async (t) => {
    const proxy = await proxyTo(t, address);
    const run = await mesh.start("talks");
    let [text, sinceReturn, back] = ["", 0, false];
    const onConnection = (lost?: Error) => (lost ? proxy.mend() : void (back = true));
    for await (const event of open(proxy.address).run(run.id).watch({ onConnection })) {
      if (event.type !== "delta.text") continue;
      assert.equal(event.payload.offset, Buffer.byteLength(text));
      if (text === "") proxy.cut();
      text += event.payload.text;
      sinceReturn += Number(back);
      if (sinceReturn === 3) break;
    }
    await run.cancel();
    assert.equal(sinceReturn, 3);
    assert.equal(text, speech.slice(0, text.length));
  });
}

test("no byte of a command's output comes twice after a reconnect", async (t) => {
  const proxy = await proxyTo(t, server.address);
  const run = await mesh.start("prints");
  const path = join(server.folder, "prints.jsonl");
  const onConnection = (lost?: Error) => (lost ? proxy.mend() : void run.signal("go"));
  const options = { types: ["delta.stdout"], onConnection, recorders: [new JsonLinesRecorder(path)] } as const;
  let output = "";
  for await (const event of server.client(proxy.address).run(run.id).watch(options)) {
    if (output === "") proxy.cut();
    if (event.type === "delta.stdout") output += Buffer.from(event.payload.data).toString();
    if (output.endsWith("two")) break;
  }
  await run.cancel();
  assert.equal(output, "onetwo");
  assert.match(await readFile(path, "utf8"), new RegExp(`"data":"${btoa("one")}"`));
});

test("a recorded line is what REST gives", async () => {
  const steps = [step("a").set("${{ input }}"), step("b").emit("order.paid"), step("c").agent("brief", "Go")];
  const file = await mesh.register(workflow("varied", { agents: { brief: { model: "demo/brief" } }, steps }));
  // A plain value would change these numbers and the order of these keys.
  const text = `{"z":1.0,"7":[null,0.12345678901234567890,"é😀\\n<b>"],"text":{"text":""},"large":"${"x".repeat(100_000)}"}`;
  const run = mesh.run((await mesh.services.runs.startRun({ workflow: file.name, input: { text } })).run?.id ?? "");
  const { lastSeq } = await run.wait();
  const recorder = new JsonLinesRecorder(join(server.folder, "varied.jsonl"));
  const [first] = await all(run.watch({ recorders: [recorder] }));

  const lines = (await readFile(recorder.path, "utf8")).trimEnd().split("\n");
  const headers = { authorization: `Bearer ${token}` };
  const served = upTo(lastSeq).map(async (seq) => {
    const reply = await fetch(`${server.url}/v1/runs/${run.id}/events/${seq}`, { headers });
    return parseJson(await reply.text());
  });
  assert.deepEqual(lines.map(parseJson), await Promise.all(served));
  assert.ok(first && lines[0]?.includes(`"input":${text}`));
  await assert.rejects(recorder.record({ ...first }), /not a copy/);
});

test("recorders are flushed however a watch ends", async () => {
  const run = await mesh.start("waits", { id: 2n ** 62n });
  for (const way of ["close", "abort", "throw", "reject"]) {
    const path = join(server.folder, `${way}.jsonl`);
    const [memory, stop, reason] = [new MemoryRecorder(), new AbortController(), new Error(way)];
    const watch = run.watch({ recorders: [new JsonLinesRecorder(path), memory], signal: stop.signal });
    watch.on("step.started", () => {
      if (way === "throw") throw reason;
      if (way === "abort") stop.abort(reason);
      return way === "reject" ? Promise.reject(reason) : watch.close();
    });
    await (way === "close" ? watch.done() : assert.rejects(watch.done(), reason));
    const lines = (await readFile(path, "utf8")).trimEnd().split("\n");
    assert.deepEqual(
      lines.map((line) => (parseJson(line) as { seq: string }).seq),
      ["1", "2"],
    );
    assert.match(lines[0] ?? "", /"input":{"id":4611686018427387904}/);
    assert.equal(memory.events.length, 2);
  }
});

test("a recorder that fails fails the watch, and the others are still flushed", async () => {
  const flushed = latch();
  const recorders = [
    new JsonLinesRecorder(join(server.folder, "none", "a.jsonl")),
    { record: () => undefined, flush: flushed.open },
  ];
  await assert.rejects(all((await mesh.start("short")).watch({ recorders })), { code: "ENOENT" });
  await flushed.opened;
});

test("an abort ends a loop with its reason, and a watch that has only listeners in silence", async () => {
  const run = await mesh.start("waits");
  const stop = new AbortController();
  const heard = latch<unknown>();
  run.watch({ signal: stop.signal }).on("*", heard.open);
  const loop = assert.rejects(all(run.watch({ signal: stop.signal })), { name: "AbortError" });
  await heard.opened;
  stop.abort();
  await loop;
  await assert.rejects(run.watch({ signal: stop.signal }).waitFor("*"), { name: "AbortError" });
});

test("a slow loop gets every event after a quick one has ended", async () => {
  const watch = (await mesh.start("short")).watch();
  const quick = all(watch);
  const slow = [];
  for await (const event of watch) {
    slow.push(event);
    await quick;
  }
  assert.deepEqual(slow, await quick);
});
