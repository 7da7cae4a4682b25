import { timestampFromDate } from "@bufbuild/protobuf/wkt";
import type { Transport } from "@connectrpc/connect";
import { Connection, type ConnectionOptions } from "./connection.js";
import { type Content, Download } from "./content.js";
import { followAll } from "./follow.js";
import { RunSchema, RunStatus as Status } from "./gen/runmesh/run/v1/run_pb.js";
import { KillSandboxesResponseSchema, SandboxSchema } from "./gen/runmesh/sandbox/v1/sandbox_pb.js";
import { WorkflowSchema } from "./gen/runmesh/workflow/v1/workflow_pb.js";
import { type Json, stringifyJson } from "./json.js";
import type { Reach } from "./line.js";
import { enumValue, pairs, plain } from "./plain.js";
import { keyOf, type OnceOptions } from "./requests.js";
import { insist } from "./retry.js";
import { handleOf, inputText, pendingApprovals, RunHandle } from "./run.js";
import { createSandbox, type SandboxFilter, SandboxHandle, type SandboxOptions } from "./sandbox.js";
import { createServices, type Services } from "./services.js";
import { pages, receive } from "./streams.js";
import type { Approval, Attachment, CallOptions, Run, RunStatus, Sandbox, Workflow } from "./types.js";
import { grpcUploads, type RestOptions, restUploads, type UploadOptions, type Uploads } from "./uploads.js";
import { Watch, type WatchAllOptions } from "./watch.js";
import type { WorkflowFile } from "./gen/workflow.js";

export interface ClientOptions extends ConnectionOptions {
  /** Sends uploads over REST, for a transport that cannot stream requests. */
  rest?: RestOptions;
  /** The URL of the mesh's HTTP port, for channels. The default is that of `rest`. */
  url?: string;
}

/** NAME for the latest definition, NAME@VERSION, NAME@DIGEST, or exactly one that `register` returned. */
export type WorkflowRef = string | { name: string; digest: string };

/** A stored file's id, or anything that has it. */
export type FileRef = string | { id: string };

export interface StartOptions extends OnceOptions {
  /** Uploads, which appear in the sandbox's /mnt/files. Their names must differ. */
  attachments?: readonly FileRef[];
  /** An uploaded, gzipped tar archive, which the run unpacks in /workspace before its first step. */
  workspace?: FileRef;
  /** Replaces the model of every agent in the run: PROVIDER/MODEL or an alias. */
  model?: string;
  /** Whether the run leaves a snapshot of its sandbox. The default is the workflow's. */
  snapshot?: boolean;
  /** A text from `services.history.getAgentCheckpoint`, from which that agent goes on. */
  agentCheckpoint?: string;
}

export interface ListOptions extends CallOptions {
  /** The workflow's name. */
  workflow?: string;
  status?: RunStatus;
  /** Keeps the runs started at or after this time. */
  since?: Date;
  /** Keeps the runs started before this time. */
  before?: Date;
  /** Keeps the children of the run with this id. */
  parent?: string;
  /** Keeps the forks and retries of the run with this id. */
  source?: string;
  /** Keeps the runs whose metadata has each of these keys with that value. */
  metadata?: Record<string, Json>;
}

/**
 * A client of one mesh, over any Connect transport. `connect` makes the usual one.
 *
 * The server's refusals are ConnectErrors. A call fails with Unavailable when the server cannot be
 * reached, except where its comment or its options say that it tries again.
 */
export class Client {
  /** The whole API, for what has no method here. */
  readonly services: Services;
  protected readonly connection: Connection;
  readonly #uploads: Uploads;
  readonly #reach: Reach;

  constructor(transport: Transport, options: ClientOptions = {}) {
    this.connection = new Connection(transport, options);
    this.services = createServices(this.connection);
    this.#uploads = options.rest ? restUploads(this.connection, options.rest) : grpcUploads(this.services);
    this.#reach = { services: this.services, url: options.url ?? options.rest?.url, closing: this.connection.closing };
  }

  /** Ends the calls in flight, and refuses more. Runs go on. */
  close(): void {
    this.connection.close();
  }

  /** Checks a workflow, as text or from `workflow`, and makes it the latest of its name. See `problems`. */
  async register(file: string | WorkflowFile, { signal }: CallOptions = {}): Promise<Workflow> {
    const source = typeof file === "string" ? file : stringifyJson(file, 2);
    const reply = await this.services.workflows.registerWorkflow({ source }, { signal });
    return plain(WorkflowSchema, reply.workflow);
  }

  /** Returns a definition with its source. */
  async workflow(ref: WorkflowRef, { signal }: CallOptions = {}): Promise<Workflow> {
    const reply = await this.services.workflows.getWorkflow({ ref: refOf(ref) }, { signal });
    return plain(WorkflowSchema, reply.workflow);
  }

