// Drives the stand-in that E2B_API_URL and E2B_SANDBOX_URL name with E2B's own client.
import assert from "node:assert/strict";
import { Sandbox } from "e2b";

assert.match(process.env.E2B_API_URL, /^http:\/\/127\.0\.0\.1:/);
assert.equal(process.env.E2B_SANDBOX_URL, process.env.E2B_API_URL);

async function list(query) {
  const ids = [];
  for (const pages = Sandbox.list({ query }); pages.hasNext; ) {
    ids.push(...(await pages.nextItems()).map((found) => found.sandboxId));
  }
  return ids;
}

const metadata = { owner: "client" };
const lifecycle = { onTimeout: { action: "pause", mode: "filesystem" } };
const first = await Sandbox.create("base", { metadata, lifecycle, timeoutMs: 60_000, network: { allowPublicTraffic: false } });
const ran = await first.commands.run("echo $WORD | tee file; echo err >&2", { envs: { WORD: "kept" }, cwd: "/workspace" });
assert.deepEqual([ran.exitCode, ran.stdout, ran.stderr], [0, "kept\n", "err\n"]);
await assert.rejects(first.commands.run("exit 7"), { exitCode: 7 });

const cat = await first.commands.run("cat", { background: true, stdin: true });
await first.commands.sendStdin(cat.pid, "input");
await first.commands.closeStdin(cat.pid);
assert.equal((await cat.wait()).stdout, "input");
const sleep = await first.commands.run("sleep 600", { background: true });
assert.ok(await sleep.kill());
await assert.rejects(sleep.wait());

await first.setTimeout(120_000);
for (const policy of JSON.parse(process.env.POLICIES)) await first.updateNetwork(policy);

assert.ok(await first.pause({ mode: "filesystem" }));
assert.ok(!(await first.pause({ mode: "filesystem" })));
assert.deepEqual(await list({ metadata, state: ["paused"] }), [first.sandboxId]);
const resumed = await Sandbox.connect(first.sandboxId);
const { snapshotId } = await resumed.createSnapshot();
assert.equal((await resumed.commands.run("cat /workspace/file")).stdout, "kept\n");

const all = [resumed, await Sandbox.create(snapshotId, { metadata }), await Sandbox.create("desktop", { metadata })];
const other = await Sandbox.create();
assert.equal((await all[1].commands.run("cat /workspace/file")).stdout, "kept\n");
assert.deepEqual(await list({ metadata }), all.map((each) => each.sandboxId));

for (const each of [...all, other]) assert.ok(await each.kill());
assert.ok(!(await other.kill()));
assert.ok(await Sandbox.deleteSnapshot(snapshotId));
await assert.rejects(Sandbox.connect(first.sandboxId), /not found/);
await assert.rejects(Sandbox.create({ apiKey: "e2b_" + "0".repeat(40) }), { name: "AuthenticationError" });
