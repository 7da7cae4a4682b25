import type { RunEvent } from "../../events.js";
import { Edit, type Folded, sum } from "./edit.js";
import { foldAgent } from "./fold-agents.js";
import { foldCall } from "./fold-calls.js";
import { foldStep } from "./fold-steps.js";
import { parentPath } from "./view.js";

export const emptyView: Folded = {
  seq: 0,
  events: [],
  steps: new Map(),
  agents: new Map(),
  approvals: [],
  speeches: new Map(),
};

/** Returns the view after more events and deltas, and leaves the given one as it is. What it already has is ignored. */
export function fold(view: Folded, events: Iterable<RunEvent>): Folded {
  const edit = new Edit(view);
  for (const event of events) {
    if (event.seq !== undefined) {
      if (event.seq <= edit.view.seq) continue;
      const stored = edit.list(edit.view.events);
      stored.push(event);
      Object.assign(edit.view, { seq: event.seq, events: stored });
    }
    foldApproval(edit, event);
    foldStep(edit, event);
    foldAgent(edit, event);
    foldCall(edit, event);
    foldUsage(edit, event);
  }
  return edit.view;
}

function foldApproval(edit: Edit, event: RunEvent): void {
  if (event.type !== "approval.requested" && event.type !== "approval.resolved") return;
  // A fork asks again under the same id.
  edit.view.approvals = edit.view.approvals.filter(({ id }) => id !== event.payload.id);
  if (event.type === "approval.resolved") return;
  const { runId, workflow, step, agent, time } = event;
  edit.approvals.push({ ...event.payload, runId, workflow, step, agent, createTime: time, abridged: false });
}

function foldUsage(edit: Edit, { call, payload, step: path, agent: id }: RunEvent): void {
  const usage = call && "usage" in payload ? payload.usage : undefined;
  if (!usage) return;
  for (let step = edit.step(path); step; step = edit.step(parentPath(step.path))) step.usage = sum(step.usage, usage);
  for (let agent = edit.agent(id); agent; agent = edit.agent(agent.parent)) agent.usage = sum(agent.usage, usage);
}
