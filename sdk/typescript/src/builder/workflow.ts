import type { AgentDefinition, ToolDefinition, WorkflowFile } from "../gen/workflow.js";
import { jsonSchema, type Schema } from "../schema.js";
import { buildRetry, buildSteps, type Steps } from "./step.js";

const schemaKeys = ["input_schema", "output_schema"] as const;
const stepKeys = ["steps", "on_complete", "on_error", "finally"] as const;

/** A part of a workflow file whose schemas may be zod's. */
export type WithZod<T> = { [Key in keyof T]: Key extends (typeof schemaKeys)[number] ? Schema : T[Key] };

type Built = "name" | "agents" | "tools" | (typeof stepKeys)[number];

/** Every top-level key of a workflow file but its name. */
export interface WorkflowOptions
  extends WithZod<Omit<WorkflowFile, Built>>, Partial<Record<(typeof stepKeys)[number], Steps>> {
  agents?: Record<string, WithZod<AgentDefinition>>;
  /** `workerTools` gives those of a queue. */
  tools?: Record<string, WithZod<ToolDefinition>>;
}

/** Returns a workflow file, for `register` to check and store, or for `stringifyJson` to write. */
export function workflow(name: string, options: WorkflowOptions): WorkflowFile {
  const file: Record<string, unknown> = { name, ...withoutZod(options) };
  if (options.retry) file.retry = buildRetry(options.retry);
  for (const key of ["agents", "tools"] as const) {
    const parts = Object.entries<WithSchemas>(options[key] ?? {});
    if (parts.length > 0) file[key] = Object.fromEntries(parts.map(([name, part]) => [name, withoutZod(part)]));
  }
  for (const key of stepKeys) {
    if (options[key]) file[key] = buildSteps(options[key]);
  }
  return file as WorkflowFile;
}

type WithSchemas = Partial<Record<(typeof schemaKeys)[number], Schema>>;

function withoutZod(part: WithSchemas): WithSchemas {
  const converted = { ...part };
  for (const key of schemaKeys) {
    if (part[key] !== undefined) converted[key] = jsonSchema(part[key]);
  }
  return converted;
}
