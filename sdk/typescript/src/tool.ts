// Tools that a worker serves.

import type * as zod from "zod/v4/core";
import type { FileRef } from "./client.js";
import type { CommandOptions, Exit, OutputOptions } from "./command.js";
import type { Content, Download } from "./content.js";
import { messageOf } from "./errors.js";
import type { ToolDefinition } from "./gen/workflow.js";
import type { Json } from "./json.js";
import { check, checkJson, jsonSchema } from "./schema.js";
import type { Attachment } from "./types.js";

/** Says whose call a handler is making, and leads to that run's files and sandbox. */
export interface ToolCall {
  readonly tenant: string;
  readonly runId: string;
  readonly workflow: string;
  /** The path of the step that calls. */
  readonly step: string;
  /** Counts the call's attempts from 1. */
  readonly attempt: number;
  /** The same for every attempt at this call, and for no other call. Give it to what must not happen twice. */
  readonly idempotencyKey: string;
  /** With `identity: true`, the token in which the calling agent, or the run, signs this attempt. */
  readonly identity: string;
  /** If the server has traces on, the attempt's span as in W3C Trace Context, under which your own spans go. */
  readonly traceparent: string;
  /** Is aborted at the call's time-out, and when the call is cancelled. */
  readonly signal: AbortSignal;
  /** With `sandbox: true`, the run's sandbox, which starts when it is first used. */
  readonly sandbox: RunSandbox;
  /** Lists the run's /mnt/files. */
  files(): Promise<Attachment[]>;
  download(file: FileRef): Download;
  /** Stores a file that comes with the result if the handler succeeds. An agent's model is shown an image or a PDF. */
  attach(name: string, content: Content): Promise<Attachment>;
}

/** A path is absolute, or starts from /workspace. What is put in /mnt/output comes with the call's result. */
export interface RunSandbox {
  /** An exit code other than 0 is no error. */
  run(script: string, options?: CommandOptions & OutputOptions): Promise<Exit>;
  readFile(path: string): Download;
  /** The file gets all of the content, or stays as it was. */
  writeFile(path: string, content: Content): Promise<void>;
}

export interface ToolOptions<Input extends zod.$ZodType, Output extends zod.$ZodType> {
  /** Its name in a workflow's `tools`. */
  name: string;
  /** What a model is told about it. */
  description?: string;
  /** Checks the arguments before the handler gets them. By default any JSON will do. */
  input?: Input;
  /** Checks the handler's result. */
  output?: Output;
  /** Lets the handler use the run's sandbox. */
  sandbox?: boolean;
  /** Has each call say who makes it. */
  identity?: boolean;
  /** What becomes of a call that a crash cut off. By default a person is asked. */
  onInterrupt?: ToolDefinition["on_interrupt"];
  /** What it throws fails the attempt with the code tool_failed. */
  handler: (input: zod.output<Input>, call: ToolCall) => zod.input<Output> | Promise<zod.input<Output>>;
}

/** A function for `work` to serve, and for `workerTools` to declare. */
export interface Tool {
  readonly name: string;
  /** Returns its entry in a workflow's `tools`. */
  definition(queue: string): ToolDefinition;
  /** Checks the arguments, calls the handler, and checks the result. */
  invoke(input: Json, call: ToolCall): Promise<unknown>;
}

export function tool<Input extends zod.$ZodType = zod.$ZodType<Json>, Output extends zod.$ZodType = zod.$ZodType>(
  options: ToolOptions<Input, Output>,
): Tool {
  const { name, description, input, output, sandbox, identity, handler } = options;
  return {
    name,
    definition(queue) {
      try {
        const schemas = {
          input_schema: input && jsonSchema(input),
          output_schema: output && jsonSchema(output, "output"),
        };
        return { worker: queue, description, ...schemas, sandbox, identity, on_interrupt: options.onInterrupt };
      } catch (cause) {
        throw new TypeError(`the tool "${name}" has a schema with no JSON form: ${messageOf(cause)}`, { cause });
      }
    },
    async invoke(value, call) {
      const checked = input ? await checkJson(input, value, `the arguments do not fit the tool "${name}"`) : value;
      const result = await handler(checked as zod.output<Input>, call);
      return output ? check(output, result, `the result does not fit the tool "${name}"`) : result;
    },
  };
}

/** Declares the tools that the workers of a queue serve, for a workflow's `tools`. */
export function workerTools(queue: string, tools: readonly Tool[]): Record<string, ToolDefinition> {
  return Object.fromEntries([...byName(tools)].map(([name, tool]) => [name, tool.definition(queue)]));
}

export function byName(tools: readonly Tool[]): Map<string, Tool> {
  const named = new Map<string, Tool>();
  for (const tool of tools) {
    if (named.has(tool.name)) throw new TypeError(`two tools have the name "${tool.name}"`);
    named.set(tool.name, tool);
  }
  return named;
}
