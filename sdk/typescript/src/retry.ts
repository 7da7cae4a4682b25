// Repeats the calls that are safe to repeat.

import { fromBinary } from "@bufbuild/protobuf";
import { BinaryReader } from "@bufbuild/protobuf/wire";
import { durationMs, DurationSchema } from "@bufbuild/protobuf/wkt";
import { Code, ConnectError } from "@connectrpc/connect";
import { sleep } from "./abort.js";
import { hasCode } from "./errors.js";
import type { ConnectionListener } from "./types.js";

export const shortestPause = 50;
const longestPause = 1000;
// Long enough for a server to restart, and short enough that a caller hears of a wrong address.
const restartTime = 10_000;

/** Paces the attempts at one call. */
export class Backoff {
  #pause = shortestPause;

  constructor(
    private readonly signal: AbortSignal | undefined,
    private readonly deadline = Infinity,
  ) {}

  /** Waits for the next attempt, or throws the error if that is no outage or patience is spent. */
  async after(error: unknown): Promise<void> {
    const asked = askedWait(error);
    if (asked === 0 && !hasCode(error, Code.Unavailable)) throw error;
    if (Date.now() + asked > this.deadline) throw error;
    await this.wait(asked);
  }

  async wait(atLeast = 0): Promise<void> {
    await sleep(atLeast + (this.#pause * (1 + Math.random())) / 2, this.signal);
    this.#pause = Math.min(2 * this.#pause, longestPause);
  }
}

/** Repeats a call while the server is unavailable, for as long as a restart takes. */
export function insist<T>(signal: AbortSignal | undefined, call: () => Promise<T>): Promise<T> {
  return repeat(new Backoff(signal, Date.now() + restartTime), call);
}

/** Repeats a call while the server is unavailable, until the signal is aborted. */
export function persist<T>(signal: AbortSignal | undefined, call: () => Promise<T>): Promise<T> {
  return repeat(new Backoff(signal), call);
}

async function repeat<T>(backoff: Backoff, call: () => Promise<T>): Promise<T> {
  for (;;) {
    try {
      return await call();
    } catch (error) {
      await backoff.after(error);
    }
  }
}

/** Returns how many milliseconds a refusal says to wait, or 0. */
export function askedWait(error: unknown): number {
  for (const detail of error instanceof ConnectError ? error.details : []) {
    if ("type" in detail && detail.type === "google.rpc.RetryInfo" && detail.value.length > 0) {
      // Its one field is the delay, which is not worth a stub.
      const reader = new BinaryReader(detail.value);
      reader.tag();
      return durationMs(fromBinary(DurationSchema, reader.bytes()));
    }
  }
  return 0;
}

/** Returns a listener that passes on only the changes between connected and lost. */
export function changesTo(listener: ConnectionListener | undefined): ConnectionListener {
  let wasLost = false;
  return (lost) => {
    if (wasLost !== (lost !== undefined)) listener?.(lost);
    wasLost = lost !== undefined;
  };
}

/** Makes an idempotency key or a worker's id. Browsers have randomUUID only on secure pages. */
export function randomId(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}
