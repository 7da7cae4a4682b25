import type { RunEvent } from "../../events.js";
import type { Edit } from "./edit.js";
import { extend } from "./live-text.js";
import type { CallStatus, CallView } from "./view.js";

export function newCall(kind: CallView["kind"], id: string, seq: number): CallView {
  return { kind, id, seq, status: "asked", attempt: 0, name: "", purpose: "", attachments: [], rulings: [] };
}

/** Keeps a tool call or a command up to date, in its agent's transcript or else in its step. */
export function foldCall(edit: Edit, event: RunEvent): void {
  const spawned = event.type === "agent.spawned" ? event.payload : undefined;
  const id = spawned?.callId ?? event.call?.id;
  const change = id && changeOf(event);
  if (!change) return;
  // These may be about a model call, which has no entry, so they make none.
  const mayBegin = event.type.startsWith("tool.") || event.type.startsWith("sandbox.");
  const apply = (known: CallView | undefined): CallView | undefined => {
    const kind = event.type.startsWith("sandbox.") ? "command" : "tool";
    const call = known ?? (mayBegin ? newCall(kind, id, event.seq ?? 0) : undefined);
    return call && { ...call, ...change(call) };
  };

  const agent = edit.agent(spawned?.parent ?? event.agent);
  if (!agent) {
    const step = edit.step(event.step);
    if (step) step.call = apply(step.call?.id === id ? step.call : undefined) ?? step.call;
    return;
  }
  const index = agent.entries.findLastIndex((entry) => "id" in entry && entry.id === id);
  const call = apply(agent.entries[index] as CallView | undefined);
  if (call) edit.entries(agent)[index < 0 ? agent.entries.length : index] = call;
}

const noOutput = { stdout: undefined, stderr: undefined };

function changeOf(event: RunEvent): ((call: CallView) => Partial<CallView>) | undefined {
  const attempt = event.call?.attempt ?? 0;
  const begun = { attempt, ...noOutput, error: undefined, result: undefined, duration: undefined };
  switch (event.type) {
    case "tool.queued":
    case "tool.started": {
      const { name, purpose, childRunId, arguments: given } = event.payload;
      const status = event.type === "tool.queued" ? "queued" : "running";
      return (call) => ({ ...begun, status, name, purpose, childRunId, arguments: given ?? call.arguments });
    }
    case "sandbox.command_started":
      return () => ({ ...begun, status: "running" });
    case "tool.completed": {
      const { outcome, result, attachments, duration } = event.payload;
      return () => ({ status: statusOf(outcome), result, attachments, duration });
    }
    case "sandbox.command_completed": {
      const { exitCode, result, attachments, duration } = event.payload;
      return () => ({ status: exitCode === 0 ? "succeeded" : "failed", exitCode, result, attachments, duration });
    }
    case "tool.failed":
    case "sandbox.command_failed": {
      const { name, outcome, error, duration, retryTime } = event.payload;
      return (call) => ({
        status: retryTime ? "retrying" : statusOf(outcome),
        name: call.name || name,
        error,
        duration,
      });
    }
    case "tool.hooked":
      return (call) => ({ rulings: [...call.rulings, event] });
    case "approval.requested":
      return () => ({ status: "waiting" });
    case "approval.resolved":
      return (call) => ({ status: statusAfterDecision(call), rulings: [...call.rulings, event] });
    case "agent.spawned":
      return () => ({ agent: event.agent });
    case "delta.stdout":
    case "delta.stderr": {
      const track = event.type === "delta.stdout" ? "stdout" : "stderr";
      const { offset, data } = event.payload;
      return (call) => (call.attempt === attempt ? { [track]: extend(call[track], offset, data) } : {});
    }
    case "delta.reset":
      return (call) => (call.attempt === attempt ? noOutput : {});
    default:
      return undefined;
  }
}

function statusOf(outcome: CallStatus | "unspecified"): CallStatus {
  return outcome === "unspecified" ? "failed" : outcome;
}

// A person may be asked before a call, in the middle of a runtime's, or about how one ended.
function statusAfterDecision(call: CallView): CallStatus {
  if (call.status !== "waiting") return call.status;
  if (call.duration !== undefined) return call.error ? "failed" : "succeeded";
  return call.attempt > 0 ? "running" : "asked";
}
