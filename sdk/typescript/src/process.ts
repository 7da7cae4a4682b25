// The commands of a sandbox for direct use.

import { durationFromMs } from "@bufbuild/protobuf/wkt";
import { ConnectError } from "@connectrpc/connect";
import { childOf } from "./abort.js";
import { type CommandOptions, type Exit, noExit, Output, type OutputOptions, ProcessError } from "./command.js";
import { chunks, type Content } from "./content.js";
import { type ProcessEvent, ProcessExitSchema } from "./gen/runmesh/sandbox/v1/process_pb.js";
import { plain } from "./plain.js";
import type { Services } from "./services.js";
import { receive } from "./streams.js";
import type { CallOptions } from "./types.js";

export interface StartCommandOptions extends CommandOptions {
  /** Keeps standard input open for `write`, after any `stdin`. */
  openStdin?: boolean;
}

export interface AttachOptions extends OutputOptions, CallOptions {
  /** Is told of each gap in the output, of which the server keeps only the latest MiB. */
  onSkipped?: (bytes: number) => void;
}

/** A command in the background. */
export class ProcessHandle {
  readonly #processes: Services["processes"];
  readonly #ids: { id: string; processId: string };

  constructor(
    services: Services,
    sandboxId: string,
    readonly id: string,
  ) {
    this.#processes = services.processes;
    this.#ids = { id: sandboxId, processId: id };
  }

  /** Follows the process to its end, from its start. It goes on if the signal is aborted. */
  wait(options: AttachOptions = {}): Promise<Exit> {
    const events = receive(options.signal, (signal) => this.#processes.watchProcess(this.#ids, { signal }));
    return untilExit(events, options);
  }

  /** Writes to an open standard input, at the process's pace. */
  async write(content: Content, { signal }: CallOptions = {}): Promise<void> {
    for await (const data of chunks(content))
      await this.#processes.sendProcessInput({ ...this.#ids, data }, { signal });
  }

  async closeStdin({ signal }: CallOptions = {}): Promise<void> {
    await this.#processes.sendProcessInput({ ...this.#ids, close: true }, { signal });
  }

  /** Resolves once the process and its descendants are gone: with false if it had ended already. */
  async kill({ signal }: CallOptions = {}): Promise<boolean> {
    return (await this.#processes.killProcess(this.#ids, { signal })).killed;
  }
}

export async function startCommand(services: Services, id: string, script: string, options: StartCommandOptions) {
  const { signal, stdin, openStdin } = options;
  const reply = await services.processes.startProcess({ id, command: commandOf(script, options) }, { signal });
  const started = new ProcessHandle(services, id, reply.process?.id ?? "");
  if (stdin !== undefined) {
    await started.write(stdin, { signal });
    if (!openStdin) await started.closeStdin({ signal });
  }
  return started;
}

export async function runCommand(
  services: Services,
  id: string,
  script: string,
  options: CommandOptions & OutputOptions,
): Promise<Exit> {
  const call = childOf(options.signal);
  const { signal } = call;
  async function feed(started: ProcessHandle, stdin: Content) {
    try {
      await started.write(stdin, { signal });
      await started.closeStdin({ signal });
    } catch (error) {
      // A command need not read its input, so only the content's own failure counts.
      if (!(error instanceof ConnectError)) call.abort(error);
    }
  }
  try {
    const events = services.processes.execProcess({ id, command: commandOf(script, options) }, { signal });
    return await untilExit(events, options, (processId) => {
      if (options.stdin !== undefined) void feed(new ProcessHandle(services, id, processId), options.stdin);
    });
  } finally {
    call.abort();
  }
}

function commandOf(script: string, { interpreter, env, cwd, stdin, openStdin, timeoutMs }: StartCommandOptions) {
  const timeout = timeoutMs === undefined ? undefined : durationFromMs(timeoutMs);
  return { script, interpreter, env, cwd, timeout, openStdin: openStdin === true || stdin !== undefined };
}

async function untilExit(
  events: AsyncIterable<{ event?: ProcessEvent }>,
  options: AttachOptions,
  onStarted?: (id: string) => void,
): Promise<Exit> {
  const output = new Output(options);
  for await (const { event } of events) {
    const kind = event?.kind;
    if (kind?.case === "started") onStarted?.(kind.value.id);
    if (kind?.case === "stdout" || kind?.case === "stderr") await output.write(kind.case, kind.value);
    if (kind?.case === "skipped") options.onSkipped?.(Number(kind.value));
    if (kind?.case === "exit") {
      const { error, ...ending } = plain(ProcessExitSchema, kind.value);
      const exit = { ...ending, ...output.text() };
      if (error) throw new ProcessError(error, exit);
      return exit;
    }
  }
  throw noExit();
}
