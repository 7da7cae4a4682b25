import { durationFromMs } from "@bufbuild/protobuf/wkt";
import type { CommandOptions, Exit, OutputOptions } from "./command.js";
import { type Content, Download } from "./content.js";
import { FolderEntrySchema } from "./gen/runmesh/sandbox/v1/file_pb.js";
import { ProcessSchema } from "./gen/runmesh/sandbox/v1/process_pb.js";
import { SandboxSchema } from "./gen/runmesh/sandbox/v1/sandbox_pb.js";
import { plain } from "./plain.js";
import { ProcessHandle, runCommand, startCommand, type StartCommandOptions } from "./process.js";
import type { Services } from "./services.js";
import { receive } from "./streams.js";
import type { CallOptions, FolderEntry, Process, Sandbox } from "./types.js";
import type { Uploads } from "./uploads.js";

export interface SandboxOptions extends CallOptions {
  /** The default is the server's, or the snapshot's. */
  provider?: string;
  /** Variables for every command. They are stored in the clear, so give credentials as `secrets`. */
  env?: Record<string, string>;
  labels?: Record<string, string>;
  /** How long it lasts. The default is an hour. */
  lifetimeMs?: number;
  /** An OCI image, or a template of the provider. */
  image?: string;
  /** The snapshot to start from: a run's id, or NAME or NAME@VERSION for a workflow's latest. */
  from?: string;
  /** What its commands may use together. `memory` and `disk` are bytes. */
  limits?: { memory?: number; pids?: number; cpus?: number; disk?: number };
  /** Where its commands may connect. The default is nowhere. */
  network?: {
    allow?: { host: string; headers?: Record<string, string> }[];
    allowSubnets?: string[];
    denySubnets?: string[];
  };
  /** The names of the secrets that become variables. */
  secrets?: string[];
  /** Gives it a screen, for `services.desktops`. */
  desktop?: boolean;
}

export interface SandboxFilter extends CallOptions {
  provider?: string;
  /** Each must be there with that value. */
  labels?: Record<string, string>;
}

export async function createSandbox(services: Services, options: SandboxOptions): Promise<string> {
  const { signal, lifetimeMs, limits, ...rest } = options;
  const request = {
    ...rest,
    lifetime: lifetimeMs === undefined ? undefined : durationFromMs(lifetimeMs),
    limits: limits && { ...limits, memory: BigInt(limits.memory ?? 0), disk: BigInt(limits.disk ?? 0) },
  };
  const reply = await services.sandboxes.createSandbox(request, { signal });
  return reply.sandbox?.id ?? "";
}

/**
 * A sandbox that belongs to no run. Its files survive a restart of the server, and its processes do
 * not. A path is absolute, or starts from /workspace.
 */
export class SandboxHandle {
  readonly #services: Services;
  readonly #uploads: Uploads;

  constructor(
    services: Services,
    uploads: Uploads,
    readonly id: string,
  ) {
    this.#services = services;
    this.#uploads = uploads;
  }

  /** Fails with NotFound once the sandbox is gone. */
  async get({ signal }: CallOptions = {}): Promise<Sandbox> {
    const reply = await this.#services.sandboxes.getSandbox({ id: this.id }, { signal });
    return plain(SandboxSchema, reply.sandbox);
  }

  /** Gives the sandbox a new lifetime, from now. */
  async extend(lifetimeMs: number, { signal }: CallOptions = {}): Promise<Sandbox> {
    const request = { id: this.id, lifetime: durationFromMs(lifetimeMs) };
    return plain(SandboxSchema, (await this.#services.sandboxes.extendSandbox(request, { signal })).sandbox);
  }

  /** Ends the sandbox's processes and deletes its files. */
  async kill({ signal }: CallOptions = {}): Promise<void> {
    await this.#services.sandboxes.killSandbox({ id: this.id }, { signal });
  }

  /** Runs a script, and kills it if the signal is aborted. An exit code other than 0 is no error. */
  run(script: string, options: CommandOptions & OutputOptions = {}): Promise<Exit> {
    return runCommand(this.#services, this.id, script, options);
  }

  /** Starts a script in the background, and resolves once it has been given all of any `stdin`. */
  start(script: string, options: StartCommandOptions = {}): Promise<ProcessHandle> {
    return startCommand(this.#services, this.id, script, options);
  }

  /** Returns the process with an id. It makes no call. */
  process(id: string): ProcessHandle {
    return new ProcessHandle(this.#services, this.id, id);
  }

  /** Returns those that are running and the latest that have ended, oldest first. */
  async processes({ signal }: CallOptions = {}): Promise<Process[]> {
    const reply = await this.#services.processes.listProcesses({ id: this.id }, { signal });
    return reply.processes.map((process) => plain(ProcessSchema, process));
  }

  readFile(path: string, { signal }: CallOptions = {}): Download {
    const { sandboxFiles } = this.#services;
    return new Download(() =>
      receive(signal, (signal) => sandboxFiles.readSandboxFile({ id: this.id, path }, { signal })),
    );
  }

  /** Makes or replaces a file, and the folders above it. The file gets all of the content, or stays as it was. */
  writeFile(path: string, content: Content, options: CallOptions = {}): Promise<void> {
    return this.#uploads.toSandbox(this.id, path, content, options);
  }

  async listFiles(path = "", { signal }: CallOptions = {}): Promise<FolderEntry[]> {
    const reply = await this.#services.sandboxFiles.listSandboxFiles({ id: this.id, path }, { signal });
    return reply.entries.map((entry) => plain(FolderEntrySchema, entry));
  }

  /** Deletes a file, or a folder and all below it. */
  async deleteFile(path: string, { signal }: CallOptions = {}): Promise<void> {
    await this.#services.sandboxFiles.deleteSandboxFile({ id: this.id, path }, { signal });
  }
}
