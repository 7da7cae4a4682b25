// What `runmesh` and `runmesh/web` both export. Nothing that this file reaches may import from Node.

export { Code, ConnectError } from "@connectrpc/connect";
export { type Condition, expr, literal } from "./builder/expression.js";
export { type Case, step, type StepBuilder, type StepKinds, type Steps } from "./builder/step.js";
export { type WithZod, workflow, type WorkflowOptions } from "./builder/workflow.js";
export type { Channel, ChannelOptions } from "./channel.js";
export {
  Client,
  type ClientOptions,
  type FileRef,
  type ListOptions,
  type StartOptions,
  type WorkflowRef,
} from "./client.js";
export { type CommandOptions, type Exit, type OutputOptions, ProcessError } from "./command.js";
export type { Token } from "./connection.js";
export type { Content, Download } from "./content.js";
export { problems, RunError } from "./errors.js";
export type { EventHeader, EventOf, EventPattern, EventType, RunEvent } from "./events.js";
export type { EventsOptions } from "./follow.js";
export type { AgentDefinition, JsonSchema, Retry, Step, ToolDefinition, WorkflowFile } from "./gen/workflow.js";
export { type Json, type JsonObject, parseJson, stringifyJson } from "./json.js";
export { type Plain, plain } from "./plain.js";
export type { AttachOptions, ProcessHandle, StartCommandOptions } from "./process.js";
export { MemoryRecorder, type Recorder } from "./recorder.js";
export type { ApprovalRef, CancelOptions, DecisionOptions, OnceOptions, SteerOptions } from "./requests.js";
export type { ForkOptions, RetryOptions, RunHandle, TokenOptions } from "./run.js";
export type { SandboxFilter, SandboxHandle, SandboxOptions } from "./sandbox.js";
export type { Schema } from "./schema.js";
export type { Services } from "./services.js";
export type { WebSocketClass, WebSocketLike } from "./socket.js";
export { type RunSandbox, type Tool, tool, type ToolCall, type ToolOptions, workerTools } from "./tool.js";
export type * from "./types.js";
export type { UploadOptions } from "./uploads.js";
export type { Listener, Watch, WatchAllOptions, WatchOptions } from "./watch.js";
