// zod schemas: as checks of JSON values, and as JSON Schemas that the mesh accepts.

import * as zod from "zod/v4/core";
import type { JsonSchema } from "./gen/workflow.js";
import { type Json, parseJson, stringifyJson } from "./json.js";

/** A zod schema, or a JSON Schema. */
export type Schema = zod.$ZodType | JsonSchema;

// Lookarounds, back-references and \u, none of which the mesh's RE2 has.
const beyondRe2 = /(?<!\\)(?:\\\\)*(?:\(\?<?[=!]|\\[1-9ku]|\\p\{(?:Extended_|Emoji|Regional_))/;

/** Describes the values that a schema accepts or, with "output", those that it gives. */
export function jsonSchema(schema: Schema, io: "input" | "output" = "input"): JsonSchema {
  if (!(schema instanceof zod.$ZodType)) return schema;
  const derived = zod.toJSONSchema(schema, {
    io,
    unrepresentable({ zodSchema: { _zod } }) {
      const { def } = _zod;
      if (def.type === "bigint") return { type: "integer" };
      if (def.type === "date" && (io === "output" || def.coerce)) return { type: "string", format: "date-time" };
      return ["default", "prefault", "literal", "transform", "custom", "void"].includes(def.type) ? "any" : "throw";
    },
    override({ jsonSchema }) {
      for (const part of [jsonSchema, ...(jsonSchema.allOf ?? [])]) {
        if (typeof part.pattern === "string" && beyondRe2.test(part.pattern)) delete part.pattern;
      }
    },
  });
  // Some models' APIs refuse the key, and the mesh assumes this dialect.
  return Object.fromEntries(Object.entries(derived).filter(([key]) => key !== "$schema"));
}

/** Returns what a schema makes of a value, or throws an error that starts with `complaint`. */
export async function check<S extends zod.$ZodType>(schema: S, value: unknown, complaint: string) {
  const result = await zod.safeParseAsync(schema, value);
  if (result.success) return result.data;
  throw misfit(complaint, result.error);
}

/** Is `check` for parsed JSON, in which a small integer is a number even where the schema wants a bigint. */
export async function checkJson<S extends zod.$ZodType>(schema: S, value: Json, complaint: string) {
  let result = await zod.safeParseAsync(schema, value);
  if (result.success) return result.data;
  const root = { value: parseJson(stringifyJson(value)) };
  while (!result.success && widen(root, ["value"], result.error.issues)) {
    result = await zod.safeParseAsync(schema, root.value);
  }
  if (result.success) return result.data;
  throw misfit(complaint, result.error);
}

// Makes a bigint of each integer that an issue wants as one, and reports whether there was any.
function widen(root: object, base: PropertyKey[], issues: readonly zod.$ZodIssue[]): boolean {
  const changes = issues.map((issue) => {
    const path = [...base, ...issue.path];
    if (issue.code === "invalid_union") return issue.errors.some((option) => widen(root, path, option));
    const wanted =
      (issue.code === "invalid_type" && issue.expected === "bigint") ||
      (issue.code === "invalid_value" && issue.values.some((value) => typeof value === "bigint"));
    const key = path.pop() ?? "";
    const parent = path.reduce<Branch | undefined>((branch, key) => branch?.[key] as Branch, root as Branch);
    if (!wanted || !parent || !Number.isInteger(parent[key])) return false;
    parent[key] = BigInt(parent[key] as number);
    return true;
  });
  return changes.includes(true);
}

type Branch = Record<PropertyKey, unknown>;

function misfit(complaint: string, error: zod.$ZodError): Error {
  const issues = error.issues.map(({ path, message }) =>
    path.length ? `${zod.toDotPath(path)}: ${message}` : message,
  );
  return new Error(`${complaint}: ${issues.join("; ")}`, { cause: error });
}
