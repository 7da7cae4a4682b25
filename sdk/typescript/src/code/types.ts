// What a context takes and gives. Keys are spelled as in a workflow file.

import type { Json } from "../json.js";

/** A length of time, like "1.5s", "1h30m" or "7d", or a number of milliseconds. */
export type Duration = string | number;

/** How often a step is tried, and with what pauses. */
export interface Retry {
  /** The first attempt included. The default is 1. */
  attempts?: number;
  backoff?: "exponential" | "linear" | "fixed";
  /** The first pause. The default is 1s. */
  delay?: Duration;
  max_delay?: Duration;
}

/** What any named step takes. */
export interface StepOptions {
  retry?: Retry;
  /** For each attempt. The default is 5m for a tool, and otherwise none. */
  timeout?: Duration;
  /** What becomes of work that a crash cut off: it is repeated, it fails, or a person is asked. */
  on_interrupt?: "retry" | "fail" | "ask";
  /** The JSON Schema that the step's output must fit. */
  output_schema?: object;
}

/** What an agent's step takes. */
export interface AgentOptions extends StepOptions {
  attachments?: readonly Attachment[];
  /** Steps and runs that give the agent the same key continue one history. */
  conversation?: string;
  /** With "own", the agent works in a private copy of the sandbox. */
  sandbox?: "own";
}

/** What a child run's step takes. */
export interface InvokeOptions extends StepOptions {
  /** Lends the child agents of this workflow, by role. */
  agents?: Record<string, string>;
}

/** What a wait for an event takes. */
export interface WaitOptions extends StepOptions {
  /** What the event's payload must hold. */
  match?: object;
}

/** What an approval takes. */
export interface ApprovalOptions extends StepOptions {
  /** What the person needs to see to decide. */
  payload?: unknown;
  /** The names of the API keys that may decide. */
  approvers?: readonly string[];
}

/** One try at a step's function. */
export interface Attempt {
  /** Counts from 1. An attempt that a crash cut off is repeated under its own number. */
  number: number;
  /** The same for every attempt at this step, and for no other step. */
  idempotencyKey: string;
  /** Aborts when the attempt has timed out. */
  signal: AbortSignal;
}

/** A value as it is after a trip through JSON. */
export type Stored<T> = T extends Json
  ? T
  : T extends { toJSON(): infer Replaced }
    ? Replaced
    : T extends object
      ? { [Key in keyof T]: undefined extends T[Key] ? Stored<NonNullable<T[Key]>> | Nullish<T[Key]> : Stored<T[Key]> }
      : unknown extends T
        ? Json
        : null;

type Nullish<T> = Extract<T, null | undefined>;

/** A stored file. */
export interface Attachment {
  id: string;
  name: string;
  mimeType: string;
  size: number;
}

/** The run that a program is part of. */
export interface RunInfo {
  id: string;
  tenant: string;
  /** Each is in the folder $RUNMESH_FILES, under its name. */
  attachments: Attachment[];
  /** Those that a parent has lent it. */
  agents: { name: string; description: string }[];
}

/** A message of a conversation that an agent is to go on with. */
export interface Message {
  role: "user" | "assistant";
  content: string;
}

/** What an agent gave. */
export interface AgentResult<Output = Json> {
  text: string;
  /** Null unless the agent has `output: json` or an `output_schema`. */
  json: Output;
  tool_calls: Json[];
  turns: number;
  usage: Record<string, number>;
  attachments: Attachment[];
  stop_reason: string;
}

/** A person's yes. Their no is a StepError with the code "rejected". */
export interface Approval {
  approved: true;
  approver: string;
  comment: string;
  data: Json;
}

/** How much a line of the log matters. */
export type Level = "debug" | "info" | "warn" | "error";
