// Adds up the records of model calls.

import { timestampDate, timestampFromDate } from "@bufbuild/protobuf/wkt";
import type { CallRecord } from "runmesh/gen/runmesh/model/v1/record_pb.js";
import type { Query } from "runmesh/react";
import { Code } from "runmesh/web";
import { hasCode } from "../shell/session.js";

export interface Call {
  /** The start of the day on which it began. */
  day: number;
  model: string;
  runId: string;
  cost: number;
  tokens: number;
}

export interface Calls {
  calls: Call[];
  /** Whether there were more than `mostCalls`, so that the latest are missing. */
  partial: boolean;
}

export const mostCalls = 100_000;

/** Midnight by the browser's clock, so many days later. */
export function startOfDay(time: Date, days = 0): Date {
  return new Date(time.getFullYear(), time.getMonth(), time.getDate() + days);
}

/** Records are only ever appended, so the query keeps the full pages and asks again for just the last. */
export function callsSince(since: Date): Query<Calls> {
  const settled: Call[] = [];
  let pageToken = "";
  return async (mesh, signal) => {
    while (settled.length < mostCalls) {
      const page = await mesh.services.models.listModelCalls(
        { startTime: timestampFromDate(since), pageSize: 1000, pageToken },
        { signal },
      );
      signal.throwIfAborted();
      const calls = page.calls.map((record) => callOf(record, since));
      if (!page.nextPageToken) return { calls: [...settled, ...calls], partial: false };
      settled.push(...calls);
      pageToken = page.nextPageToken;
    }
    return { calls: settled, partial: true };
  };
}

function callOf({ startTime, model, requestedModel, runId, usage }: CallRecord, since: Date): Call {
  return {
    day: Math.max(since.getTime(), startOfDay(startTime ? timestampDate(startTime) : since).getTime()),
    model: model || requestedModel,
    runId,
    cost: usage?.costUsd ?? 0,
    tokens: usage ? Number(usage.inputTokens + usage.outputTokens) : 0,
  };
}

/** Adds the workflow of each run, which a record does not have. A deleted run's is empty. */
export function withWorkflows(query: Query<Calls>, since: Date): Query<Calls & { workflows: Map<string, string> }> {
  const workflows = new Map<string, string>();
  return async (mesh, signal) => {
    const answer = await query(mesh, signal);
    const unknown = new Set(answer.calls.map(({ runId }) => runId).filter((id) => id && !workflows.has(id)));
    if (unknown.size > 10) {
      for await (const { id, workflow } of mesh.runs({ since, signal })) {
        if (unknown.delete(id)) workflows.set(id, workflow);
        if (unknown.size === 0) break;
      }
    }
    for (const id of unknown) {
      const run = await mesh.run(id).get({ signal }).catch(orNotFound);
      workflows.set(id, run?.workflow ?? "");
    }
    return { ...answer, workflows };
  };
}

export function orNotFound(error: unknown): null {
  if (hasCode(error, Code.NotFound)) return null;
  throw error;
}

export interface Total {
  cost: number;
  tokens: number;
  count: number;
}

export function total(calls: Call[]): Total {
  const sum = (key: "cost" | "tokens") => calls.reduce((sum, call) => sum + call[key], 0);
  return { cost: sum("cost"), tokens: sum("tokens"), count: calls.length };
}

/** The totals for each value of a key, the dearest first. */
export function totalsBy<Key>(calls: Call[], keyOf: (call: Call) => Key): (Total & { key: Key })[] {
  const groups = new Map<Key, Call[]>();
  for (const call of calls) {
    const key = keyOf(call);
    const group = groups.get(key) ?? [];
    group.push(call);
    groups.set(key, group);
  }
  return [...groups]
    .map(([key, group]) => ({ key, ...total(group) }))
    .sort((a, b) => b.cost - a.cost || b.tokens - a.tokens);
}
