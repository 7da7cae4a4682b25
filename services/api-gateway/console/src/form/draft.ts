// A form's contents as they were typed, to and from the JSON that they stand for.

import { type Json, parseJson, stringifyJson } from "runmesh/web";
import { errorMessage, isObject } from "../ui/index.js";
import type { Shape } from "./shape.js";

/** Text for one control, or the drafts of an array's items or an object's fields in order. Undefined is not set. */
export type Draft = undefined | string | Draft[];

/** What is wrong, by the path of each control. */
export type Problems = Map<string, string>;

/** A new draft, with the schema's defaults. */
export function blank(shape: Shape, required = shape.required): Draft {
  if (shape.fallback !== undefined && shape.fallback !== null) return draftOf(shape, shape.fallback);
  if (!required) return undefined;
  if (shape.kind === "object") return shape.fields.map(([, field]) => blank(field));
  if (shape.kind === "choice" && shape.choices.length === 1) return stringifyJson(shape.choices[0]);
  return shape.kind === "array" ? [] : shape.kind === "checkbox" ? "false" : undefined;
}

export function draftOf(shape: Shape, value: Json | undefined): Draft {
  if (value === undefined) return shape.kind === "checkbox" && shape.required ? "false" : undefined;
  switch (shape.kind) {
    case "object":
      return isObject(value)
        ? shape.fields.map(([name, field]) => draftOf(field, Object.hasOwn(value, name) ? value[name] : undefined))
        : undefined;
    case "array":
      return Array.isArray(value) ? value.map((item) => draftOf(shape.item, item)) : undefined;
    case "string":
      return typeof value === "string" ? value : undefined;
    default:
      return stringifyJson(value, shape.kind === "json" ? 2 : undefined);
  }
}

/** Leaves out whatever it adds to `problems`. */
export function valueOf(shape: Shape, draft: Draft, problems: Problems, path = ""): Json | undefined {
  if (draft === undefined) {
    if (shape.required) problems.set(path, "This is required.");
    return undefined;
  }
  if (typeof draft === "string") {
    try {
      return parse(shape, draft);
    } catch (error) {
      problems.set(path, errorMessage(error));
      return undefined;
    }
  }
  const inner = (shape: Shape, index: number) => valueOf(shape, draft[index], problems, `${path}/${index}`);
  if (shape.kind === "array")
    return draft.map((_, index) => inner(shape.item, index)).filter((item) => item !== undefined);
  const fields = shape.kind === "object" ? shape.fields : [];
  return Object.fromEntries(
    fields.flatMap(([name, field], index) => {
      const value = inner(field, index);
      return value === undefined ? [] : [[name, value] as const];
    }),
  );
}

function parse({ kind }: Shape, text: string): Json {
  if (kind === "string") return text;
  if (kind !== "integer" && kind !== "number") return parseJson(text);
  if (/^\s*[+-]?\d+\s*$/.test(text)) return BigInt(text);
  if (kind === "integer") throw new Error("Write a whole number, like 42.");
  if (!text.trim() || !Number.isFinite(Number(text))) throw new Error("Write a number, like 2.5.");
  return Number(text);
}

/** Whether a form with this draft would send all of the value, unchanged. */
export function holds(shape: Shape, draft: Draft, value: Json): boolean {
  const covers = (kept: Json | undefined, given: Json | undefined): boolean => {
    if (isObject(given)) return isObject(kept) && Object.keys(given).every((key) => covers(kept[key], given[key]));
    if (Array.isArray(given)) return Array.isArray(kept) && given.every((item, index) => covers(kept[index], item));
    return kept !== undefined && stringifyJson(kept) === stringifyJson(given);
  };
  return covers(valueOf(shape, draft, new Map()), value);
}
