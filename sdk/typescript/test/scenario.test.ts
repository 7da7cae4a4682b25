import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { connect, MemoryRecorder, tool } from "runmesh";
import { z } from "zod";
import { Mesh, token, upTo } from "./mesh.js";

const server = await Mesh.start();

test("the scenario that every SDK passes", async (t) => {
  Object.assign(process.env, { RUNMESH_ADDR: server.address, RUNMESH_TOKEN: token });
  const mesh = connect();
  t.after(() => mesh.close());

  const served: bigint[] = [];
  const increment = tool({
    name: "increment",
    input: z.object({ number: z.int64() }),
    handler({ number }, call) {
      served.push(number);
      return { number: number + 1n, run: call.runId, tenant: call.tenant };
    },
  });
  const stop = new AbortController();
  const worker = mesh.work("scenario", [increment], { signal: stop.signal, onConnection: () => undefined });

  await mesh.register(await readFile("scenario.yaml", "utf8"));
  const run = await mesh.start("scenario", { number: 9223372036854775805n });
  const recorder = new MemoryRecorder();
  const connection: string[] = [];
  const watch = run.watch({ recorders: [recorder], onConnection: (lost) => connection.push(lost ? "lost" : "back") });
  const result = run.result();
  const { payload: approval } = await watch.waitFor("approval.requested");
  assert.deepEqual(approval.payload, { number: 9223372036854775806n, run: run.id, tenant: "default" });

  await server.kill();
  await server.boot();
  await run.approve(approval, { comment: "go on" });

  assert.deepEqual(await result, { number: 9223372036854775807n, run: run.id, tenant: "default", comment: "go on" });
  await watch.done();
  assert.deepEqual(
    recorder.events.map(({ seq }) => seq),
    upTo((await run.get()).lastSeq),
  );
  assert.deepEqual(connection, ["lost", "back"]);
  assert.deepEqual(served, [9223372036854775805n, 9223372036854775806n]);
  stop.abort();
  await worker;
});
