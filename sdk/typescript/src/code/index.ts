// Workflows as code: programs that run in a run's sandbox, and whose steps are journalled by name.

export type { Json, JsonObject } from "../json.js";
export type { Context } from "./context.js";
export { type Definition, type Main, type SandboxSettings, type Settings, setup, workflow } from "./definition.js";
export { CommandError, StepError } from "./errors.js";
export type { CommandOptions, CommandResult, Sandbox } from "./sandbox.js";
export type * from "./types.js";
