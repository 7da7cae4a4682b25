// Each test runs over gRPC and over gRPC-Web.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { Readable } from "node:stream";
import { describe, test } from "node:test";
import { type Client, Code, connect, plain, problems, ProcessError, RunError, step, workflow } from "runmesh";
import { GetCallerResponseSchema } from "runmesh/gen/runmesh/key/v1/key_pb.js";
import { RunStatus } from "runmesh/gen/runmesh/run/v1/run_pb";
import { connect as connectWeb } from "runmesh/web";
import { all, latch, Mesh, status, token } from "./mesh.js";

const server = await Mesh.start({
  "runmesh.yaml": "models: {providers: {demo: {kind: script, file: script.yaml}}}",
  "script.yaml": 'asker: [{calls: [{tool: ask_user, with: {question: "Which?"}}]}, {text: "${{ prompt }}"}]',
});
const setUp = server.client();
for (const file of [
  workflow("echo", { steps: [step("tag").metadata({ tag: "${{ input.?tag.orValue(0) }}" })], output: "${{ input }}" }),
  workflow("waits", { steps: [step("go").wait("go")], output: "${{ steps.go }}" }),
  workflow("asks", {
    steps: [step("ok").approval("Go on?", { payload: [2n ** 63n - 1n] })],
    output: "${{ steps.ok.data }}",
  }),
  workflow("copies", { steps: [step("copy").run("cp /mnt/files/in.bin /mnt/output/out.bin")] }),
  workflow("parent", { steps: [step("child").workflow("copies")] }),
  workflow("agent", {
    agents: { asker: { model: "demo/asker", tools: ["ask_user"] } },
    steps: [step("ask").agent("asker", "Begin")],
    output: "${{ steps.ask.text }}",
  }),
]) {
  await setUp.register(file);
}

async function* broken() {
  yield await Promise.resolve(randomBytes(1000));
  // By the end of this call the server has had the first piece.
  await setUp.workflow("echo");
  throw new Error("the disk is gone");
}

const entries: Record<string, (token: string) => Client> = {
  node: (token) => connect({ address: server.address, token }),
  web: (token) => connectWeb({ url: server.url, token }),
};

