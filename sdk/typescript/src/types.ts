// The API's resources as plain values. proto/ describes every field.

import type * as approval from "./gen/runmesh/approval/v1/approval_pb.js";
import type * as core from "./gen/runmesh/core/v1/core_pb.js";
import type * as run from "./gen/runmesh/run/v1/run_pb.js";
import type * as sandboxFile from "./gen/runmesh/sandbox/v1/file_pb.js";
import type * as process from "./gen/runmesh/sandbox/v1/process_pb.js";
import type * as sandbox from "./gen/runmesh/sandbox/v1/sandbox_pb.js";
import type * as workflow from "./gen/runmesh/workflow/v1/workflow_pb.js";
import type { Plain } from "./plain.js";

export type Approval = Plain<approval.Approval>;
/** A stored file, in the form that workflows give it: `{id, name, mimeType, size}`. */
export type Attachment = Plain<core.File>;
export type Failure = Plain<core.Error>;
export type FolderEntry = Plain<sandboxFile.FolderEntry>;
export type Problem = Plain<workflow.Problem>;
export type Process = Plain<process.Process>;
export type Run = Plain<run.Run>;
export type RunStatus = Exclude<Run["status"], "unspecified">;
export type Sandbox = Plain<sandbox.Sandbox>;
export type Workflow = Plain<workflow.Workflow>;

/** What every call takes. */
export interface CallOptions {
  /** Ends the call, which then rejects with the signal's reason. A run goes on. */
  signal?: AbortSignal;
}

/** Is told the cause when the server is lost, and nothing when it is back. */
export type ConnectionListener = (lost?: Error) => void;
