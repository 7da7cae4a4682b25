import assert from "node:assert/strict";
import { once } from "node:events";
import { test, type TestContext } from "node:test";
import {
  Code,
  connect,
  DrainTimeoutError,
  RunError,
  step,
  type Tool,
  tool,
  type ToolCall,
  type WorkerOptions,
  workerTools,
  workflow,
} from "runmesh";
import { z } from "zod";
import { latch, Mesh, proxyTo, status } from "./mesh.js";

const server = await Mesh.start({ "runmesh.yaml": "workers: {heartbeat_timeout: 5s}" });
const mesh = server.client();
const quiet = { onConnection: () => undefined };

/** Registers a workflow, and starts a worker, that both have the tool's name. */
async function serve(
  t: TestContext,
  served: Tool,
  options: WorkerOptions & { address?: string; timeout?: string } = {},
) {
  const { name } = served;
  const call = step("call")
    .tool(served, "${{ input }}")
    .timeout(options.timeout ?? "1m");
  await mesh.register(workflow(name, { tools: workerTools(name, [served]), steps: [call], output: call.output() }));
  const stop = new AbortController();
  const done = server.client(options.address).work(name, [served], { ...quiet, ...options, signal: stop.signal });
  t.after(async () => {
    stop.abort();
    await done.catch(() => undefined);
  });
  return { stop, done };
}

function failure(code: string, message = /./) {
  return (error: unknown) => error instanceof RunError && error.run.error?.code === code && message.test(error.message);
}

test("arguments and results are checked, and a bigint may be small", async (t) => {
  const input = z.object({
    ids: z.array(z.union([z.string(), z.bigint()])),
    count: z.number().default(2),
    note: z.string().refine((note) => note !== "bad", "no bad notes"),
  });
  const checked = tool({
    name: "checked",
    input,
    output: z.object({ kinds: z.array(z.string()), count: z.number().max(5) }),
    handler({ ids, count, note }) {
      if (note === "throw") throw new Error("out of stock");
      return { kinds: ids.map((id) => typeof id), count };
    },
  });
  await serve(t, checked);
  const call = (more: object) => mesh.startAndWait("checked", { ids: [1, "a", 2n ** 62n], note: "", ...more });
  assert.deepEqual(await call({}), { kinds: ["bigint", "string", "bigint"], count: 2 });
  await assert.rejects(
    call({ note: "bad" }),
    failure("tool_failed", /do not fit the tool "checked": note: no bad notes/),
  );
  await assert.rejects(call({ count: 6 }), failure("tool_failed", /the result does not fit the tool "checked": count/));
  await assert.rejects(call({ note: "throw" }), failure("tool_failed", /out of stock/));
  // The mesh has the derived schema, and refuses this before any worker sees it.
  await assert.rejects(
    call({ ids: 1 }),
    (error) => error instanceof RunError && error.run.error?.code !== "tool_failed",
  );

  // @ts-expect-error The result must fit the output.
  tool({ name: "typed", output: z.string(), handler: () => 1 });
});

test("a result may be nothing, or larger than a message, but must be JSON", async (t) => {
  const results: Record<string, unknown> = { large: "é".repeat(1 << 20), nan: NaN };
  await serve(
    t,
    tool({ name: "gives", input: z.object({ message: z.string() }), handler: ({ message }) => results[message] }),
  );
  assert.ok((await mesh.startAndWait("gives", "large")) === results.large);
  assert.equal(await mesh.startAndWait("gives", "nothing"), null);
  await assert.rejects(mesh.startAndWait("gives", "nan"), failure("tool_failed", /no JSON form/));
});

test("a handler has its run's files and sandbox", async (t) => {
  async function handler(_: unknown, call: ToolCall) {
    const [file] = await call.files();
    await call.sandbox.writeFile("copy", call.download(file ?? ""));
    const { code, stdout } = await call.sandbox.run("cat copy - | tee both /mnt/output/both.txt; exit 4", {
      stdin: "!",
    });
    await assert.rejects(call.sandbox.run("sleep 60", { timeoutMs: 50 }), { name: "TimeoutError" });
    await call.attach("note.txt", await call.sandbox.readFile("both").text());
    return [code, stdout, call.workflow, call.step, call.attempt];
  }
  await serve(t, tool({ name: "files", sandbox: true, handler }));
  const run = await mesh.start("files", {}, { attachments: [await mesh.upload("in.txt", "hello")] });
  assert.deepEqual(await run.result(), [4, "hello!", "files", "call", 1]);
  const made = [];
  for await (const file of run.files()) made.push([file.name, await mesh.download(file).text()]);
  assert.deepEqual(made, [
    ["both.txt", "hello!"],
    ["note.txt", "hello!"],
  ]);
});

