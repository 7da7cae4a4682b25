// Keeps a worker connected, by the protocol in docs/workers.md.

import { hostname } from "node:os";
import type { MessageInitShape } from "@bufbuild/protobuf";
import { durationMs } from "@bufbuild/protobuf/wkt";
import { Code, ConnectError } from "@connectrpc/connect";
import { onAbort } from "../abort.js";
import type { Client } from "../client.js";
import type { Connection } from "../connection.js";
import { hasCode } from "../errors.js";
import type { WorkRequestSchema } from "../gen/runmesh/worker/v1/worker_pb.js";
import { askedWait, Backoff, changesTo, randomId, shortestPause } from "../retry.js";
import { Queue, receive } from "../streams.js";
import { byName, type Tool } from "../tool.js";
import type { ConnectionListener } from "../types.js";
import { Calls, type Result } from "./calls.js";
import { abortAfter } from "./tool-call.js";

export interface WorkerOptions {
  /** Tells the worker to take no more calls, and to stop once those that it has are stored. */
  signal?: AbortSignal;
  /** What the statistics call the worker. The default is the host's name. */
  name?: string;
  /** How many calls run at once, up to 10,000. The default is 10. */
  capacity?: number;
  /** How long calls may go on after the signal. Those left count as cut off by a crash. The default is 30 s. */
  drainTimeoutMs?: number;
  /** By default the loss of the server, and its return, are written to standard error. */
  onConnection?: ConnectionListener;
}

/** The worker stopped with calls that had not ended, or whose results the server had not taken. */
export class DrainTimeoutError extends Error {
  override readonly name = "DrainTimeoutError";

  constructor() {
    super("the worker stopped before its calls had ended (drainTimeoutMs)");
  }
}

type Request = MessageInitShape<typeof WorkRequestSchema>;

// The server refuses a part of over 1 MiB.
const partSize = 512 << 10;

export class Worker {
  readonly #id = randomId();
  /** Is aborted when the worker gives up. */
  readonly #life = new AbortController();
  readonly #calls: Calls;
  readonly #report: ConnectionListener;
  /** What the latest stream has yet to send. */
  #outbox?: Queue<Request>;
  #streams = 0n;
  #welcomes = 0;
  #draining = false;

  constructor(
    private readonly client: Client,
    private readonly connection: Connection,
    private readonly queue: string,
    tools: readonly Tool[],
    private readonly options: WorkerOptions,
  ) {
    if (tools.length === 0) throw new TypeError("a worker needs at least one tool");
    this.#calls = new Calls(client, this.#id, byName(tools), (result) => this.#postResult(result));
    this.#report = changesTo(options.onConnection ?? ((lost) => warn(queue, lost)));
  }

  async run(): Promise<void> {
    const { signal } = this.#life;
    const unlink = onAbort(this.options.signal, () => this.#drain());
    try {
      await this.#stayConnected();
      await Promise.race([this.#calls.stop(), new Promise<void>((resolve) => onAbort(signal, resolve))]);
      signal.throwIfAborted();
    } catch (error) {
      // The stream is gone by now, as it must be: how a call ends from here says nothing about what it did.
      void this.#calls.stop();
      throw signal.aborted ? new DrainTimeoutError() : error;
    } finally {
      unlink();
      this.#life.abort();
    }
  }

  #drain(): void {
    this.#draining = true;
    this.#post({ case: "drain", value: {} });
    abortAfter(this.#life, this.options.drainTimeoutMs ?? 30_000, "the worker passed its drainTimeoutMs");
  }

  async #stayConnected(): Promise<void> {
    let backoff = new Backoff(this.#life.signal);
    for (;;) {
      const welcomes = this.#welcomes;
      try {
        await this.#serve();
        return;
      } catch (error) {
        if (!this.#mayPass(error)) throw error;
        // A stream that was welcomed may have lost a call, which only the next can tell the server.
        if (this.#welcomes > welcomes) backoff = new Backoff(this.#life.signal);
        else if (this.#draining && this.#calls.released) return;
        this.#report(error);
        await backoff.wait(askedWait(error));
      }
    }
  }

  // Tells an outage from a refusal. Proxies end long streams with many codes, but before the server
  // has once accepted the worker, those are more likely to mean a mistake.
  #mayPass(error: unknown): error is ConnectError {
    if (!(error instanceof ConnectError) || this.connection.closed) return false;
    if (hasCode(error, Code.InvalidArgument, Code.Unauthenticated, Code.PermissionDenied, Code.Aborted)) return false;
    return hasCode(error, Code.Unavailable) || askedWait(error) > 0 || this.#welcomes > 0;
  }

  // Returns when the server ends the stream in good order, which it does only after a drain.
  async #serve(): Promise<void> {
    const outbox = this.#greet();
    let heartbeats: NodeJS.Timeout | undefined;
    try {
      const responses = receive(this.#life.signal, (signal) => this.client.services.workers.work(outbox, { signal }));
      for await (const { message } of responses) {
        if (message.case === "call") this.#calls.start(message.value);
        if (message.case === "release") this.#calls.release(message.value.id);
        if (message.case === "welcome") {
          const { heartbeatInterval } = message.value;
          const interval = Math.max(heartbeatInterval ? durationMs(heartbeatInterval) : 0, shortestPause);
          heartbeats ??= setInterval(() => this.#post({ case: "heartbeat", value: {} }), interval);
          this.#welcomes++;
          this.#report();
        }
      }
    } finally {
      clearInterval(heartbeats);
      outbox.end();
    }
  }

  // Starts the outbox of a new stream with all that the worker holds.
  #greet(): Queue<Request> {
    const outbox = (this.#outbox = new Queue<Request>());
    const { name = hostname(), capacity = 10 } = this.options;
    const { running, results } = this.#calls;
    const who = { queue: this.queue, name, id: this.#id, connection: ++this.#streams, capacity };
    const finished = results.map(({ id = "" }) => id);
    this.#post({ case: "hello", value: { ...who, running, finished, draining: this.#draining } });
    for (const result of results) this.#postResult(result);
    return outbox;
  }

  #postResult({ id, outcome, attachments }: Result): void {
    let rest = outcome;
    while (rest?.case === "json" && rest.value.length > partSize) {
      const part = { case: "json", value: rest.value.subarray(0, partSize) } as const;
      this.#post({ case: "result", value: { id, outcome: part, more: true } });
      rest = { case: "json", value: rest.value.subarray(partSize) };
    }
    this.#post({ case: "result", value: { id, outcome: rest, attachments } });
  }

  #post(message: Request["message"]): void {
    this.#outbox?.push({ message });
  }
}

function warn(queue: string, lost?: Error): void {
  const news = lost ? `cannot reach the server, and keeps trying: ${lost.message}` : "is connected";
  console.warn(`runmesh: the worker of the queue ${queue} ${news}`);
}
