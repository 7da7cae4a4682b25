import type { RunEvent } from "./events.js";

/** Keeps the events of one or more watches. Its failure fails the watch. */
export interface Recorder {
  /** Gets each event before the listeners do. The watch waits for a promise that it returns. */
  record(event: RunEvent): void | Promise<void>;
  /** Is called when a watch ends, for whatever reason, before that watch's `done` settles. */
  flush?(): void | Promise<void>;
}

/** Keeps events in an array. */
export class MemoryRecorder implements Recorder {
  readonly events: RunEvent[] = [];

  record(event: RunEvent): void {
    this.events.push(event);
  }
}
