import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { type Client, Code, connect, step, workflow } from "runmesh";
import * as code from "runmesh/code";
import { connect as connectWeb } from "runmesh/web";
import { Mesh, status, token } from "./mesh.js";

const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=runmesh";
const output = "-addext subjectAltName=IP:127.0.0.1 -out cert.pem -keyout key.pem";
execFileSync("openssl", `${request} ${output}`.split(" "), { stdio: "pipe" });
const secure = await Mesh.start({
  "runmesh.yaml": "tls: {cert_file: cert.pem, key_file: key.pem}",
  "cert.pem": readFileSync("cert.pem", "utf8"),
  "key.pem": readFileSync("key.pem", "utf8"),
});
const limited = await Mesh.start({ "runmesh.yaml": "quotas: {default: {requests_per_second: 10, request_burst: 1}}" });

const ask = (mesh: Client) => mesh.services.keys.getCaller({});

test("https:// means TLS, and a mismatch says what to do", async (t) => {
  t.after(() => delete process.env.RUNMESH_CA_FILE);
  const address = `https://${secure.address}`;
  await assert.rejects(ask(connect({ address, token })), status(Code.Unavailable, /set RUNMESH_CA_FILE/));
  await assert.rejects(ask(secure.client()), status(Code.Unavailable, /write the address as https:/));
  await assert.rejects(ask(limited.client(`https://${limited.address}`)), status(Code.Unavailable, /has no TLS/));
  await assert.rejects(ask(limited.client(limited.url)), status(Code.Unavailable, /is the gRPC port/));
  assert.equal((await ask(connect({ address, token, tls: { ca: readFileSync("cert.pem") } }))).tenant, "default");

  process.env.RUNMESH_CA_FILE = "cert.pem";
  assert.equal((await ask(connect({ address, token }))).tenant, "default");
  process.env.RUNMESH_CA_FILE = join(secure.folder, "runmesh.yaml");
  assert.throws(() => connect({ address, token }), /RUNMESH_CA_FILE: .* holds no certificate/);
});

test("what cannot be an address or a token is refused at once", () => {
  delete process.env.RUNMESH_TOKEN;
  assert.throws(() => connect(), /set RUNMESH_TOKEN/);
  assert.throws(() => connect({ address: "grpc://127.0.0.1:1", token }), /neither HOST:PORT nor https/);
  assert.throws(() => connectWeb({ url: "127.0.0.1:1", token }), /like http:/);
});

test("a start waits as long as a rate limit asks", async () => {
  const mesh = limited.client();
  await mesh.register(workflow("one", { steps: [step("a").set(1)] }));
  const runs = await Promise.all([mesh.start("one"), mesh.start("one"), mesh.start("one")]);
  assert.equal(new Set(runs.map(({ id }) => id)).size, 3);
});

test("an idle client does not keep its process alive", () => {
  const program = 'import { connect } from "runmesh"; await connect().services.keys.getCaller({}); console.log("ok")';
  const env = { RUNMESH_ADDR: `https://${secure.address}`, RUNMESH_TOKEN: token, RUNMESH_CA_FILE: "cert.pem" };
  const said = execFileSync(process.execPath, ["--input-type=module", "--eval", program], { env, timeout: 30_000 });
  assert.equal(said.toString(), "ok\n");
});

test("the package has runmesh/code", () => {
  assert.deepEqual([typeof code.workflow, typeof code.setup], ["function", "function"]);
});
