// Finds the files that a run makes, in its events.

import { Code } from "@connectrpc/connect";
import { hasCode } from "./errors.js";
import { follow } from "./follow.js";
import type { Services } from "./services.js";
import type { Attachment } from "./types.js";

export async function* runFiles(services: Services, runId: string, signal?: AbortSignal): AsyncGenerator<Attachment> {
  // A `delegate` call hands on its sub-agent's files.
  const seen = new Set<string>();
  for await (const file of madeBy(services, runId, signal)) {
    const key = `${file.id}/${file.name}`;
    if (!seen.has(key)) yield file;
    seen.add(key);
  }
}

async function* madeBy(services: Services, runId: string, signal?: AbortSignal): AsyncGenerator<Attachment> {
  const errands = new Set<string>();
  const children: string[] = [];
  // A child of a fork's source counts only if the fork keeps its result. Any other may still be running.
  const sourcesChildren = new Map<string, string>();
  const types = ["tool.started", "tool.completed", "sandbox.command_completed"] as const;
  for await (const event of follow(services, runId, { types, signal })) {
    const call = event.call?.id ?? "";
    if (event.type === "sandbox.command_completed") {
      yield* event.payload.attachments;
    } else if (event.type === "tool.started") {
      const { purpose, childRunId } = event.payload;
      if (purpose) errands.add(call);
      else if (childRunId && event.inherited) sourcesChildren.set(call, childRunId);
      else if (childRunId) children.push(childRunId);
    } else if (event.type === "tool.completed" && !errands.has(call) && event.payload.name !== "read_file") {
      yield* event.payload.attachments;
      const child = sourcesChildren.get(call);
      if (child && event.inherited) children.push(child);
    }
  }
  for (const child of children) {
    try {
      yield* madeBy(services, child, signal);
    } catch (error) {
      // A child that was refused, or cancelled before it began, is no run.
      if (!hasCode(error, Code.NotFound)) throw error;
    }
  }
}