test("a handler's signal is aborted by a time-out and by a cancellation", async (t) => {
  let begun = latch<AbortSignal>();
  async function handler(_: unknown, { signal }: ToolCall) {
    begun.open(signal);
    await once(signal, "abort");
    signal.throwIfAborted();
  }
  await serve(t, tool({ name: "slow", handler }), { timeout: "500ms" });
  await assert.rejects(mesh.startAndWait("slow"), failure("timeout"));

  begun = latch();
  const { stop, done } = await serve(t, tool({ name: "endless", handler }));
  const run = await mesh.start("endless");
  const aborted = once(await begun.opened, "abort");
  await run.cancel();
  await aborted;
  stop.abort();
  await done;
});

test("a result that comes while the server is away is kept, and the call is not made again", async (t) => {
  const [begun, lost] = [latch(), latch()];
  let calls = 0;
  async function handler() {
    begun.open();
    await lost.opened;
    return ++calls;
  }
  await serve(t, tool({ name: "kept", handler }), { onConnection: () => lost.open() });
  const run = await mesh.start("kept");
  await begun.opened;
  await server.kill();
  await lost.opened;
  await server.boot();
  assert.equal(await run.result(), 1);
  assert.equal(calls, 1);
});

test("a worker that is told to stop finishes its calls, across a reconnect too", async (t) => {
  const proxy = await proxyTo(t, server.address);
  const [begun, back] = [latch(), latch()];
  const handler = () => (begun.open(), back.opened.then(() => "finished"));
  const onConnection = (lost?: Error) => (lost ? proxy.mend() : back.open());
  const { stop, done } = await serve(t, tool({ name: "drains", handler }), { address: proxy.address, onConnection });
  const run = await mesh.start("drains");
  await begun.opened;
  stop.abort();
  proxy.cut();
  await done;
  assert.equal(await run.result(), "finished");
});

test("a worker sends heartbeats while it is busy, and gives up its calls at the drain's time-out", async (t) => {
  const begun = latch<AbortSignal>();
  const handler = (_: unknown, { signal }: ToolCall) => (begun.open(signal), latch().opened);
  const { stop, done } = await serve(t, tool({ name: "stuck", handler }), {
    drainTimeoutMs: 50,
    capacity: 1,
    name: "own",
  });
  await mesh.start("stuck");
  const signal = await begun.opened;
  const heard = new Set<number | undefined>();
  while (heard.size < 2) {
    const worker = (await mesh.services.workers.listQueues({})).queues.find(({ name }) => name === "stuck")?.workers[0];
    assert.deepEqual([worker?.name, worker?.capacity, worker?.running], ["own", 1, 1]);
    heard.add(worker?.heartbeatTime?.nanos);
  }
  stop.abort();
  await assert.rejects(done, DrainTimeoutError);
  assert.ok(signal.aborted);
});

test("a worker stops at a refusal, and when its client is closed", async () => {
  const tools = [tool({ name: "a", handler: () => null })];
  await assert.rejects(
    connect({ address: server.address, token: "wrong" }).work("q", tools),
    status(Code.Unauthenticated),
  );
  await assert.rejects(mesh.work("No queue", tools), status(Code.InvalidArgument));
  await assert.rejects(mesh.work("q", []), /at least one tool/);
  await assert.rejects(mesh.work("q", [...tools, ...tools]), /two tools have the name "a"/);

  const own = server.client();
  const stopped = assert.rejects(own.work("q", tools), status(Code.Canceled, /closed/));
  await mesh.register(workflow("other", { tools: { b: { worker: "q" } }, steps: [step("b").tool("b")] }));
  await assert.rejects(mesh.startAndWait("other"), failure("tool_failed", /has no tool "b"/));
  own.close();
  await stopped;
});
