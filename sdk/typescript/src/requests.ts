// What a run is asked to do, whether by a call or over a channel.

import { jsonText } from "./plain.js";
import { randomId } from "./retry.js";
import type { CallOptions } from "./types.js";

/** The options of a call that is repeated for ten seconds while the server is unavailable, and takes effect once. */
export interface OnceOptions extends CallOptions {
  /** Makes it safe to call again, even from another process. The default is random, and covers only this call. */
  idempotencyKey?: string;
}

export interface CancelOptions extends CallOptions {
  /** Goes into the run's events. */
  reason?: string;
  /** Cancels the run's `finally` too. */
  force?: boolean;
}

export interface SteerOptions extends CallOptions {
  /** A step's path or a sub-agent's id. It may be left out while just one agent step is under way. */
  agent?: string;
}

export interface DecisionOptions extends CallOptions {
  /** Goes into the step's output or error. A model is told it as a reason, a revision or an answer. */
  comment?: string;
  /** An `approval` step's data, the answer to a question, or what replaces a tool call's arguments or result. */
  data?: unknown;
}

/** An approval's id, or anything that has it. With a `runId` it may be of a run below this one. */
export type ApprovalRef = string | { id: string; runId?: string };

// An empty key would mean none to the server, and so let a repeated request take effect twice.
export function keyOf({ idempotencyKey = "" }: OnceOptions): string {
  return idempotencyKey || randomId();
}

export function locate(runId: string, approval: ApprovalRef): { runId: string; id: string } {
  if (typeof approval === "string") return { runId, id: approval };
  return { runId: approval.runId ?? runId, id: approval.id };
}

export function decisionOf(runId: string, approval: ApprovalRef, { comment, data }: DecisionOptions) {
  return { ...locate(runId, approval), comment, data: jsonText(data) };
}
