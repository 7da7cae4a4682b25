import type { Approval } from "../../types.js";
import type { LiveText } from "./live-text.js";
import type { AgentView, Entry, RunView, StepView, Usage } from "./view.js";

/** The deltas of the attempt that speaks for an agent: a model call's, or a runtime's. */
export interface Speech {
  call: string;
  attempt: number;
  text?: LiveText;
  thinking?: LiveText;
  toolInputs: readonly (LiveText | undefined)[];
  /** How much of each is in messages by now. A runtime says many in one attempt. */
  saidText: number;
  saidThinking: number;
}

/** A view with what the fold needs in order to go on from it. */
export interface Folded extends RunView {
  speeches: ReadonlyMap<string, Speech>;
}

/** Changes a view without touching it. Each part is copied once, however many events of a batch change it. */
export class Edit {
  readonly view: Folded;
  readonly #copies = new Set<object>();

  constructor(view: Folded) {
    this.view = { ...view };
  }

  get steps(): Map<string, StepView> {
    return (this.view.steps = this.#map(this.view.steps));
  }

  get agents(): Map<string, AgentView> {
    return (this.view.agents = this.#map(this.view.agents));
  }

  get speeches(): Map<string, Speech> {
    return (this.view.speeches = this.#map(this.view.speeches));
  }

  get approvals(): Approval[] {
    return (this.view.approvals = this.list(this.view.approvals));
  }

  /** Returns a step that may be changed. */
  step(path: string): StepView | undefined {
    return this.view.steps.has(path) ? this.#member(this.steps, path) : undefined;
  }

  /** Returns an agent that may be changed. */
  agent(id: string): AgentView | undefined {
    return this.view.agents.has(id) ? this.#member(this.agents, id) : undefined;
  }

  entries(agent: AgentView): Entry[] {
    return (agent.entries = this.list(agent.entries));
  }

  list<T>(items: readonly T[]): T[] {
    return this.#copies.has(items) ? (items as T[]) : this.#keep([...items]);
  }

  #map<T>(items: ReadonlyMap<string, T>): Map<string, T> {
    return this.#copies.has(items) ? (items as Map<string, T>) : this.#keep(new Map(items));
  }

  #member<T extends object>(items: Map<string, T>, key: string): T | undefined {
    const item = items.get(key);
    if (item && !this.#copies.has(item)) items.set(key, this.#keep({ ...item }));
    return items.get(key);
  }

  #keep<T extends object>(copy: T): T {
    this.#copies.add(copy);
    return copy;
  }
}

export function sum(before: Usage | undefined, more: Usage): Usage {
  if (!before) return more;
  return {
    inputTokens: before.inputTokens + more.inputTokens,
    outputTokens: before.outputTokens + more.outputTokens,
    cacheReadTokens: before.cacheReadTokens + more.cacheReadTokens,
    cacheWriteTokens: before.cacheWriteTokens + more.cacheWriteTokens,
    costUsd: before.costUsd + more.costUsd,
  };
}
