// One connection and one fold for all the hooks that follow a run.

import { sleep } from "../../abort.js";
import type { Channel } from "../../channel.js";
import type { Client } from "../../client.js";
import { messageOf } from "../../errors.js";
import type { RunEvent } from "../../events.js";
import { persist } from "../../retry.js";
import type { RunHandle } from "../../run.js";
import type { Run } from "../../types.js";
import type { Folded } from "./edit.js";
import { emptyView, fold } from "./fold.js";

/** "idle" is for no run at all, and "ended" follows the run's last event. */
export type ConnectionState = "idle" | "connecting" | "live" | "reconnecting" | "ended" | "failed";

export interface Snapshot {
  view: Folded;
  run?: Run;
  connection: ConnectionState;
  /** Lasts until the view has all that the run had when it was first read. */
  loading: boolean;
  error?: Error;
}

const batchMs = 40;
const recordMs = 250;

// A render on a server, or one that React abandons, never subscribes, and so never says that it is done with a store.
type Siblings = Map<string, WeakRef<RunStore>>;
const stores = new WeakMap<Client, Siblings>();
const collected = new FinalizationRegistry<{ siblings: Siblings; id: string }>(({ siblings, id }) => {
  if (!siblings.get(id)?.deref()) siblings.delete(id);
});

export class RunStore {
  snapshot: Snapshot = { view: emptyView, connection: "connecting", loading: true };
  /** The connection, while that is a WebSocket. */
  channel?: Channel;
  /** Whether a WebSocket did not get through, so that it makes do with plain calls. */
  blocked = false;
  readonly #listeners = new Map<() => void, { twoWay: boolean }>();
  #life?: AbortController;
  readonly #batch: RunEvent[] = [];
  #timer?: ReturnType<typeof setTimeout>;
  #firstSeq?: number;
  #reading?: AbortSignal;

  private constructor(
    readonly handle: RunHandle,
    private readonly siblings: Siblings,
  ) {
    collected.register(this, { siblings, id: handle.id });
    this.#share();
  }

  static of(client: Client, id: string): RunStore {
    const siblings = stores.get(client) ?? new Map<string, WeakRef<RunStore>>();
    stores.set(client, siblings);
    return siblings.get(id)?.deref() ?? new RunStore(client.run(id), siblings);
  }

  /** Follows the run while anything listens: over a WebSocket, from the first listener that wants to send. */
  subscribe(listener: () => void, twoWay: boolean): () => void {
    this.#listeners.set(listener, { twoWay });
    this.#share();
    const needsChannel = twoWay && !this.channel && !this.blocked;
    if ((!this.#life || needsChannel) && this.snapshot.connection !== "ended") this.connect();
    return () => {
      this.#listeners.delete(listener);
      // StrictMode, and a page that swaps one component for another, subscribe again at once.
      queueMicrotask(() => this.#closeIfUnused());
    };
  }

  /** Goes on from the last event, on a new connection. */
  readonly connect = (): void => {
    if (this.#listeners.size === 0) return;
    this.#life?.abort();
    const life = (this.#life = new AbortController());
    this.#publish({ connection: "connecting", error: undefined });
    this.#follow(life.signal).catch((error: unknown) => this.#fail(life.signal, error));
  };

  #share(): void {
    if (!this.siblings.get(this.handle.id)?.deref()) this.siblings.set(this.handle.id, new WeakRef(this));
  }

  #closeIfUnused(): void {
    if (this.#listeners.size > 0) return;
    this.#life?.abort();
    this.#life = this.channel = undefined;
    this.blocked = false;
    this.#publish({});
    if (this.siblings.get(this.handle.id)?.deref() === this) this.siblings.delete(this.handle.id);
  }

  async #follow(signal: AbortSignal): Promise<void> {
    const onConnection = (lost?: Error) => {
      if (!signal.aborted) this.#publish({ connection: lost ? "reconnecting" : "live" });
    };
    const options = { afterSeq: this.snapshot.view.seq, signal, onConnection };
    const onBlocked = () => {
      this.blocked = true;
      this.connect();
    };
    const twoWay = !this.blocked && [...this.#listeners.values()].some((listener) => listener.twoWay);
    this.channel = twoWay ? this.handle.channel({ ...options, onBlocked }) : undefined;
    const watch = (this.channel ?? this.handle.watch(options)).on("*", (event) => {
      // The view keeps every event, and a copy does not hold on to its message too.
      this.#batch.push({ ...event });
      this.#timer ??= setTimeout(() => this.#publish({}), batchMs);
    });
    await Promise.all([watch.done(), this.#readRecord(signal)]);
    this.#publish({});
    if (!this.snapshot.run?.endTime) await this.#readRecord(signal);
    this.#publish({ connection: "ended", loading: false });
  }

  // Only the server knows a run's status and what it waits for, so the record is read and not folded.
  async #readRecord(signal: AbortSignal): Promise<void> {
    const run = await persist(signal, () => this.handle.get({ signal }));
    signal.throwIfAborted();
    this.#firstSeq ??= run.lastSeq;
    const { connection, run: known = run } = this.snapshot;
    this.#publish({
      run: run.lastSeq >= known.lastSeq ? run : known,
      connection: connection === "connecting" ? "live" : connection,
    });
  }

  async #keepRecordFresh(signal: AbortSignal): Promise<void> {
    if (this.#reading === signal) return;
    this.#reading = signal;
    while (this.snapshot.run && this.snapshot.run.lastSeq < this.snapshot.view.seq) {
      await this.#readRecord(signal);
      await sleep(recordMs, signal);
    }
    this.#reading = undefined;
  }

  #fail(signal: AbortSignal, error: unknown): void {
    if (signal.aborted) return;
    this.#life?.abort();
    this.#publish({ connection: "failed", loading: false, error: toError(error) });
  }

  #publish(changes: Partial<Snapshot>): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const { view: before, loading } = this.snapshot;
    const view = this.#batch.length > 0 ? fold(before, this.#batch.splice(0)) : before;
    this.snapshot = { ...this.snapshot, view, loading: loading && view.seq < (this.#firstSeq ?? Infinity), ...changes };
    for (const listener of [...this.#listeners.keys()]) listener();
    const signal = this.#life?.signal;
    if (signal && !signal.aborted) this.#keepRecordFresh(signal).catch((error: unknown) => this.#fail(signal, error));
  }
}

export function toError(error: unknown): Error {
  return error instanceof Error ? error : new Error(messageOf(error));
}
