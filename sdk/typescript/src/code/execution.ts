import { AsyncLocalStorage } from "node:async_hooks";
import { createHash } from "node:crypto";
import { setImmediate } from "node:timers/promises";

import { type Json, stringifyJson } from "../json.js";
import type { Connection, Reply } from "./connection.js";
import { StepError, tracedTo } from "./errors.js";
import { describe } from "./trace.js";
import type { Attempt } from "./types.js";

/** The attempt whose function the calling code is part of, if any. */
export const running = new AsyncLocalStorage<{ name: string; attempt: Attempt }>();

/** A step as the mesh reads it, without its id. */
export type Step = Record<string, unknown>;
type Work = (attempt: Attempt) => unknown;

// Quiet is counted in turns of the event loop, so time in which the program computes is not taken for waiting.
const quietTicks = 5;
const shortestTick = 50;
const longestTick = 2 ** 31 - 1;

/** One pass through a program, from its start until it ends or is stopped. */
export class Execution {
  readonly #connection: Connection;
  readonly #names = new Set<string>();
  readonly #awaited = new Set<string>();
  readonly #occurrences = new Map<string, number>();
  readonly #notes = new Set<Promise<Reply>>();
  #working = 0;
  #quiet = 0;

  constructor(connection: Connection, parkAfter: number) {
    this.#connection = connection;
    const tick = Math.min(Math.max(parkAfter / quietTicks, shortestTick), longestTick);
    setInterval(() => {
      this.#sayIfIdle();
    }, tick).unref();
  }

  /** Gives a named step's output. `work` is the function of a task. */
  named(name: string, step: Step, work?: Work): Promise<Json> {
    const origin = new Error();
    this.#claim(name);
    const reply = this.#settle(name, stringifyJson({ ...step, id: name }), work, step.timeout !== undefined);
    return reply.then((settled) => outputOf(settled, origin));
  }

  /** Makes a step that is named by what it says. If that fails and nobody awaits it, the program fails. */
  note(kind: string, step: Step): Promise<void> {
    const origin = new Error();
    // A finished step's function is skipped, so what it says must not count among what others say.
    const within = running.getStore();
    const content = stringifyJson([within?.name, within?.attempt.number, step]);
    const digest = createHash("sha256").update(content).digest("hex").slice(0, 12);
    const occurrence = (this.#occurrences.get(digest) ?? 0) + 1;
    this.#occurrences.set(digest, occurrence);
    const id = `${kind}-${digest}-${String(occurrence)}`;
    const reply = this.#settle(id, stringifyJson({ ...step, id }));
    this.#notes.add(reply);
    return reply.then((settled) => {
      this.#notes.delete(reply);
      outputOf(settled, origin);
    });
  }

  /** Waits until the journal has every note, and Node has reported each step that failed unheeded. */
  async flush(): Promise<void> {
    while (this.#notes.size > 0) await Promise.all(this.#notes);
    await setImmediate();
  }

  #claim(name: unknown): void {
    if (typeof name !== "string" || name === "")
      throw new TypeError("a step's name must be a string that is not empty");
    const within = running.getStore();
    if (within) {
      throw new Error(`the step "${name}" is inside the function of the step "${within.name}"; move it out of that`);
    }
    if (this.#names.has(name)) {
      throw new Error(`two steps are named "${name}"; give each its own name, as with the index in a loop`);
    }
    this.#names.add(name);
  }

  async #settle(name: string, step: string, work?: Work, timed = false): Promise<Reply> {
    this.#awaited.add(name);
    this.#quiet = 0;
    let reply = await this.#connection.ask("step", step);
    while (reply.run && work) {
      const done = await this.#attempt(name, reply.run, work, timed);
      reply = await (done === undefined ? this.#connection.ask("step", step) : this.#connection.ask("done", done));
    }
    this.#awaited.delete(name);
    this.#quiet = 0;
    return reply;
  }

  /** Returns how an attempt ended, or nothing if it timed out first. */
  async #attempt(name: string, run: Required<Reply>["run"], work: Work, timed: boolean): Promise<string | undefined> {
    const which = { id: name, attempt: run.attempt };
    const controller = new AbortController();
    const attempt = { number: run.attempt, idempotencyKey: run.key, signal: controller.signal };
    const over = timed ? [this.#connection.ask("watch", stringifyJson(which)).then(() => undefined)] : [];
    this.#working++;
    const ended = running.run({ name, attempt }, async () => {
      try {
        return stringifyJson({ ...which, output: await work(attempt) });
      } catch (thrown) {
        return stringifyJson({ ...which, error: describe(thrown) });
      }
    });
    const done = await Promise.race([ended, ...over]);
    this.#working--;
    this.#quiet = 0;
    if (done === undefined) controller.abort(new Error(`the step "${name}" has timed out`));
    return done;
  }

  #sayIfIdle(): void {
    if (this.#working > 0 || this.#awaited.size === 0 || ++this.#quiet < quietTicks) return;
    this.#quiet = 0;
    this.#connection.tell("idle", stringifyJson([...this.#awaited]));
  }
}

function outputOf(reply: Reply, origin: Error): Json {
  if (reply.error) throw tracedTo(origin, new StepError(reply.error));
  return reply.output ?? null;
}
