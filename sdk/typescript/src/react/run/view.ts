// What a run's events add up to. A part that an event does not change stays the same object.

import type { EventOf, RunEvent } from "../../events.js";
import type { Json } from "../../json.js";
import type { Approval, Attachment, Failure, Run } from "../../types.js";
import type { LiveText } from "./live-text.js";

export type Usage = NonNullable<Run["usage"]>;
export type Message = NonNullable<EventOf<"agent.message">["payload"]["message"]>;

export interface RunView {
  /** The number of the last event that it has, or 0. */
  seq: number;
  /** The stored events, in order. */
  events: readonly RunEvent[];
  /** By path, in the order in which they began. */
  steps: ReadonlyMap<string, StepView>;
  /** Agents and sub-agents by id, in the order in which they began. */
  agents: ReadonlyMap<string, AgentView>;
  /** The run's own pending approvals, oldest first. */
  approvals: readonly Approval[];
}

export type StepStatus = "running" | "waiting" | "retrying" | "completed" | "failed" | "skipped" | "cancelled";

export interface StepView {
  path: string;
  /** Such as "agent" or "map". */
  kind: string;
  status: StepStatus;
  attempt: number;
  startSeq: number;
  endSeq?: number;
  startTime?: Date;
  endTime?: Date;
  /** When its next attempt is due. */
  retryTime?: Date;
  /** What its expressions gave, such as a map's items. */
  input?: Json;
  output?: Json;
  /** Why it failed, or why the attempt before this one did. */
  error?: Failure;
  /** Whether the run went on after it had failed. */
  continued?: boolean;
  /** What it has consumed so far, with the steps inside. */
  usage?: Usage;
  /** The step as a program declared it. */
  definition?: Json;
  /** Its own command, tool call or child run. An agent's calls are in its transcript. */
  call?: CallView;
}

export interface AgentView {
  /** Its step's path, or for a sub-agent like "research/reader[0]". */
  id: string;
  name: string;
  step: string;
  /** The id of the agent that started it. Empty when a step did. */
  parent: string;
  model: string;
  status: "running" | "completed" | "failed" | "cancelled";
  startSeq: number;
  turns: number;
  /** What it has consumed so far, with its sub-agents. */
  usage?: Usage;
  stopReason?: string;
  error?: Failure;
  entries: readonly Entry[];
  /** What its model is writing. A message takes its place. */
  draft?: Draft;
  /** The agent that had this id in the step's attempt before. */
  earlier?: AgentView;
}

export interface Draft {
  text: string;
  thinking: string;
  /** The arguments of each tool call so far, which are not yet JSON. */
  toolInputs: readonly string[];
}

export type Entry = MessageEntry | CallView | NoteEntry;

export interface MessageEntry {
  kind: "message";
  seq: number;
  time?: Date;
  role: Message["role"];
  text: string;
  thinking: string;
  /** The message with all its parts, such as images. */
  message: Message;
}

/** Anything else that happened to an agent, such as steering, a compaction or a failed model call. */
export interface NoteEntry {
  kind: "note";
  seq: number;
  event: RunEvent;
}

/** "asked" lasts from the model's request to the first attempt, and "waiting" while a person decides. */
export type CallStatus =
  | "asked"
  | "waiting"
  | "queued"
  | "running"
  | "retrying"
  | Exclude<EventOf<"tool.completed">["payload"]["outcome"], "unspecified">;

/** A tool call or a command, as of its latest attempt. */
export interface CallView {
  kind: "tool" | "command";
  id: string;
  seq: number;
  status: CallStatus;
  attempt: number;
  /** The tool's name. Empty for a command. */
  name: string;
  /** What the agent makes it for, such as "before_tool". Empty when a step or a model asked for it. */
  purpose: string;
  arguments?: Json;
  result?: Json;
  exitCode?: number;
  error?: Failure;
  duration?: number;
  attachments: readonly Attachment[];
  /** Live output, which only those have who watched while it ran. */
  stdout?: LiveText;
  stderr?: LiveText;
  childRunId?: string;
  /** The id of the sub-agent that it started. */
  agent?: string;
  /** What hooks and people ruled on it. */
  rulings: readonly EventOf<"tool.hooked" | "approval.resolved">[];
}

/** Returns the path of the step around one, or "" at the top: "sorted" for "sorted[3].read". */
export function parentPath(path: string): string {
  return path.slice(0, Math.max(path.lastIndexOf("."), 0)).replace(/\[\d+\]$/, "");
}
