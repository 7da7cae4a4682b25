// Keeps a channel connected, from one socket to the next.

import { Code, ConnectError } from "@connectrpc/connect";
import { childOf, onAbort, unlessAborted } from "./abort.js";
import { hasCode } from "./errors.js";
import type { RunEvent } from "./events.js";
import { type Attempt, follow, type FollowOptions, type RunRequest } from "./follow.js";
import { RunRight } from "./gen/runmesh/key/v1/key_pb.js";
import { insist } from "./retry.js";
import type { Services } from "./services.js";
import { type Command, endedError, Socket, type WebSocketClass } from "./socket.js";

/** What a run's handle has of its client. */
export interface Reach {
  services: Services;
  /** The URL of the mesh's HTTP port, if the client knows it. */
  url?: string;
  /** Is aborted when the client is closed. */
  closing: AbortSignal;
}

// The server leaves out those that the client's token lacks.
const rights = [RunRight.APPROVE, RunRight.SIGNAL, RunRight.STEER, RunRight.CANCEL];

export class Line {
  readonly #url: string;
  readonly #WebSocket: WebSocketClass;
  readonly #failure = new AbortController();
  #socket?: Promise<Socket>;
  #ended = false;

  constructor(
    private readonly reach: Reach,
    private readonly runId: string,
    WebSocket = (globalThis as { WebSocket?: WebSocketClass }).WebSocket,
    private readonly onBlocked?: () => void,
  ) {
    if (!reach.url) throw new TypeError("a channel needs the mesh's HTTP port; give its URL to connect as `url`");
    if (!WebSocket) throw new TypeError("there is no global WebSocket; pass one, such as that of the package ws");
    this.#url = `${reach.url.replace(/^http/, "ws")}/v1/runs/${encodeURIComponent(runId)}/channel`;
    this.#WebSocket = WebSocket;
  }

  /** Reports whether an error is the one that ends the watch. */
  endsWith(error: unknown): boolean {
    return error === this.#failure.signal.reason;
  }

  async *follow(options: FollowOptions): AsyncGenerator<RunEvent> {
    // A watch aborts its signal however it ends.
    onAbort(options.signal, () => (this.#ended = true));
    try {
      yield* follow(this.reach.services, this.runId, options, (request, attempt) => this.#carry(request, attempt));
    } catch (error) {
      if (!this.#ended) this.#failure.abort(error);
      throw error;
    }
  }

  /** Waits for a connection for as long as a restart takes. A command goes twice only if that is safe. */
  async send(command: Command, repeatable: boolean, given: AbortSignal | undefined): Promise<void> {
    const call = childOf(given);
    const { signal } = call;
    const unlink = onAbort(this.#failure.signal, () => call.abort(this.#failure.signal.reason));
    const connected = async () => {
      if (this.#ended) throw endedError();
      if (!this.#socket) throw new ConnectError("the channel is not connected", Code.Unavailable);
      try {
        const socket = await this.#socket;
        signal.throwIfAborted();
        socket.throwIfClosed();
        return socket;
      } catch (error) {
        // Whether that is the end is for the watch to say, by the next try.
        throw new ConnectError(ConnectError.from(error).rawMessage, Code.Unavailable);
      }
    };
    const sending = repeatable
      ? insist(signal, async () => (await connected()).ask(command))
      : insist(signal, connected).then((socket) => socket.ask(command));
    try {
      await unlessAborted(signal, sending);
    } catch (error) {
      // A closed watch aborts its socket for a reason of its own, which is no error.
      throw error instanceof Error || given?.aborted ? error : endedError();
    } finally {
      unlink();
      call.abort();
    }
  }

  async *#carry(request: RunRequest, attempt: Attempt) {
    const life = childOf(attempt.signal);
    const { closing } = this.reach;
    const unlink = onAbort(closing, () => life.abort(closing.reason));
    onAbort(life.signal, unlink);
    const socket = await (this.#socket = this.#connect(request, life.signal));
    attempt.onHeader();
    try {
      for await (const event of socket.events()) yield { events: [event] };
    } catch (error) {
      // The client may have a newer token by now. If not, it gets no next ticket, which says why.
      throw hasCode(error, Code.Unauthenticated) ? new ConnectError(error.rawMessage, Code.Unavailable) : error;
    }
  }

  async #connect(request: RunRequest, signal: AbortSignal): Promise<Socket> {
    const { ticket } = await this.reach.services.keys.createTicket({ runId: this.runId, rights }, { signal });
    const query = new URLSearchParams({ ticket, afterSeq: String(request.afterSeq), types: request.types.join() });
    const socket = new Socket(this.#WebSocket, `${this.#url}?${query.toString()}`, signal);
    try {
      await socket.opened;
      return socket;
    } catch (error) {
      await this.#explain(request, signal);
      if (!signal.aborted) this.onBlocked?.();
      throw error;
    }
  }

  // A WebSocket does not say why it was refused, so this throws what a plain watch is told, if anything.
  async #explain(request: RunRequest, signal: AbortSignal): Promise<void> {
    const probe = childOf(signal);
    const stream = this.reach.services.events.watchRun(request, { signal: probe.signal });
    const timer = setTimeout(() => probe.abort(), 1000);
    try {
      await stream[Symbol.asyncIterator]().next();
    } catch (error) {
      if (!probe.signal.aborted) throw error;
    } finally {
      clearTimeout(timer);
      probe.abort();
    }
  }
}
