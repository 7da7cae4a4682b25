// Builds the steps of a workflow. Objects that go into the file as they are have the file's own keys.

import type * as file from "../gen/workflow.js";
import { jsonSchema, type Schema } from "../schema.js";
import { celOf, type Condition, conditionOf, expr } from "./expression.js";

/** Steps from `step`, or as a file has them. */
export type Steps = readonly (StepBuilder | (file.Step & { lacksKind?: never }))[];

/** What a kind of step takes beside its own key. */
type Options<Kind, Keys extends keyof Kind> = Kind extends unknown ? Omit<Kind, Keys> : never;

/** A case of a branch. One with no condition always matches. */
export interface Case {
  when?: Condition;
  do: Steps;
}

export function buildSteps(steps: Steps): file.Step[] {
  return steps.map((step) => {
    if (step instanceof StepKinds) throw new TypeError(`the step "${step.id}" has no kind; call one, such as .run(…)`);
    return step instanceof StepBuilder ? step.toJSON() : step;
  });
}

/** A step. Each method returns a new one, so a step can be shared and varied. */
export class StepBuilder {
  readonly #step: file.Step;

  constructor(step: file.Step) {
    this.#step = step;
  }

  get id(): string {
    return String(this.#step.id);
  }

  /** Returns the expression for the step's output, or for a path in it like "items[0].name". */
  output(path = ""): string {
    return expr(`steps[${JSON.stringify(this.id)}]${/^(\[|$)/.test(path) ? "" : "."}${path}`);
  }

  /** Follows these steps of its list, and not the one above it. With none it starts at once. */
  dependsOn(...steps: (string | StepBuilder)[]): StepBuilder {
    const ids = steps.map((step) => (typeof step === "string" ? step : step.id));
    return this.#with({ needs: [...(this.#step.needs ?? []), ...ids] });
  }

  /** Skips the step unless this holds, and any earlier `when` and `unless` too. */
  when(condition: Condition): StepBuilder {
    const earlier = this.#step.if;
    return this.#with({
      if: conditionOf(earlier === undefined ? condition : `(${celOf(earlier)}) && (${celOf(condition)})`),
    });
  }

  /** Skips the step if this holds. */
  unless(condition: Condition): StepBuilder {
    return this.when(`!(${celOf(condition)})`);
  }

  /** A number stands for that many attempts. */
  retry(retry: number | file.Retry): StepBuilder {
    return this.#with({ retry: typeof retry === "number" ? { attempts: retry } : buildRetry(retry) });
  }

  /** Bounds each attempt, with a duration like "30s". */
  timeout(timeout: string): StepBuilder {
    return this.#with({ timeout });
  }

  /** Makes a failure the output `{error}`. */
  continueOnError(): StepBuilder {
    return this.#with({ continue_on_error: true });
  }

  onInterrupt(action: NonNullable<file.StepCommon["on_interrupt"]>): StepBuilder {
    return this.#with({ on_interrupt: action });
  }

  outputSchema(schema: Schema): StepBuilder {
    return this.#with({ output_schema: jsonSchema(schema) });
  }

  /** Has a person review the output: always, or when a condition on `output` holds. */
  review(condition: Condition = true): StepBuilder {
    return this.#with({ review: conditionOf(condition) });
  }

  /** Works in a private copy of the run's sandbox. */
  ownSandbox(): StepBuilder {
    return this.#with({ sandbox: "own" });
  }

  label(label: string): StepBuilder {
    return this.#with({ label });
  }

  group(group: string): StepBuilder {
    return this.#with({ group });
  }

  toJSON(): file.Step {
    return this.#step;
  }

  #with(change: Partial<file.StepCommon>): StepBuilder {
    return new StepBuilder({ ...this.#step, ...change });
  }
}

/** A step that has its id, and is yet to be given its kind. */
export class StepKinds {
  // Without this, its `id` and `set` would pass for a step.
  declare readonly lacksKind: true;

