import { appendFile } from "node:fs/promises";
import type { RunEvent } from "../events.js";
import { stringifyJson } from "../json.js";
import type { Recorder } from "../recorder.js";

// How many characters may wait for the disk before the watch does too.
const backlog = 1 << 20;

/** Appends each event to a file as a line of JSON, with times in ISO 8601 and bytes in base64. */
export class JsonLinesRecorder implements Recorder {
  #pending = "";
  #written: Promise<void> = Promise.resolve();
  #failed = false;

  constructor(readonly path: string | URL) {}

  async record(event: RunEvent): Promise<void> {
    const line = stringifyJson(withBase64(event)) + "\n";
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

function withBase64(value: unknown): unknown {
  if (value instanceof Uint8Array) return Buffer.from(value).toString("base64");
  if (Array.isArray(value)) return value.map(withBase64);
  if (typeof value !== "object" || value === null || value instanceof Date) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, withBase64(item)]));
}
