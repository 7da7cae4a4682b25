import { durationFromMs } from "@bufbuild/protobuf/wkt";
import { Channel, type ChannelOptions } from "./channel.js";
import { RunError } from "./errors.js";
import type { RunEvent } from "./events.js";
import { type EventsOptions, follow, past } from "./follow.js";
import { ApprovalSchema } from "./gen/runmesh/approval/v1/approval_pb.js";
import { CreateRunTokenResponseSchema, RunRight } from "./gen/runmesh/key/v1/key_pb.js";
import { type Run as RunMessage, RunSchema } from "./gen/runmesh/run/v1/run_pb.js";
import type { Json } from "./json.js";
import type { Reach } from "./line.js";
import { enumValue, jsonText, type Plain, plain } from "./plain.js";
import {
  type ApprovalRef,
  type CancelOptions,
  type DecisionOptions,
  decisionOf,
  keyOf,
  locate,
  type OnceOptions,
  type SteerOptions,
} from "./requests.js";
import { insist, persist } from "./retry.js";
import { runFiles } from "./run-files.js";
import type { Services } from "./services.js";
import { pages } from "./streams.js";
import type { Approval, Attachment, CallOptions, Run } from "./types.js";
import { Watch, type WatchOptions } from "./watch.js";

export interface RetryOptions extends OnceOptions {
  /** Replaces the model of every agent from there on. */
  model?: string;
  /** Another definition of the workflow: NAME, NAME@VERSION or NAME@DIGEST. */
  workflow?: string;
}

export interface ForkOptions extends RetryOptions {
  /** The turn of the step's agent to take again, from 0. By default the whole step runs again. */
  turn?: number;
  /** Replaces the run's input from there on. */
  input?: unknown;
  /** Keeps the step too, and replaces its output. */
  output?: unknown;
  /** Replaces the step's prompt. It holds no expressions. */
  prompt?: string;
  /** Replaces its agent's system prompt likewise. */
  system?: string;
  /** A message that the agent gets with its task, or before its next turn. */
  feedback?: string;
  /** Has the agent go on after its last turn, with the feedback, and not start afresh. */
  keepConversation?: boolean;
}

export interface TokenOptions extends CallOptions {
  /** What the token may do besides reading. */
  rights?: readonly Exclude<Plain<RunRight>, "unspecified">[];
  /** How long it lasts: 15 minutes by default, and at most a day. */
  ttlMs?: number;
}

/** One run, which any client of its tenant can reach by its id. `Output` is not checked. */
export class RunHandle<Output = Json> {
  readonly #reach: Reach;
  readonly #services: Services;

  constructor(
    reach: Reach,
    readonly id: string,
  ) {
    this.#reach = reach;
    this.#services = reach.services;
  }

