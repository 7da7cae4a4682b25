import type { EventOf, RunEvent } from "../../events.js";
import type { Edit } from "./edit.js";
import type { StepView } from "./view.js";

const waitingKinds = new Set(["approval", "sleep", "wait"]);
// A program is not among them, since it may keep the steps that it had done.
const containers = new Set(["sequence", "parallel", "branch", "loop", "map"]);

export function foldStep(edit: Edit, event: RunEvent): void {
  const { step: path, time, seq = 0 } = event;
  const change = (changes: Partial<StepView>) => Object.assign(edit.step(path) ?? {}, changes);
  const fresh = () => ({ path, attempt: 0, startSeq: seq, startTime: time });
  const end = { endSeq: seq, endTime: time };
  switch (event.type) {
    case "step.declared":
      edit.steps.set(path, { ...fresh(), kind: "", status: "running", definition: event.payload.definition });
      break;
    case "step.started":
      start(edit, event);
      break;
    case "step.skipped":
      edit.steps.set(path, { ...fresh(), kind: event.payload.kind, status: "skipped", ...end });
      break;
    case "step.retrying":
      change({ status: "retrying", error: event.payload.error, retryTime: event.payload.retryTime });
      break;
    case "step.completed":
      change({ status: "completed", ...end, output: event.payload.output, error: undefined });
      break;
    case "step.failed":
      // A step whose `if` or input cannot be evaluated fails without having started.
      if (!edit.view.steps.has(path)) edit.steps.set(path, { ...fresh(), kind: "", status: "failed" });
      change({ status: "failed", ...end, error: event.payload.error, continued: event.payload.continued });
      break;
    case "step.cancelled":
      change({ status: "cancelled", ...end });
      break;
    case "approval.requested":
      change({ status: "waiting" });
      break;
    case "approval.resolved":
      if (edit.view.steps.get(path)?.status !== "waiting") break;
      if (!edit.view.approvals.some(({ step }) => step === path)) change({ status: "running" });
      break;
    default:
  }
}

function start(edit: Edit, { step: path, time, seq = 0, payload }: EventOf<"step.started">): void {
  const { kind, attempt, input } = payload;
  const before = edit.view.steps.get(path);
  if (before && containers.has(kind)) {
    for (const inner of edit.view.steps.keys()) {
      if (inner.startsWith(`${path}.`) || inner.startsWith(`${path}[`)) edit.steps.delete(inner);
    }
  }
  const kept = attempt > 1 ? before : undefined;
  edit.steps.set(path, {
    path,
    kind,
    attempt,
    input,
    status: waitingKinds.has(kind) ? "waiting" : "running",
    startSeq: kept?.startSeq ?? seq,
    startTime: kept?.startTime ?? time,
    usage: kept?.usage,
    error: kept?.error,
    definition: before?.definition,
  });
}
