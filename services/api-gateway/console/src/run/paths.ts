// Finds steps by path. A path may leave indexes out: "sorted.read" stands for the step in every item.

import { parentPath, type StepStatus, type StepView } from "runmesh/react";

export function withoutIndexes(path: string): string {
  return path.replace(/\[\d+\]/g, "");
}

export function isRepeated(kind: string): boolean {
  return kind === "map" || kind === "loop";
}

/** Returns the item or pass of a step that a path lies in: 3 for "sorted[3].read" in "sorted". */
export function indexIn(outer: string, path: string): number | undefined {
  return path.startsWith(`${outer}[`) ? parseInt(path.slice(outer.length + 1)) : undefined;
}

/** A program's name for a step may be any text, which its path cannot hold. */
export function nameOf({ path, definition }: StepView): string {
  const declared = (definition as { id?: unknown } | null | undefined)?.id;
  return typeof declared === "string" ? declared : path.slice(path.lastIndexOf(".") + 1);
}

export function isOpen(status: StepStatus): boolean {
  return status === "running" || status === "waiting" || status === "retrying";
}

/** One item of a map, or one pass of a loop. */
export interface Item {
  path: string;
  index: number;
  status: StepStatus | "pending";
  steps: readonly StepView[];
}

export class StepIndex {
  readonly #byTemplate = new Map<string, StepView[]>();
  readonly #byParent = new Map<string, StepView[]>();

  constructor(readonly steps: ReadonlyMap<string, StepView>) {
    for (const step of steps.values()) {
      append(this.#byTemplate, withoutIndexes(step.path), step);
      const parent = parentPath(step.path);
      // Handlers have paths like "finally.tidy", with no step around them.
      append(this.#byParent, steps.has(parent) ? parent : "", step);
    }
  }

  /** Returns the steps directly inside one, or with "" those at the top. */
  inside(path: string): readonly StepView[] {
    return this.#byParent.get(path) ?? [];
  }

  matching(pattern: string): readonly StepView[] {
    const exact = this.steps.get(pattern);
    if (exact) return [exact];
    const parts = pattern.split(".");
    const fits = (part: string, depth: number) => part === parts[depth] || withoutIndexes(part) === parts[depth];
    return (this.#byTemplate.get(withoutIndexes(pattern)) ?? []).filter(({ path }) => path.split(".").every(fits));
  }

  /** Returns a map's items, with those that have not begun, or a loop's passes. */
  items(step: StepView): Item[] {
    const byIndex = new Map<number, StepView[]>();
    let count = step.kind === "map" && Array.isArray(step.input) ? step.input.length : 0;
    for (const inner of this.inside(step.path)) {
      const index = indexIn(step.path, inner.path) ?? 0;
      append(byIndex, index, inner);
      count = Math.max(count, index + 1);
    }
    return Array.from({ length: count }, (_, index) => {
      const steps = byIndex.get(index) ?? [];
      return { path: `${step.path}[${index}]`, index, steps, status: statusOfAll(steps) };
    });
  }
}

const byUrgency = ["waiting", "retrying", "running", "failed", "cancelled", "completed", "skipped"] as const;

/** Returns the status that tells most of several steps. */
export function statusOfAll(steps: readonly StepView[]): Item["status"] {
  const statuses = new Set(steps.map(({ status, continued }) => (continued ? "completed" : status)));
  return byUrgency.find((status) => statuses.has(status)) ?? "pending";
}

/** Counts the statuses that occur. */
export function tally(things: readonly { status: Item["status"] }[]): [Item["status"], number][] {
  const order = ["completed", "failed", "cancelled", "running", "retrying", "waiting", "skipped", "pending"] as const;
  return order
    .map((status): [Item["status"], number] => [status, things.filter((thing) => thing.status === status).length])
    .filter(([, count]) => count > 0);
}

export function costOf(steps: readonly StepView[]): number {
  return steps.reduce((cost, step) => cost + (step.usage?.costUsd ?? 0), 0);
}

/** Returns when the first of some steps began and the last ended, where an open one lasts until `now`. */
export function spanOf(steps: readonly StepView[], now: number): { start: number; end: number } {
  return {
    start: steps.reduce((start, step) => Math.min(start, step.startTime?.getTime() ?? now), Infinity),
    end: steps.reduce((end, step) => Math.max(end, step.endTime?.getTime() ?? now), -Infinity),
  };
}

function append<Key, Value>(lists: Map<Key, Value[]>, key: Key, value: Value): void {
  const list = lists.get(key);
  if (list) list.push(value);
  else lists.set(key, [value]);
}
