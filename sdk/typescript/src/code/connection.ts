import { connect, type Socket } from "node:net";

import { type Json, parseJson } from "../json.js";
import type { Failure } from "./errors.js";

/** How a step stands: it has ended with an output or an error, or it is the program's to run. */
export interface Reply {
  ask: number;
  output?: Json;
  error?: Failure;
  run?: { attempt: number; key: string };
}

/** The socket to the run. Each line has one key, whose value is given as JSON text. */
export class Connection {
  readonly #socket: Socket;
  readonly #unanswered = new Map<number, (reply: Reply) => void>();
  #asked = 0;
  #partial = "";
  #ending = false;

  constructor() {
    const { RUNMESH_SOCKET: address, RUNMESH_SOCKET_TOKEN: token } = process.env;
    if (!address || !token) throw new Error("this is a runmesh workflow; start it with `runmesh run FILE`");
    delete process.env.RUNMESH_SOCKET_TOKEN;
    const { hostname, port } = new URL(`tcp://${address}`);
    // Only while a reply is due does the socket keep the process alive, so a promise that nothing settles is no hang.
    this.#socket = connect({ host: hostname, port: Number(port), noDelay: true }).unref();
    this.#socket.setEncoding("utf8").write(`${token}\n`);
    this.#socket.on("data", (text: string) => {
      this.#receive(text);
    });
    this.#socket.on("error", (error) => {
      if (!this.#ending) console.error(`the connection to the run failed: ${error.message}`);
    });
    this.#socket.on("close", () => {
      process.stdout.write("", () => process.stderr.write("", () => process.exit(this.#ending ? 0 : 1)));
    });
  }

  ask(key: "step" | "done" | "watch", json: string): Promise<Reply> {
    const ask = ++this.#asked;
    this.#send(`"ask":${String(ask)},"${key}":${json}`);
    this.#socket.ref();
    return new Promise((resolve) => this.#unanswered.set(ask, resolve));
  }

  tell(key: "idle", json: string): void {
    this.#send(`"${key}":${json}`);
  }

  /** Sends the last line. The process exits once the run has it, whatever timers or servers are left. */
  end(key: "return" | "throw", json: string): void {
    this.#send(`"${key}":${json}`);
    this.#ending = true;
    this.#socket.ref();
  }

  #send(members: string): void {
    if (!this.#ending) this.#socket.write(`{${members}}\n`);
  }

  #receive(text: string): void {
    const [first = "", ...others] = text.split("\n");
    this.#partial += first;
    for (const next of others) {
      const reply = parseJson(this.#partial) as unknown as Reply;
      this.#partial = next;
      this.#unanswered.get(reply.ask)?.(reply);
      this.#unanswered.delete(reply.ask);
    }
    if (this.#unanswered.size === 0 && !this.#ending) this.#socket.unref();
  }
}
