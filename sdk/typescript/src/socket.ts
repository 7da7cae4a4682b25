// One WebSocket of a channel, from its handshake to its close.

import { create, fromBinary, type MessageInitShape, toBinary } from "@bufbuild/protobuf";
import { Code, ConnectError } from "@connectrpc/connect";
import { onAbort } from "./abort.js";
import { ClientMessageSchema, type Failure, ServerMessageSchema } from "./gen/runmesh/channel/v1/channel_pb.js";
import type { Event } from "./gen/runmesh/event/v1/event_pb.js";
import { Queue } from "./streams.js";

/** As much of a WebSocket as a channel uses. That of browsers fits, and so does the `ws` package's. */
export interface WebSocketLike {
  binaryType: string;
  send(data: Uint8Array<ArrayBuffer>): void;
  close(): void;
  addEventListener(type: "open" | "error", listener: () => void): void;
  addEventListener(type: "message", listener: (event: { data: unknown }) => void): void;
  addEventListener(type: "close", listener: (event: { code: number; reason: string }) => void): void;
}

export type WebSocketClass = new (url: string, protocol: string) => WebSocketLike;

export type Command = NonNullable<MessageInitShape<typeof ClientMessageSchema>["command"]>;

// A page cannot see the server's own pings, so a quiet socket sends one, and gives up after some.
const pingInterval = 10_000;
const patience = 4;
// A WebSocket cannot be told to wait. One that is this far ahead of its reader is dropped, and resumed later.
const backlog = 10_000;
const messageTooBig = 1009;

export class Socket {
  /** Rejects if the socket closes first. */
  readonly opened: Promise<void>;
  readonly #wire: WebSocketLike;
  readonly #life = new AbortController();
  readonly #events = new Queue<Event>();
  readonly #asked = new Map<string, (error?: unknown) => void>();
  #commands = 0;
  #unread = 0;
  #silence = 0;
  #complete = false;

  constructor(WebSocket: WebSocketClass, url: string, signal: AbortSignal) {
    const wire = (this.#wire = new WebSocket(url, "runmesh.v1.proto"));
    wire.binaryType = "arraybuffer";
    wire.addEventListener("message", ({ data }) => this.#receive(data as ArrayBuffer));
    wire.addEventListener("error", () => this.#lose(`the WebSocket to ${new URL(url).host} failed`));
    wire.addEventListener("close", ({ code, reason }) => {
      if (code === messageTooBig) this.#rejectAll(new ConnectError(reason, Code.InvalidArgument));
      this.#lose(`the WebSocket closed with the code ${code}`);
    });
    this.opened = new Promise((resolve, reject) => {
      wire.addEventListener("open", resolve);
      onAbort(this.#life.signal, () => reject(this.#life.signal.reason as Error));
    });
    const pings = setInterval(() => this.#keepAlive(), pingInterval);
    onAbort(this.#life.signal, () => {
      clearInterval(pings);
      this.#rejectAll(this.#life.signal.reason);
      this.#events.end();
      wire.close();
    });
    onAbort(signal, () => this.#life.abort(signal.reason));
  }

  /** Yields what has come, and then throws why the socket closed, unless the run has ended. */
  async *events(): AsyncGenerator<Event> {
    for await (const event of this.#events) {
      this.#unread--;
      yield event;
    }
    if (!this.#complete) this.throwIfClosed();
  }

  throwIfClosed(): void {
    this.#life.signal.throwIfAborted();
  }

  /** Sends a command, and waits for its reply. */
  async ask(command: Command): Promise<void> {
    this.throwIfClosed();
    const id = String(++this.#commands);
    this.#wire.send(toBinary(ClientMessageSchema, create(ClientMessageSchema, { id, command })));
    const error = await new Promise((resolve) => this.#asked.set(id, resolve));
    this.#asked.delete(id);
    if (error !== undefined) throw error as Error;
  }

  #receive(data: ArrayBuffer): void {
    if (this.#life.signal.aborted) return;
    this.#silence = 0;
    const { kind } = fromBinary(ServerMessageSchema, new Uint8Array(data));
    if (kind.case === "event") {
      this.#events.push(kind.value);
      if (++this.#unread >= backlog) this.#lose("the channel's reader is too far behind");
    } else if (kind.case === "reply") {
      this.#asked.get(kind.value.id)?.(kind.value.error && errorOf(kind.value.error));
    } else if (kind.case === "end") {
      this.#complete = !kind.value.error;
      this.#life.abort(kind.value.error ? errorOf(kind.value.error) : endedError());
    }
  }

  #keepAlive(): void {
    if (++this.#silence >= patience) this.#lose("the server does not answer");
    else if (this.#silence > 1) this.ask({ case: "ping", value: {} }).catch(() => undefined);
  }

  #lose(why: string): void {
    this.#life.abort(new ConnectError(why, Code.Unavailable));
  }

  #rejectAll(error: unknown): void {
    for (const settle of this.#asked.values()) settle(error);
  }
}

export function endedError(): ConnectError {
  return new ConnectError("the channel is closed, or its run has ended", Code.FailedPrecondition);
}

function errorOf({ code, message, details }: Failure): ConnectError {
  // eslint-disable-next-line @typescript-eslint/no-unsafe-enum-assignment -- Connect's codes are gRPC's numbers.
  const error = new ConnectError(message, code);
  error.details = details.map(({ typeUrl, value }) => ({ type: typeUrl.replace(/.*\//, ""), value }));
  return error;
}
