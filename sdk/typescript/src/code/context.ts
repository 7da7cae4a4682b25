import { format } from "node:util";

import type { Json } from "../json.js";
import type { Execution, Step } from "./execution.js";
import { Sandbox } from "./sandbox.js";
import type {
  AgentOptions,
  AgentResult,
  Approval,
  ApprovalOptions,
  Attempt,
  Duration,
  InvokeOptions,
  Level,
  Message,
  RunInfo,
  StepOptions,
  Stored,
  WaitOptions,
} from "./types.js";

/**
 * A program's way to its run. A step is journalled under its name, which no other step of the program may have.
 * One that has ended gives the same output, or throws the same StepError, each time that the program runs.
 */
export class Context {
  readonly run: RunInfo;
  readonly sandbox = new Sandbox();
  readonly #execution: Execution;

  constructor(execution: Execution, run: RunInfo) {
    this.#execution = execution;
    this.run = run;
  }

  /** Calls a function, unless it has been done, and gives its result as JSON holds that. */
  step<T>(name: string, work: (attempt: Attempt) => T, options: StepOptions = {}): Promise<Stored<Awaited<T>>> {
    if (typeof work !== "function") throw new TypeError(`the step "${name}" needs a function, like () => work()`);
    return this.#execution.named(name, { ...spelled(options), task: {} }, work) as Promise<Stored<Awaited<T>>>;
  }

  /** Gives one of the workflow's agents a prompt, or a conversation whose last message is the user's. */
  agent<Output = Json>(
    name: string,
    agent: string,
    prompt: string | readonly Message[],
    options: AgentOptions = {},
  ): Promise<AgentResult<Output>> {
    return this.#ask(name, options, { agent, [Array.isArray(prompt) ? "messages" : "prompt"]: prompt });
  }

  /** Starts a child run of a registered workflow, and gives its output. */
  invoke<Output = Json>(
    name: string,
    workflow: string,
    input: unknown = {},
    options: InvokeOptions = {},
  ): Promise<Output> {
    return this.#ask(name, options, { workflow, with: input });
  }

  /** Calls one of the workflow's tools, and gives its result. */
  tool<Result = Json>(name: string, tool: string, args: unknown = {}, options: StepOptions = {}): Promise<Result> {
    return this.#ask(name, options, { tool, with: args });
  }

  /** Waits for a length of time, which counts from when the program first asked. */
  sleep(name: string, duration: Duration): Promise<null> {
    return this.#ask(name, {}, { sleep: spelledTime(duration) });
  }

  /** Waits for an event that is sent to the run, or takes one that was, and gives its payload. */
  waitForEvent<Payload = Json>(name: string, event: string, { match, ...options }: WaitOptions = {}): Promise<Payload> {
    return this.#ask(name, options, { wait: { event, match } });
  }

  /** Waits for a person. A rejection throws a StepError with the code "rejected". */
  approval(name: string, message: string, { payload, approvers, ...options }: ApprovalOptions = {}): Promise<Approval> {
    return this.#ask(name, options, { approval: { message, payload, approvers } });
  }

  /** Sets keys of the run's metadata. Null removes one. It need not be awaited. */
  setMetadata(changes: Record<string, unknown>): Promise<void> {
    return this.#execution.note("metadata", { metadata: changes });
  }

  /** Writes a line, or any value as console.log would, to the run's events. It need not be awaited. */
  log(text: unknown, level: Level = "info"): Promise<void> {
    return this.#execution.note("log", { log: format(text), level });
  }

  /** Adds an event of the type custom.NAME to the run's. It need not be awaited. */
  emit(name: string, payload?: unknown): Promise<void> {
    return this.#execution.note("emit", { emit: { name, payload } });
  }

  #ask<Output>(name: string, options: StepOptions, step: Step): Promise<Output> {
    return this.#execution.named(name, { ...spelled(options), ...step }) as Promise<Output>;
  }
}

function spelled({ timeout, retry, ...others }: StepOptions): Step {
  return {
    ...others,
    timeout: spelledTime(timeout),
    retry: retry && { ...retry, delay: spelledTime(retry.delay), max_delay: spelledTime(retry.max_delay) },
  };
}

function spelledTime(duration: Duration | undefined): string | undefined {
  return typeof duration === "number" ? `${String(Math.ceil(duration))}ms` : duration;
}