  constructor(readonly id: string) {}

  set(value: unknown): StepBuilder {
    return this.#of({ set: value ?? null });
  }

  /** Runs a script in the sandbox. Values reach it through `env` or `stdin`, never as expressions in its text. */
  run(script: string, options?: Options<file.RunStep, "run">): StepBuilder {
    return this.#of({ run: script, ...options });
  }

  tool(tool: string | { name: string }, input?: unknown): StepBuilder {
    return this.#of({ tool: typeof tool === "string" ? tool : tool.name, with: input });
  }

  /** Gives an agent a task. A string stands for `{prompt}`. */
  agent(name: string, task: string | Options<file.AgentStep, "agent">): StepBuilder {
    return this.#of({ agent: name, ...(typeof task === "string" ? { prompt: task } : task) });
  }

  /** Runs a program that is already bundled, as `runmesh register` does it. */
  code(program: file.CodeStep["code"], input?: unknown): StepBuilder {
    return this.#of({ code: program, with: input });
  }

  /** Starts a child run, by default with this run's input. */
  workflow(ref: string, input?: unknown, options?: Options<file.WorkflowStep, "workflow" | "with">): StepBuilder {
    return this.#of({ workflow: ref, with: input, ...options });
  }

  sequence(steps: Steps): StepBuilder {
    return this.#of({ sequence: buildSteps(steps) });
  }

  parallel(steps: Steps, options?: Options<file.ParallelStep, "parallel">): StepBuilder {
    return this.#of({ parallel: buildSteps(steps), ...options });
  }

  /** Runs the first case that matches. */
  branch(cases: readonly Case[]): StepBuilder {
    return this.#of({ branch: cases.map((each) => ({ when: conditionOf(each.when), do: buildSteps(each.do) })) });
  }

  /** Repeats steps `while` or `until` a condition holds, or some `times`. */
  loop(loop: file.LoopStep["loop"], steps: Steps): StepBuilder {
    const conditions = { while: conditionOf(loop.while), until: conditionOf(loop.until) };
    return this.#of({ loop: { ...loop, ...conditions } as typeof loop, do: buildSteps(steps) });
  }

  /** Runs steps for each item of a list, or of the list that an expression gives. */
  map(items: file.MapStep["map"], steps: Steps, options?: Options<file.MapStep, "map" | "do">): StepBuilder {
    return this.#of({ map: items, ...options, do: buildSteps(steps) });
  }

  approval(message: string, options?: Options<file.ApprovalStep["approval"], "message">): StepBuilder {
    return this.#of({ approval: { message, ...options } });
  }

  /** Waits for an event that is sent to the run. */
  wait(event: string, options?: Options<file.WaitStep["wait"], "event">): StepBuilder {
    return this.#of({ wait: { event, ...options } });
  }

  /** Waits for a duration like "1h30m". */
  sleep(duration: string): StepBuilder {
    return this.#of({ sleep: duration });
  }

  /** Adds an event of the type `custom.NAME`. */
  emit(name: string, payload?: unknown): StepBuilder {
    return this.#of({ emit: { name, payload } });
  }

  log(text: string, options?: Options<file.LogStep, "log">): StepBuilder {
    return this.#of({ log: text, ...options });
  }

  /** Sets keys of the run's metadata. Null removes one. */
  metadata(changes: file.MetadataStep["metadata"]): StepBuilder {
    return this.#of({ metadata: changes });
  }

  fail(message: string): StepBuilder {
    return this.#of({ fail: message });
  }

  #of(kind: file.StepKind): StepBuilder {
    return new StepBuilder({ id: this.id, ...kind });
  }
}

/** Begins a step: `step("rows").run("wc -l data.csv").retry(3)`. */
export function step(id: string): StepKinds {
  return new StepKinds(id);
}

export function buildRetry(retry: file.Retry): file.Retry {
  return { ...retry, if: conditionOf(retry.if) };
}
