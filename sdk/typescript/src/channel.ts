import { Line, type Reach } from "./line.js";
import { jsonText } from "./plain.js";
import {
  type ApprovalRef,
  type CancelOptions,
  type DecisionOptions,
  decisionOf,
  keyOf,
  type OnceOptions,
  type SteerOptions,
} from "./requests.js";
import type { Command, WebSocketClass } from "./socket.js";
import type { CallOptions } from "./types.js";
import { Watch, type WatchOptions } from "./watch.js";

export interface ChannelOptions extends WatchOptions {
  /** The default is the global one, which Node has from version 22. */
  WebSocket?: WebSocketClass;
  /** Is told each time that the server takes a plain watch but no WebSocket, as behind some proxies. It tries again. */
  onBlocked?: () => void;
}

/**
 * A watch over a WebSocket, which also carries commands. A command starts it, as a listener does.
 *
 * A command waits for a connection for ten seconds. If that breaks before the reply, `cancel`, `input` and
 * `ping` are sent again. The others reject with Unavailable, and may have taken effect.
 */
export class Channel extends Watch {
  readonly #line: Line;
  readonly #runId: string;

  constructor(reach: Reach, runId: string, options: ChannelOptions) {
    const line = new Line(reach, runId, options.WebSocket, options.onBlocked);
    super((signal) => line.follow({ ...options, signal }), options);
    this.#line = line;
    this.#runId = runId;
  }

  /** Cancels the run, with its children and its calls. */
  cancel({ reason, force, signal }: CancelOptions = {}): Promise<void> {
    return this.#send({ case: "cancel", value: { reason, force } }, signal);
  }

  /** Lets what was asked go ahead. The first decision wins, and a later one gets FailedPrecondition. */
  approve(approval: ApprovalRef, options: DecisionOptions = {}): Promise<void> {
    return this.#decide("approve", approval, options);
  }

  /** Fails the step or the call. An agent's model is told the comment, and goes on. */
  reject(approval: ApprovalRef, options: DecisionOptions = {}): Promise<void> {
    return this.#decide("reject", approval, options);
  }

  /** Has a reviewed step run again with the comment. A tool call is approved with `data`, and rejected without. */
  revise(approval: ApprovalRef, options: DecisionOptions = {}): Promise<void> {
    return this.#decide("revise", approval, options);
  }

  /** Sends an event, which the run keeps until a `wait` step takes it. */
  async input(event: string, payload?: unknown, options: OnceOptions = {}): Promise<void> {
    const value = { event, payload: jsonText(payload), idempotencyKey: keyOf(options) };
    await this.#send({ case: "input", value }, options.signal);
  }

  /** Gives a running agent a message, which joins its conversation before its next model call. */
  steer(text: string, { agent, signal }: SteerOptions = {}): Promise<void> {
    return this.#send({ case: "steer", value: { step: agent, text } }, signal);
  }

  /** Resolves once the server has answered. */
  ping({ signal }: CallOptions = {}): Promise<void> {
    return this.#send({ case: "ping", value: {} }, signal);
  }

  async #decide(verb: "approve" | "reject" | "revise", approval: ApprovalRef, options: DecisionOptions) {
    await this.#send({ case: verb, value: decisionOf(this.#runId, approval, options) }, options.signal);
  }

  async #send(command: Command, signal: AbortSignal | undefined): Promise<void> {
    const done = this.done();
    try {
      await this.#line.send(command, ["cancel", "input", "ping"].includes(command.case ?? ""), signal);
    } catch (error) {
      // The caller hears of the watch's failure here, so that is no unhandled rejection too.
      if (this.#line.endsWith(error)) done.catch(() => undefined);
      throw error;
    }
  }
}
