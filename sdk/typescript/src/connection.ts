// The transport under every call. It adds the token, can be closed, and makes errors uniform.

import { Code, ConnectError, type Transport } from "@connectrpc/connect";
import { childOf, onAbort } from "./abort.js";

/** A bearer token, or a function that gives the current one before each call. */
export type Token = string | (() => string | Promise<string>);

export interface ConnectionOptions {
  /** Goes with every call. By default there is none, for a transport that adds its own. */
  token?: Token;
  /** Says what to check when a server has never answered. */
  advise?: (error: ConnectError) => string;
  /** Frees what the transport holds, when the client is closed. */
  onClose?: () => void;
}

// Of the errors that Connect makes up itself, those that another attempt would only repeat.
const lasting = /^((serialize|parse) binary|HTTP \d|unsupported content type|The fetch API)/;

export class Connection implements Transport {
  readonly #calls = new Set<AbortController>();
  readonly #life = new AbortController();
  #answered = false;

  constructor(
    private readonly transport: Transport,
    private readonly options: ConnectionOptions,
  ) {}

  get closed(): boolean {
    return this.closing.aborted;
  }

  /** Is aborted by `close`. */
  get closing(): AbortSignal {
    return this.#life.signal;
  }

  close(): void {
    this.#life.abort(closedError());
    for (const call of this.#calls) call.abort(closedError());
    this.options.onClose?.();
  }

  unary: Transport["unary"] = (method, signal, timeout, header, input, context) =>
    this.call(signal, header, (signal, header) =>
      this.transport.unary(method, signal, timeout, header, input, context),
    );

  stream: Transport["stream"] = async (method, signal, timeout, header, input, context) => {
    const headers = await this.#authorize(header);
    const call = this.#begin(signal);
    try {
      const requests = abortOnFailure(input, call);
      const response = await this.transport.stream(method, call.signal, timeout, headers, requests, context);
      this.#answered = true;
      return { ...response, message: this.#relay(response.message, call) };
    } catch (error) {
      throw this.#end(call, error);
    }
  };

  /** Makes a request with one reply, by any means. */
  async call<T>(
    signal: AbortSignal | undefined,
    header: HeadersInit | undefined,
    send: (signal: AbortSignal, headers: Headers) => Promise<T>,
  ): Promise<T> {
    const headers = await this.#authorize(header);
    const call = this.#begin(signal);
    try {
      const reply = await send(call.signal, headers);
      this.#answered = true;
      call.abort();
      return reply;
    } catch (error) {
      throw this.#end(call, error);
    }
  }

  async #authorize(header: HeadersInit | undefined): Promise<Headers> {
    const { token } = this.options;
    const headers = new Headers(header);
    if (token !== undefined && !headers.has("authorization")) {
      // A token that was read from a file may have its line break, or a byte order mark.
      headers.set("authorization", `Bearer ${(typeof token === "string" ? token : await token()).trim()}`);
    }
    return headers;
  }

  #begin(signal: AbortSignal | undefined): AbortController {
    signal?.throwIfAborted();
    if (this.closed) throw closedError();
    const call = childOf(signal);
    this.#calls.add(call);
    onAbort(call.signal, () => this.#calls.delete(call));
    return call;
  }

  async *#relay<T>(messages: AsyncIterable<T>, call: AbortController): AsyncGenerator<T> {
    try {
      yield* messages;
      call.abort();
    } catch (error) {
      throw this.#end(call, error);
    }
  }

  // Connect gives a broken connection any of several codes. Here it is Unavailable, as in gRPC.
  #end(call: AbortController, cause: unknown): unknown {
    if (call.signal.aborted) return call.signal.reason;
    call.abort();
    const error = ConnectError.from(cause);
    const refused = error.metadata.has("grpc-status");
    this.#answered ||= refused;
    if (refused || error.code === Code.DeadlineExceeded || lasting.test(error.rawMessage)) return error;
    const advice = this.#answered ? undefined : this.options.advise?.(error);
    const message = [error.rawMessage.trim(), advice].filter(Boolean).join("; ");
    return new ConnectError(message, Code.Unavailable, undefined, undefined, error);
  }
}

function closedError(): ConnectError {
  return new ConnectError("the client is closed", Code.Canceled);
}

// Makes a failure to read the requests the call's own error, so that it is not taken for an outage.
function abortOnFailure<T>(requests: AsyncIterable<T>, call: AbortController): AsyncIterable<T> {
  const source = requests[Symbol.asyncIterator]();
  onAbort(call.signal, () => void source.return?.().catch(() => undefined));
  const next = () =>
    source.next().catch((error: unknown) => {
      call.abort(error);
      throw error;
    });
  // Connect insists on `throw`, by which it tells of the call's failure. The source need not hear of that.
  const stop = () => Promise.resolve({ done: true, value: undefined } as const);
  return { [Symbol.asyncIterator]: () => ({ next, throw: stop }) };
}
