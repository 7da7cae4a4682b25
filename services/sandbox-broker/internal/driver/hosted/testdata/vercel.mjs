// Drives the stand-in at STANDIN_URL with Vercel's own client, which checks each reply against its schema.
import assert from "node:assert/strict";
import { Readable } from "node:stream";
import { Sandbox, Snapshot, parseNetworkPolicy } from "@vercel/sandbox";

// The client has no setting for its address, so its fetch sends every request to the stand-in.
const standIn = process.env.STANDIN_URL;
assert.match(standIn, /^http:\/\/127\.0\.0\.1:/);
function redirected(address, { dispatcher, ...options }) {
  const { origin, pathname, search } = new URL(address);
  assert.equal(origin, "https://api.vercel.com");
  return fetch(standIn + pathname + search, options);
}
const account = { token: process.env.STANDIN_KEY, teamId: process.env.STANDIN_TEAM, projectId: process.env.STANDIN_PROJECT, fetch: redirected };

async function all(pages) {
  const found = [];
  for await (const each of await pages) found.push(each);
  return found;
}
const read = async (sandbox) => (await sandbox.runCommand("cat", ["/workspace/file"])).stdout();

const tags = { owner: "client" };
const first = await Sandbox.create({
  ...account, name: "first", tags, image: "custom", resources: { vcpus: 4 }, networkPolicy: "deny-all",
  timeout: 60_000, persistent: true, snapshotExpiration: 0,
});
const ran = await first.runCommand({
  cmd: "sh", args: ["-c", "tee file; echo $WORD >&2; exit 7"], cwd: "/workspace", env: { WORD: "err" }, sudo: true, stdin: Readable.from(["kept"]),
});
assert.deepEqual([ran.exitCode, await ran.stdout(), await ran.stderr()], [7, "kept", "err\n"]);
const killed = await first.runCommand({ cmd: "sleep", args: ["600"], onStart: (command) => command.kill("SIGKILL") });
assert.equal(killed.exitCode, 137);

await first.extendTimeout(5000);
for (const policy of JSON.parse(process.env.POLICIES)) {
  await first.currentSession().update({ networkPolicy: parseNetworkPolicy(policy.mode ?? policy) });
}

await first.stop();
assert.equal((await Sandbox.get({ ...account, name: "first", resume: false })).status, "stopped");
const resumed = await Sandbox.get({ ...account, name: "first", resume: true });
assert.equal(await read(resumed), "kept");

const snapshot = await resumed.snapshot({ expiration: 0 });
const heir = await Sandbox.create({ ...account, name: "heir", tags, source: { type: "snapshot", snapshotId: snapshot.snapshotId } });
assert.equal(await read(heir), "kept");
const third = await Sandbox.create({ ...account, name: "third", tags });
const other = await Sandbox.create(account);
assert.deepEqual((await all(Sandbox.list({ ...account, tags }))).map((each) => each.name), ["first", "heir", "third"]);

const snapshots = await all(Snapshot.list({ ...account, name: "first" }));
assert.deepEqual(snapshots.map((each) => each.creationMethod), ["automatic", "manual"]);
for (const each of [resumed, heir, third, other]) await each.delete();
await snapshot.delete();
assert.deepEqual((await all(Snapshot.list(account))).map((each) => each.status), ["created", "deleted"]);
await assert.rejects(Sandbox.get({ ...account, name: "first" }), (error) => error.response.status === 404);
await assert.rejects(Sandbox.create({ ...account, token: "wrong" }), (error) => error.response.status === 403);
