// What commands have in common, in a run's sandbox and in one for direct use.

import { concat, type Content } from "./content.js";
import type { SandboxRefused } from "./gen/runmesh/event/v1/event_pb.js";
import type { Plain } from "./plain.js";
import type { Attachment, CallOptions, Failure } from "./types.js";

export interface CommandOptions extends CallOptions {
  /** The program and its first arguments, to which the script's path is added. The default is `sh -e`. */
  interpreter?: string[];
  /** Goes over the sandbox's own variables. */
  env?: Record<string, string>;
  /** The folder to start in. The default is /workspace. */
  cwd?: string;
  stdin?: Content;
  /** How long the command may take. By default there is no limit. */
  timeoutMs?: number;
}

export interface OutputOptions {
  /** Gets the bytes as they come, and the exit then has none of them. The command waits for its promise. */
  onStdout?: (data: Uint8Array) => unknown;
  /** The same for standard error. */
  onStderr?: (data: Uint8Array) => unknown;
}

/** What a command left. */
export interface Exit {
  /** The exit code, or 128 plus the number of the signal that ended the command. */
  code: number;
  /** Decoded as UTF-8. For the bytes, use `onStdout`. */
  stdout: string;
  stderr: string;
  /** The files that it left in /mnt/output. */
  attachments: Attachment[];
  /** The connections that a sandbox for direct use was refused. A run's are among its events. */
  refusals: Plain<SandboxRefused>[];
}

/** A command that did not start, or was ended by its time-out, a limit or a kill. `exit` has its output so far. */
export class ProcessError extends Error {
  override readonly name = "ProcessError";

  constructor(
    readonly failure: Failure,
    readonly exit: Exit,
  ) {
    super(failure.message);
  }
}

/** Passes a command's output on, or keeps it. */
export class Output {
  readonly #kept: Record<"stdout" | "stderr", Uint8Array[]> = { stdout: [], stderr: [] };

  constructor(private readonly options: OutputOptions) {}

  async write(stream: "stdout" | "stderr", data: Uint8Array): Promise<void> {
    const listener = stream === "stdout" ? this.options.onStdout : this.options.onStderr;
    if (listener) await listener(data);
    else this.#kept[stream].push(data);
  }

  text(): Pick<Exit, "stdout" | "stderr"> {
    const decode = (parts: Uint8Array[]) => new TextDecoder().decode(concat(parts));
    return { stdout: decode(this.#kept.stdout), stderr: decode(this.#kept.stderr) };
  }
}

export function noExit(): Error {
  return new Error("the server ended a command's output without its exit");
}