for (const [entry, open] of Object.entries(entries)) {
  describe(entry, () => {
    const mesh = open(token);

    test("values go in and come out plain and exact", async () => {
      const input = { id: -(2n ** 63n), small: 1, text: "é\n${{ 1 }}", none: null, large: "x".repeat(3 << 20) };
      assert.deepEqual(await mesh.startAndWait("echo", input), input);
      assert.deepEqual(await mesh.startAndWait("echo", "hello"), { message: "hello" });
      assert.deepEqual(await mesh.startAndWait(await mesh.workflow("echo")), {});
    });

    test("a key stands for one run, which can be listed and deleted", async () => {
      const run = await mesh.start("echo", { tag: entry }, { idempotencyKey: entry });
      assert.equal((await mesh.start("echo", {}, { idempotencyKey: entry })).id, run.id);
      const { status: ended, createTime, metadata } = await mesh.run(run.id).wait();
      ended satisfies
        "unspecified" | "pending" | "running" | "waiting" | "paused" | "completed" | "failed" | "cancelled";
      assert.deepEqual([ended, metadata, createTime instanceof Date], ["completed", { tag: entry }, true]);
      const listed = await all(mesh.runs({ workflow: "echo", status: "completed", metadata: { tag: entry } }));
      assert.deepEqual(
        listed.map(({ id }) => id),
        [run.id],
      );
      assert.deepEqual(await all(mesh.runs({ before: new Date(1000) })), []);
      // @ts-expect-error There is no such status.
      await assert.rejects(all(mesh.runs({ status: "done" })), /no status "done"; use one of pending/);
      await run.delete();
      await assert.rejects(run.get(), status(Code.NotFound));
    });

    test("pause, resume, signal and fork", async () => {
      const run = await mesh.start("waits");
      assert.equal((await run.pause()).status, "paused");
      await run.resume();
      await run.signal("go", "a string stays one");
      assert.equal(await run.result(), "a string stays one");
      await assert.rejects(run.signal("go"), status(Code.FailedPrecondition));
      assert.equal(await (await run.fork("go", { output: 2n ** 60n })).result(), 2n ** 60n);
    });

    test("a cancelled or failed run is a RunError, and can be retried", async () => {
      const cancelled = await mesh.start("waits");
      await cancelled.cancel({ reason: "enough" });
      await assert.rejects(cancelled.result(), { name: "RunError", message: `run ${cancelled.id} was cancelled` });

      const run = await mesh.start("asks");
      await run.reject((await run.watch().waitFor("approval.requested")).payload, { comment: "no" });
      await assert.rejects(run.result(), (error) => error instanceof RunError && error.run.error?.code === "rejected");
      const again = await run.retry();
      await again.watch().waitFor("approval.requested");
      const [approval] = await all(again.approvals());
      assert.ok(approval);
      assert.deepEqual((await again.approval(approval.id)).payload, [2n ** 63n - 1n]);
      const { token } = await again.createToken({ rights: ["approve"], ttlMs: 60_000 });
      await assert.rejects(open(token).run(run.id).get(), status(Code.NotFound));
      await open(token)
        .run(again.id)
        .approve(approval, { data: { limit: 7 } });
      assert.deepEqual(await again.result(), { limit: 7 });
    });

    test("steering reaches an agent", async () => {
      const run = await mesh.start("agent");
      const question = await run.watch().waitFor("approval.requested");
      await run.steer("Be brief");
      await run.approve(question.payload.id, { comment: "The first" });
      assert.equal(await run.result(), "Be brief");
    });

    test("files go into a run, and come out of its child", async () => {
      const bytes = randomBytes(700_000);
      const file = await mesh.upload("in.bin", Readable.from([bytes.subarray(0, 10), bytes.subarray(10)]));
      assert.equal(file.size, bytes.length);
      const [made, ...more] = await all((await mesh.start("parent", {}, { attachments: [file] })).files());
      assert.deepEqual([made?.name, more], ["out.bin", []]);
      assert.ok(bytes.equals(await mesh.download(made?.id ?? "").bytes()));

      const table = await mesh.upload("a & é.csv", new Blob(["a,b\n"]));
      assert.deepEqual([table.name, await mesh.download(table).text()], ["a & é.csv", "a,b\n"]);
      assert.match(table.mimeType, /^text\/csv/);
      assert.equal((await mesh.upload("empty", "", { mimeType: "text/x-own" })).mimeType, "text/x-own");
      await assert.rejects(mesh.upload("a/b", bytes), status(Code.InvalidArgument));
      await assert.rejects(mesh.upload("part", broken()), { message: "the disk is gone" });
    });

    test("a sandbox runs commands and keeps files", async () => {
      const labels = { entry };
      const sandbox = await mesh.createSandbox({ env: { WHO: "é" }, labels, lifetimeMs: 60_000 });
      await sandbox.writeFile("data/a b.txt", "first");
      await assert.rejects(sandbox.writeFile("data/a b.txt", broken()), { message: "the disk is gone" });
      const exit = await sandbox.run('cat "a b.txt" -; echo $WHO >&2; exit 3', { cwd: "data", stdin: " second" });
      assert.deepEqual(exit, { code: 3, stdout: "first second", stderr: "é\n", attachments: [], refusals: [] });
      assert.equal(await sandbox.readFile("data/a b.txt").text(), "first");
      assert.deepEqual(await sandbox.listFiles("data"), [{ name: "a b.txt", kind: "file", size: 5 }]);
      await sandbox.deleteFile("data");
      await assert.rejects(sandbox.readFile("data/a b.txt").text(), status(Code.NotFound));
      await assert.rejects(sandbox.run("sleep 60", { timeoutMs: 50 }), ProcessError);
      await assert.rejects(sandbox.run("cat", { stdin: broken() }), { message: "the disk is gone" });

      const cat = await sandbox.start("cat", { stdin: "one ", openStdin: true });
      await cat.write("two");
      await cat.closeStdin();
      assert.equal((await sandbox.process(cat.id).wait()).stdout, "one two");
      const sleeper = await sandbox.start("echo up; sleep 60");
      const up = latch<Uint8Array>();
      const ended = assert.rejects(sleeper.wait({ onStdout: up.open }), ProcessError);
      await up.opened;
      assert.equal(await sleeper.kill(), true);
      await ended;
      assert.ok((await sandbox.processes()).some(({ id, exit }) => id === cat.id && exit?.code === 0));

      const { expireTime } = await sandbox.get();
      assert.ok(Number((await sandbox.extend(120_000)).expireTime) > Number(expireTime));
      assert.deepEqual(
        (await all(mesh.sandboxes({ labels }))).map(({ id }) => id),
        [sandbox.id],
      );
      assert.deepEqual(await mesh.killSandboxes({ labels }), { killed: [sandbox.id], failures: {} });
      await assert.rejects(sandbox.kill(), status(Code.NotFound));
    });

    test("refusals keep their code and their details", async () => {
      await assert.rejects(open("wrong").start("echo"), status(Code.Unauthenticated));
      await assert.rejects(open("wrong").upload("a", "b"), status(Code.Unauthenticated));
      await assert.rejects(mesh.run("none").watch().done(), status(Code.NotFound, /no run "none"/));
      const error = await mesh.register("name: a\nstep: []").catch((error: unknown) => error);
      assert.ok(problems(error).some(({ line, message }) => line === 2 && message.includes('unknown key "step"')));
    });

    test("a signal ends a call with its reason, and close ends all", async () => {
      const own = open(`${token}\n`);
      const run = await own.start("waits");
      const stop = new AbortController();
      const aborted = assert.rejects(run.wait({ signal: stop.signal }), { message: "enough" });
      const closed = assert.rejects(run.wait(), status(Code.Canceled, /the client is closed/));
      await run.get();
      stop.abort(new Error("enough"));
      await aborted;
      own.close();
      await closed;
      await assert.rejects(run.get(), status(Code.Canceled, /the client is closed/));
    });

    test("the raw clients share the connection", async () => {
      assert.equal(plain(GetCallerResponseSchema, await mesh.services.keys.getCaller({})).role, "operator");
      const run = await mesh.start("echo");
      assert.equal((await mesh.services.runs.waitRun({ id: run.id })).run?.status, RunStatus.COMPLETED);
      assert.ok((await all(mesh.workflows())).some(({ name }) => name === "echo"));
    });
  });
}

test("a start whose reply is lost is repeated, and starts one run", async () => {
  let requests = 0;
  const mesh = connectWeb({
    url: server.url,
    token: () => Promise.resolve(token),
    async fetch(url, request) {
      const response = await fetch(url, request);
      if (++requests > 1) return response;
      await response.arrayBuffer();
      throw new TypeError("fetch failed");
    },
  });
  await setUp.register(workflow("once", { steps: [step("a").set(1)] }));
  const run = await mesh.start("once");
  assert.equal(requests, 2);
  assert.deepEqual(
    (await all(mesh.runs({ workflow: "once" }))).map(({ id }) => id),
    [run.id],
  );
});
