// A worker's table of calls, which outlasts its streams.

import type { MessageInitShape } from "@bufbuild/protobuf";
import { durationMs } from "@bufbuild/protobuf/wkt";
import type { Client } from "../client.js";
import { messageOf } from "../errors.js";
import type { Call, ResultSchema } from "../gen/runmesh/worker/v1/worker_pb.js";
import { parseJson, stringifyJson } from "../json.js";
import type { Tool } from "../tool.js";
import { abortAfter, toolCall } from "./tool-call.js";

export type Result = MessageInitShape<typeof ResultSchema>;

interface Entry {
  stop: AbortController;
  released: boolean;
  /** Not set while the call runs. */
  result?: Result;
}

// A message that broke the stream by its size would only be sent again.
const longestError = 4096;

export class Calls {
  /** Each call from its arrival until it has both ended and been released. */
  readonly #entries = new Map<string, Entry>();
  readonly #handlers = new Set<Promise<void>>();

  constructor(
    private readonly client: Client,
    private readonly workerId: string,
    private readonly tools: Map<string, Tool>,
    private readonly onResult: (result: Result) => void,
  ) {}

  get running(): string[] {
    return [...this.#entries].filter(([, entry]) => !entry.result).map(([id]) => id);
  }

  get results(): Result[] {
    return [...this.#entries.values()].flatMap(({ result }) => result ?? []);
  }

  /** Whether the server needs nothing that is here. */
  get released(): boolean {
    return [...this.#entries.values()].every(({ released }) => released);
  }

  /** Runs a call, unless the table has it already. */
  start(request: Call): void {
    const { id } = request;
    if (this.#entries.has(id)) return;
    const entry: Entry = { stop: new AbortController(), released: false };
    this.#entries.set(id, entry);
    abortAfter(entry.stop, request.timeout && durationMs(request.timeout), "the call passed its time-out");
    const handler = this.#invoke(request, entry.stop.signal).then((result) => {
      entry.stop.abort();
      entry.result = entry.released ? failure(id, "the call was released") : result;
      if (entry.released) this.#entries.delete(id);
      this.#handlers.delete(handler);
      this.onResult(entry.result);
    });
    this.#handlers.add(handler);
  }

  release(id: string): void {
    const entry = this.#entries.get(id);
    if (!entry) return;
    entry.released = true;
    entry.stop.abort(new DOMException("the call was cancelled", "AbortError"));
    if (entry.result) this.#entries.delete(id);
  }

  /** Aborts every call's signal, and resolves once the handlers have returned. */
  async stop(): Promise<void> {
    for (const { stop } of this.#entries.values()) stop.abort(new DOMException("the worker stopped", "AbortError"));
    await Promise.all(this.#handlers);
  }

  async #invoke(request: Call, signal: AbortSignal): Promise<Result> {
    const { id } = request;
    const tool = this.tools.get(request.tool);
    if (!tool)
      return failure(id, `this worker has no tool "${request.tool}"; each worker of a queue must serve all its tools`);
    try {
      const attachments: string[] = [];
      const call = toolCall({ client: this.client, workerId: this.workerId, request, signal, attachments });
      const value = await tool.invoke(parseJson(request.arguments?.text ?? "{}"), call);
      return { id, outcome: { case: "json", value: new TextEncoder().encode(jsonOf(value)) }, attachments };
    } catch (error) {
      const timedOut = signal.reason instanceof DOMException && signal.reason.name === "TimeoutError";
      return timedOut ? { id, outcome: { case: "timedOut", value: true } } : failure(id, messageOf(error));
    }
  }
}

function jsonOf(value: unknown): string {
  try {
    return stringifyJson(value);
  } catch (cause) {
    throw new Error(`the handler's result has no JSON form: ${messageOf(cause)}`, { cause });
  }
}

function failure(id: string, message: string): Result {
  return { id, outcome: { case: "error", value: message.slice(0, longestError) } };
}