  /** Returns the run as it is now. */
  async get({ signal }: CallOptions = {}): Promise<Run> {
    return runOf(await this.#services.runs.getRun({ id: this.id }, { signal }));
  }

  /** Returns the run once it has ended, even if it failed. It outlasts any outage. */
  async wait({ signal }: CallOptions = {}): Promise<Run> {
    return runOf(await persist(signal, () => this.#services.runs.waitRun({ id: this.id }, { signal })));
  }

  /** Waits, and returns the run's output. One that failed or was cancelled throws a RunError. */
  async result(options?: CallOptions): Promise<Output> {
    const run = await this.wait(options);
    if (run.status !== "completed") throw new RunError(run);
    return (run.output ?? null) as Output;
  }

  watch(options: WatchOptions = {}): Watch {
    return new Watch((signal) => follow(this.#services, this.id, { ...options, signal }), options);
  }

  /** Returns a watch over a WebSocket, which also carries commands. */
  channel(options: ChannelOptions = {}): Channel {
    return new Channel(this.#reach, this.id, options);
  }

  /** Yields the events that the run has so far, and waits for no more. */
  events(options: EventsOptions = {}): AsyncGenerator<RunEvent> {
    return past(this.#services, this.id, options);
  }

  /** Yields the files that the run and those below it make, each once, and ends after they have. */
  files({ signal }: CallOptions = {}): AsyncGenerator<Attachment> {
    return runFiles(this.#services, this.id, signal);
  }

  /** Cancels the run, with its children and its calls. It has ended once its `finally` has. */
  async cancel({ signal, reason, force }: CancelOptions = {}): Promise<Run> {
    return runOf(await insist(signal, () => this.#services.runs.cancelRun({ id: this.id, reason, force }, { signal })));
  }

  /** Keeps the run from starting anything. Its calls in flight finish. */
  async pause({ signal }: CallOptions = {}): Promise<Run> {
    return runOf(await this.#services.runs.pauseRun({ id: this.id }, { signal }));
  }

  async resume({ signal }: CallOptions = {}): Promise<Run> {
    return runOf(await this.#services.runs.resumeRun({ id: this.id }, { signal }));
  }

  /** Sends an event, which the run keeps until a `wait` step takes it. */
  async signal(event: string, payload?: unknown, options: OnceOptions = {}): Promise<Run> {
    const { signal } = options;
    const request = { id: this.id, event, payload: jsonText(payload), idempotencyKey: keyOf(options) };
    return runOf(await insist(signal, () => this.#services.runs.signalRun(request, { signal })));
  }

  /** Gives a running agent a message, which joins its conversation before its next model call. */
  async steer(text: string, { agent, signal }: SteerOptions = {}): Promise<Run> {
    return runOf(await this.#services.runs.steerRun({ id: this.id, step: agent, text }, { signal }));
  }

  /** Yields the pending approvals, oldest first: the run's own and, unless it is a child, those below it. */
  approvals({ signal }: CallOptions = {}): AsyncGenerator<Approval> {
    return pendingApprovals(this.#services, this.id, signal);
  }

  /** Returns a pending approval whole, where a listing abridges one of over 1 MiB. */
  async approval(approval: ApprovalRef, { signal }: CallOptions = {}): Promise<Approval> {
    const reply = await this.#services.approvals.getApproval(locate(this.id, approval), { signal });
    return plain(ApprovalSchema, reply.approval);
  }

  /** Lets what was asked go ahead. The first decision wins, and a later one gets FailedPrecondition. */
  approve(approval: ApprovalRef, options?: DecisionOptions): Promise<void> {
    return this.#decide("approve", approval, options);
  }

  /** Fails the step or the call. An agent's model is told the comment, and goes on. */
  reject(approval: ApprovalRef, options?: DecisionOptions): Promise<void> {
    return this.#decide("reject", approval, options);
  }

  /** Has a reviewed step run again with the comment. A tool call is approved with `data`, and rejected without. */
  revise(approval: ApprovalRef, options?: DecisionOptions): Promise<void> {
    return this.#decide("revise", approval, options);
  }

  /** Starts a run that keeps all that came before a step of this one, files too, and runs that step again. */
  async fork(step: string, options: ForkOptions = {}): Promise<RunHandle<Output>> {
    const { signal, input, output, ...changes } = options;
    const values = { input: inputText(input), output: jsonText(output), idempotencyKey: keyOf(options) };
    const request = { ...changes, ...values, id: this.id, step };
    return handleOf(this.#reach, await insist(signal, () => this.#services.runs.forkRun(request, { signal })));
  }

  /** Starts a run that keeps all that succeeded in this one, which must have failed or been cancelled. */
  async retry(options: RetryOptions = {}): Promise<RunHandle<Output>> {
    const { signal, model, workflow } = options;
    const request = { id: this.id, model, workflow, idempotencyKey: keyOf(options) };
    return handleOf(this.#reach, await insist(signal, () => this.#services.runs.retryRun(request, { signal })));
  }

  /** Makes a token for a browser, which reaches only this run and those below it. */
  async createToken({ rights = [], ttlMs, signal }: TokenOptions = {}): Promise<{ token: string; expireTime?: Date }> {
    const request = {
      runId: this.id,
      rights: rights.map((right) => enumValue(RunRight, right, "right")),
      ttl: ttlMs === undefined ? undefined : durationFromMs(ttlMs),
    };
    return plain(CreateRunTokenResponseSchema, await this.#services.keys.createRunToken(request, { signal }));
  }

  /** Removes a run that has ended, with its children and its files. */
  async delete({ signal }: CallOptions = {}): Promise<void> {
    await this.#services.runs.deleteRun({ id: this.id }, { signal });
  }

  async #decide(verb: "approve" | "reject" | "revise", approval: ApprovalRef, options: DecisionOptions = {}) {
    await this.#services.approvals[verb](decisionOf(this.id, approval, options), { signal: options.signal });
  }
}

export async function* pendingApprovals(services: Services, runId: string, signal?: AbortSignal) {
  for await (const page of pages((pageToken) => services.approvals.listApprovals({ runId, pageToken }, { signal }))) {
    for (const approval of page.approvals) yield plain(ApprovalSchema, approval);
  }
}

/** A bare string stands for `{message}`. */
export function inputText(input: unknown): { text: string } | undefined {
  return jsonText(typeof input === "string" ? { message: input } : input);
}

export function handleOf<Output>(reach: Reach, reply: { run?: RunMessage }): RunHandle<Output> {
  return new RunHandle(reach, reply.run?.id ?? "");
}

function runOf(reply: { run?: RunMessage }): Run {
  return plain(RunSchema, reply.run);
}