  /** Yields the latest definition of each workflow, by name and without its source. */
  async *workflows({ signal }: CallOptions = {}): AsyncGenerator<Workflow> {
    for await (const page of pages((pageToken) => this.services.workflows.listWorkflows({ pageToken }, { signal }))) {
      for (const workflow of page.workflows) yield plain(WorkflowSchema, workflow);
    }
  }

  /** Starts a run, which from then on survives any crash. A bare string as the input stands for `{message}`. */
  async start<Output = Json>(
    workflow: WorkflowRef,
    input?: unknown,
    options: StartOptions = {},
  ): Promise<RunHandle<Output>> {
    const { signal, attachments, workspace, model, snapshot, agentCheckpoint } = options;
    const request = {
      workflow: refOf(workflow),
      input: inputText(input),
      attachments: attachments?.map(idOf),
      workspace: workspace && idOf(workspace),
      idempotencyKey: keyOf(options),
      model,
      snapshot,
      agentCheckpoint,
    };
    return handleOf(this.#reach, await insist(signal, () => this.services.runs.startRun(request, { signal })));
  }

  /** Starts a run, and returns its output. One that fails or is cancelled throws a RunError. */
  async startAndWait<Output = Json>(workflow: WorkflowRef, input?: unknown, options?: StartOptions): Promise<Output> {
    const run = await this.start<Output>(workflow, input, options);
    return run.result(options);
  }

  /** Returns the run with an id. It makes no call. */
  run<Output = Json>(id: string): RunHandle<Output> {
    return new RunHandle(this.#reach, id);
  }

  /**
   * Watches all the tenant's runs, with no deltas, until it is closed. It fails with OutOfRange rather than
   * leave out events that the server no longer keeps.
   */
  watch(options: WatchAllOptions = {}): Watch {
    return new Watch((signal) => followAll(this.services, { ...options, signal }), options);
  }

  /** Yields runs, newest first, without their input, attachments and output. */
  async *runs(options: ListOptions = {}): AsyncGenerator<Run> {
    const { signal, workflow, status, since, before } = options;
    const filter = {
      workflow,
      status: status && enumValue(Status, status, "status"),
      startTime: since && timestampFromDate(since),
      endTime: before && timestampFromDate(before),
      parentRunId: options.parent,
      sourceRunId: options.source,
      metadata: pairs(options.metadata),
    };
    for await (const page of pages((pageToken) => this.services.runs.listRuns({ ...filter, pageToken }, { signal }))) {
      for (const run of page.runs) yield plain(RunSchema, run);
    }
  }

  /** Yields the pending approvals of all runs, oldest first. */
  approvals({ signal }: CallOptions = {}): AsyncGenerator<Approval> {
    return pendingApprovals(this.services, "", signal);
  }

  /** Stores a file under a name that has no folder in it. If reading the content fails, nothing is stored. */
  upload(name: string, content: Content, options: UploadOptions = {}): Promise<Attachment> {
    return this.#uploads.toStore(name, content, options);
  }

  download(file: FileRef, { signal }: CallOptions = {}): Download {
    const request = { id: idOf(file) };
    return new Download(() => receive(signal, (signal) => this.services.files.downloadFile(request, { signal })));
  }

  /** Starts a sandbox that belongs to no run. It lasts until it is killed or its lifetime ends. */
  async createSandbox(options: SandboxOptions = {}): Promise<SandboxHandle> {
    return this.sandbox(await createSandbox(this.services, options));
  }

  /** Returns the sandbox with an id, whichever client made it. It makes no call. */
  sandbox(id: string): SandboxHandle {
    return new SandboxHandle(this.services, this.#uploads, id);
  }

  async *sandboxes({ provider, labels, signal }: SandboxFilter = {}): AsyncGenerator<Sandbox> {
    const filter = { provider, labels: pairs(labels) };
    const fetch = (pageToken: string) => this.services.sandboxes.listSandboxes({ ...filter, pageToken }, { signal });
    for await (const page of pages(fetch)) {
      for (const sandbox of page.sandboxes) yield plain(SandboxSchema, sandbox);
    }
  }

  /** Kills those that match. With no provider and no labels it needs `all`. `failures` has reasons by id. */
  async killSandboxes(
    filter: SandboxFilter & { all?: boolean },
  ): Promise<{ killed: string[]; failures: Record<string, string> }> {
    const { provider, labels, all, signal } = filter;
    const reply = await this.services.sandboxes.killSandboxes({ provider, labels: pairs(labels), all }, { signal });
    return plain(KillSandboxesResponseSchema, reply);
  }
}

function refOf(workflow: WorkflowRef): string {
  if (typeof workflow === "string") return workflow;
  if (!workflow.digest)
    throw new TypeError(`register the workflow "${workflow.name}" first, and use what that returns`);
  return `${workflow.name}@${workflow.digest}`;
}

function idOf(file: FileRef): string {
  return typeof file === "string" ? file : file.id;
}
