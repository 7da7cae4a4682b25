import assert from "node:assert/strict";
import { test } from "node:test";
import { Code, connect as connectNode, MemoryRecorder, step, workflow } from "runmesh";
import { connect, redeemTicket } from "runmesh/web";
import { all, latch, Mesh, proxyTo, status, token, upTo } from "./mesh.js";

const speech = upTo(15).join(" é😀");
const server = await Mesh.start({
  "runmesh.yaml": "models: {providers: {demo: {kind: script, file: script.yaml}}}",
  "script.yaml": `talker: [{text: "${speech}", delay: 20ms}]\nasker: [{calls: [{tool: ask_user, with: {question: Why}}]}, {text: Ok}]`,
});
const mesh = connect({ url: server.url, token });
for (const file of [
  workflow("short", { steps: [step("a").set("${{ input }}")] }),
  workflow("waits", { steps: [step("go").wait("go")], output: "${{ steps.go }}" }),
  workflow("gated", {
    agents: { talker: { model: "demo/talker" }, asker: { model: "demo/asker", tools: ["ask_user"] } },
    steps: [step("ask").agent("asker", "Go"), step("go").wait("go"), step("talk").agent("talker", "Go")],
  }),
]) {
  await mesh.register(file);
}

test("a session's channel steers, approves and sends input, and loses nothing to a crash", async () => {
  const { ticket } = await mesh.services.keys.createTicket({});
  const session = await redeemTicket(server.url, ticket);
  assert.ok(session.expireTime > new Date());
  await assert.rejects(redeemTicket(server.url, ticket), status(Code.Unauthenticated, /has been used/));

  const run = await connect({ url: server.url, token: session.token }).start("gated");
  const seen = new MemoryRecorder();
  const connections: boolean[] = [];
  const channel = run.channel({ recorders: [seen], onConnection: (lost) => connections.push(!lost) });
  const { payload: question } = await channel.waitFor("approval.requested");
  await channel.steer("Be brief.");
  await Promise.all([channel.approve(question, { data: "Because" }), channel.waitFor("step.completed")]);
  await assert.rejects(channel.reject(question), status(Code.FailedPrecondition));

  await server.kill();
  await Promise.all([channel.input("go", 2n ** 62n), server.boot()]);
  await channel.done();
  const seqs = seen.events.flatMap(({ seq }) => seq ?? []);
  assert.deepEqual(seqs, upTo((await run.get()).lastSeq));
  const said = seen.events.flatMap((one) => (one.type === "delta.text" && one.step === "talk" ? one.payload.text : []));
  assert.ok(said.length > 0 && speech.startsWith(said.join("")));
  const signals = seen.events.flatMap((one) => (one.type === "signal.received" ? [one.payload.payload] : []));
  assert.deepEqual(signals, [2n ** 62n]);
  assert.ok(seen.events.some(({ type }) => type === "agent.steered"));
  assert.deepEqual(connections, [false, true]);
  await assert.rejects(channel.ping(), status(Code.FailedPrecondition, /has ended/));
});

test("a run token's channel has its rights, and reconnects through a proxy", async (t) => {
  const run = await mesh.start("waits");
  const proxy = await proxyTo(t, new URL(server.url).host);
  const { token } = await run.createToken({ rights: ["cancel"] });
  const client = connectNode({ address: server.address, url: `http://${proxy.address}`, token });
  const channel = client.run(run.id).channel({ afterSeq: 1, types: ["run.*"] });
  const events = all(channel);
  await assert.rejects(channel.input("go"), status(Code.PermissionDenied));
  proxy.cut();
  proxy.mend();
  await channel.cancel({ reason: "enough" });
  assert.equal((await events).at(-1)?.type, "run.cancelled");
  assert.ok((await events).every(({ type }) => type.startsWith("run.") && type !== "run.started"));
});

test("a channel says why it is refused, and outlasts a message that is too large", async () => {
  const run = await mesh.start("waits");
  await assert.rejects(mesh.run("run_none").channel().ping(), status(Code.NotFound));
  // @ts-expect-error That is no type.
  await assert.rejects(run.channel({ types: ["nonsense"] }).done(), status(Code.InvalidArgument, /nonsense/));
  assert.throws(() => server.client().run(run.id).channel(), /HTTP port/);

  const channel = run.channel();
  await assert.rejects(channel.input("go", "x".repeat(10 << 20)), status(Code.InvalidArgument, /is over 9/));
  await channel.ping();
  await channel.close();
  await assert.rejects(channel.ping(), status(Code.FailedPrecondition, /closed/));

  const client = connect({ url: server.url, token });
  const last = client.run(run.id).channel();
  await last.ping();
  client.close();
  await assert.rejects(last.done(), status(Code.Canceled));
});

test("a watch across runs goes on through a crash, and from a cursor", async () => {
  const begun = latch<string>();
  const watch = mesh.watch({ workflow: "short", types: ["run.started"], onCursor: begun.open });
  const inputs: unknown[] = [];
  watch.on("run.started", ({ payload }) => inputs.push(payload.input));
  const start = await begun.opened;
  await mesh.start("waits");
  const [first] = await Promise.all([watch.waitFor("run.started"), mesh.start("short", 1)]);
  await server.kill();
  await server.boot();
  const large = ["x".repeat(100 << 10)];
  const [second] = await Promise.all([watch.waitFor("run.started"), mesh.start("short", large)]);
  await watch.close();
  assert.deepEqual(inputs, [1, large]);

  for (const [cursor, next] of [[start, first] as const, [first.cursor, second] as const]) {
    const again = server.client().watch({ workflow: "short", cursor });
    assert.deepEqual(await again.waitFor("run.started"), next);
    await again.close();
  }
  await assert.rejects(mesh.watch({ cursor: "7" }).done(), status(Code.InvalidArgument));
});
