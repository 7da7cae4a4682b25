import { appendFile } from "node:fs/promises";
import type { RunEvent } from "../events.js";
import type { Recorder } from "../recorder.js";
import { eventJson } from "./event-json.js";

// How many characters may wait for the disk before the watch does too.
const backlog = 1 << 20;

/** Appends each event to a file as the server sent it, on one line and in the JSON of the REST API. */
export class JsonLinesRecorder implements Recorder {
  #pending = "";
  #written: Promise<void> = Promise.resolve();
  #failed = false;

  constructor(readonly path: string | URL) {}

  async record(event: RunEvent): Promise<void> {
    const line = eventJson(event) + "\n";
    // The lines that come during one write share the next.
    if (this.#pending === "") {
      this.#written = this.#written.then(() => this.#write());
      this.#written.catch(() => (this.#failed = true));
    }
    this.#pending += line;
    if (this.#failed || this.#pending.length > backlog) await this.#written;
  }

  flush(): Promise<void> {
    return this.#written;
  }

  #write(): Promise<void> {
    const text = this.#pending;
    this.#pending = "";
    return appendFile(this.path, text);
  }
}
