// A real `runmesh dev` for the tests of one file, and a way to break the connections to it.

import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, connect as dial, createServer, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, type TestContext } from "node:test";
import { connect, type Code, ConnectError } from "runmesh";

export const token = "the-token-of-the-typescript-tests";

export class Mesh {
  readonly folder = mkdtempSync(join(tmpdir(), "runmesh-"));
  address = "";
  url = "";
  #process?: ChildProcess;

  /** `files` go into its folder, where runmesh.yaml is its config. */
  static async start(files: Record<string, string> = {}): Promise<Mesh> {
    const mesh = new Mesh();
    // It would otherwise wait for the calls that a test leaves in flight.
    const config = `drain_timeout: 100ms\n${files["runmesh.yaml"] ?? ""}`;
    for (const [name, text] of Object.entries({ ...files, "runmesh.yaml": config }))
      writeFileSync(join(mesh.folder, name), text);
    const [grpc, http] = await Promise.all([freePort(), freePort()]);
    mesh.address = `127.0.0.1:${grpc}`;
    mesh.url = `http://127.0.0.1:${http}`;
    process.once("exit", () => mesh.#process?.kill("SIGKILL"));
    after(async () => {
      await mesh.kill("SIGTERM");
      rmSync(mesh.folder, { recursive: true, force: true });
    });
    await mesh.boot();
    return mesh;
  }

  client(address = this.address) {
    return connect({ address, token });
  }

  async boot(): Promise<void> {
    const ports = ["--grpc", this.address, "--http", new URL(this.url).host, "--nats", "127.0.0.1:0"];
    const env = { ...process.env, RUNMESH_TOKEN: token };
    const server = spawn(process.env.RUNMESH ?? "runmesh", ["dev", "--data", "data", ...ports], {
      cwd: this.folder,
      env,
    });
    this.#process = server;
    await new Promise<void>((resolve, reject) => {
      let said = "";
      for (const stream of [server.stdout, server.stderr]) {
        stream.on("data", (data: Buffer) => {
          said += data.toString();
          if (said.includes("is ready")) resolve();
        });
      }
      server.on("error", reject).on("close", () => reject(new Error(`runmesh dev ended:\n${said}`)));
    });
  }

  async kill(signal: NodeJS.Signals = "SIGKILL"): Promise<void> {
    if (this.#process?.kill(signal)) await once(this.#process, "exit");
  }
}

async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

/** Passes connections on to a loopback address. `cut` breaks them, and refuses more until `mend`. */
export async function proxyTo(t: TestContext, address: string) {
  const sockets = new Set<Socket>();
  let open = true;
  const server = createServer((near) => {
    if (!open) return void near.destroy();
    const far = dial(Number(address.split(":").pop()), "127.0.0.1");
    for (const [from, to] of [
      [near, far],
      [far, near],
    ] as const) {
      sockets.add(from.on("error", () => to.destroy()));
      from.pipe(to);
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const proxy = {
    address: `127.0.0.1:${(server.address() as AddressInfo).port}`,
    cut() {
      open = false;
      for (const socket of sockets) socket.destroy();
    },
    mend() {
      open = true;
    },
  };
  t.after(() => {
    proxy.cut();
    server.close();
  });
  return proxy;
}

/** A promise that is resolved from outside. */
export function latch<T = void>() {
  let open: (value: T) => void = () => undefined;
  const opened = new Promise<T>((resolve) => (open = resolve));
  return { open, opened };
}

export async function all<T>(items: AsyncIterable<T>): Promise<T[]> {
  const list = [];
  for await (const item of items) list.push(item);
  return list;
}

/** For `assert.rejects`. */
export function status(code: Code, message = /./) {
  return (error: unknown) => error instanceof ConnectError && error.code === code && message.test(error.message);
}

export function upTo(last: number): number[] {
  return Array.from({ length: last }, (_, index) => index + 1);
}
