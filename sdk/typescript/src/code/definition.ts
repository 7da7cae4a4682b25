import type { Json } from "../json.js";
import type { Context } from "./context.js";
import type { Retry } from "./types.js";

/** What a workflow asks of its runs' sandboxes. */
export interface SandboxSettings {
  provider?: string;
  image?: string;
  /** The snapshot to start from: NAME or NAME@VERSION of a set-up workflow, or a run's id. */
  from?: string;
  /** Keeps a snapshot when the run completes. */
  snapshot?: boolean;
  checkpoints?: boolean;
  /** How long the program may only wait before it is stopped. The default is 5s. */
  park_after?: string;
  env?: Record<string, string>;
  /** Where the program may connect. The default is "deny-all". */
  network?: "deny-all" | "allow-all" | { allow?: object; subnets?: object };
  /** Variables that stand in for secrets, for programs that will not start without one. */
  placeholders?: Record<string, string>;
  secrets?: readonly string[];
  models?: readonly string[];
  memory?: string;
  disk?: string;
  pids?: number;
  cpus?: number;
  desktop?: boolean;
}

/**
 * The keys of a workflow file, but for `steps` and `output`. `runmesh register` reads them without running the
 * program, so they must be literals, or constants that are.
 */
export interface Settings {
  name: string;
  version?: string;
  description?: string;
  input_schema?: object;
  output_schema?: object;
  sandbox?: SandboxSettings;
  agents?: Record<string, object>;
  tools?: Record<string, object>;
  mcp?: Record<string, object>;
  uses?: readonly string[];
  roles?: readonly string[];
  timeout?: string;
  /** For the program as a whole. Its next attempt keeps the steps that succeeded. */
  retry?: Retry & { delay?: string; max_delay?: string; if?: string };
  budget?: { usd?: number; tokens?: number };
  concurrency?: { key?: string; limit?: number };
  triggers?: readonly object[];
  redact?: object;
  on_complete?: readonly object[];
  on_error?: readonly object[];
  finally?: readonly object[];
  /** Packages to leave out of the bundle, and to load from node_modules in the sandbox's working folder. */
  external?: readonly string[];
}

/** A program. It runs again from its start after a crash or a long wait, and must then ask for the same steps. */
export type Main<Input = Json, Output = unknown> = (input: Input, context: Context) => Output | Promise<Output>;

/** What a program's file has as its default export. */
export interface Definition<Input = Json, Output = unknown> {
  readonly settings: Settings;
  readonly main: Main<Input, Output>;
}

/** Defines a workflow. What `main` returns is the run's output. */
export function workflow<Input = Json, Output = unknown>(
  settings: Settings,
  main: Main<Input, Output>,
): Definition<Input, Output> {
  return { settings, main };
}

/** Defines a workflow that leaves a snapshot of its sandbox, which others name in `sandbox.from`. */
export function setup<Input = Json, Output = unknown>(
  settings: Settings,
  main: Main<Input, Output>,
): Definition<Input, Output> {
  return { settings: { ...settings, sandbox: { snapshot: true, ...settings.sandbox } }, main };
}
