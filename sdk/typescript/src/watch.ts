// Hands a run's events to listeners, loops and recorders.

import { childOf, onAbort } from "./abort.js";
import { checkPattern, type EventOf, type EventPattern, matches, type RunEvent } from "./events.js";
import type { FollowAllOptions, FollowOptions } from "./follow.js";
import type { Recorder } from "./recorder.js";
import { Queue } from "./streams.js";
import type { CallOptions } from "./types.js";

interface DeliveryOptions extends CallOptions {
  recorders?: readonly Recorder[];
}

export interface WatchOptions extends FollowOptions, DeliveryOptions {}

export interface WatchAllOptions extends FollowAllOptions, DeliveryOptions {}

/** Its failure, or that of its promise, fails the watch. The next event does not wait for that promise. */
export type Listener<Pattern extends EventPattern> = (event: EventOf<Pattern>) => unknown;

interface Entry {
  pattern: string;
  listener: (event: never) => unknown;
  once: boolean;
}

// How many events a loop may fall behind before the watch stops reading.
const backlog = 256;
const closed = Symbol("closed");

/**
 * Events in order: a run's, with live deltas between them, until its last; or those of all runs. It
 * reconnects by itself.
 *
 * It starts with its first recorder, listener or loop, or with `done`. All that are added before the
 * next `await` get every event.
 */
export class Watch implements AsyncIterable<RunEvent> {
  readonly #entries = new Set<Entry>();
  readonly #loops = new Set<Queue<RunEvent>>();
  #life?: AbortController;
  #done?: Promise<void>;
  #closed = false;

  constructor(
    private readonly source: (signal: AbortSignal) => AsyncIterable<RunEvent>,
    private readonly options: DeliveryOptions = {},
  ) {
    if (options.recorders?.length) void this.done();
  }

  on<Pattern extends EventPattern>(pattern: Pattern, listener: Listener<Pattern>): this {
    return this.#add({ pattern, listener, once: false });
  }

  once<Pattern extends EventPattern>(pattern: Pattern, listener: Listener<Pattern>): this {
    return this.#add({ pattern, listener, once: true });
  }

  /** Removes a listener that was added with this pattern: the latest, if it was added twice. */
  off<Pattern extends EventPattern>(pattern: Pattern, listener: Listener<Pattern>): this {
    const entry = this.#with(pattern).findLast((entry) => entry.listener === listener);
    if (entry) this.#entries.delete(entry);
    return this;
  }

  /** Removes the listeners that were added with this pattern, or else all. The watch goes on. */
  removeAllListeners(pattern?: EventPattern): this {
    for (const entry of this.#with(pattern)) this.#entries.delete(entry);
    return this;
  }

  /** Counts the listeners that were added with this pattern, or else all. */
  listenerCount(pattern?: EventPattern): number {
    return this.#with(pattern).length;
  }

  /** Resolves with the next event that matches, and rejects if the watch ends first. */
  waitFor<Pattern extends EventPattern>(pattern: Pattern): Promise<EventOf<Pattern>> {
    return new Promise((resolve, reject) => {
      this.once(pattern, resolve);
      this.done().then(() => reject(new Error(`the watch ended with no event of the type ${pattern}`)), reject);
    });
  }

  /**
   * Resolves after the run's last event or `close`, once the recorders are flushed. It rejects with
   * the server's refusal, a listener's or a recorder's error, or the reason of the watch's signal.
   */
  done(): Promise<void> {
    if (!this.#done) {
      const life = (this.#life = childOf(this.options.signal));
      const done = (this.#done = this.#run(life));
      // Whoever aborts a watch knows of it, so that alone is no unhandled rejection.
      onAbort(life.signal, () => {
        if (this.options.signal?.aborted) done.catch(() => undefined);
      });
    }
    return this.#done;
  }

  /** Stops the watch, and returns `done`. The run goes on. */
  close(): Promise<void> {
    const done = this.done();
    this.#closed = true;
    this.#life?.abort(closed);
    return done;
  }

  /** Leaving the loop early closes the watch. */
  async *[Symbol.asyncIterator](): AsyncGenerator<RunEvent> {
    const queue = new Queue<RunEvent>();
    this.#loops.add(queue);
    // The loop throws the error itself, once it has caught up.
    this.done().catch(() => undefined);
    onAbort(this.#life?.signal, () => queue.end());
    let left = true;
    try {
      for await (const event of queue) {
        if (this.#closed || this.options.signal?.aborted) break;
        yield event;
      }
      this.options.signal?.throwIfAborted();
      left = false;
    } finally {
      // To close a watch that has ended would cut short another loop that is still catching up.
      await (left ? this.close() : this.done());
    }
  }

  #add(entry: Entry): this {
    checkPattern(entry.pattern);
    this.#entries.add(entry);
    void this.done();
    return this;
  }

  #with(pattern: string | undefined): Entry[] {
    return [...this.#entries].filter((entry) => pattern === undefined || entry.pattern === pattern);
  }

  async #run(life: AbortController): Promise<void> {
    const { recorders = [] } = this.options;
    const errors: unknown[] = [];
    try {
      for await (const event of this.source(life.signal)) {
        life.signal.throwIfAborted();
        for (const recorder of recorders) await recorder.record(event);
        this.#emit(event, life);
        for (const loop of this.#loops) loop.push(event);
        for (const loop of this.#loops) await loop.room(backlog);
      }
      life.signal.throwIfAborted();
    } catch (error) {
      if (error !== closed) errors.push(error);
    }
    life.abort();
    for (const flushed of await Promise.allSettled(recorders.map(async (recorder) => recorder.flush?.()))) {
      if (flushed.status === "rejected") errors.push(flushed.reason);
    }
    if (errors.length > 0) throw errors[0];
  }

  #emit(event: RunEvent, life: AbortController): void {
    for (const entry of [...this.#entries]) {
      if (life.signal.aborted || !this.#entries.has(entry) || !matches(entry.pattern, event.type)) continue;
      if (entry.once) this.#entries.delete(entry);
      void Promise.resolve(entry.listener(event as never)).catch((error: unknown) => {
        // With no watch left to fail, it is an unhandled rejection rather than lost.
        if (life.signal.aborted && error !== life.signal.reason) throw error;
        life.abort(error);
      });
    }
  }
}
