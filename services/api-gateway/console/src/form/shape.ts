// Reads a JSON Schema as the controls that can fill it in. The server checks all that this leaves out.

import { type Json, type JsonObject, stringifyJson } from "runmesh/web";
import { isObject } from "../ui/index.js";

export type Shape = { title?: string; hint: string; fallback?: Json; required: boolean } & (
  | { kind: "string" | "integer" | "number" | "checkbox" | "json" }
  | { kind: "choice"; choices: Json[] }
  | { kind: "array"; item: Shape }
  | { kind: "object"; fields: [name: string, shape: Shape][] }
);

/** What has no control of its own, such as a union or a schema that contains itself, is written as JSON. */
export function shapeOf(root: Json): Shape {
  function read(given: Json | undefined, required: boolean, within: string[]): Shape {
    let schema = isObject(given) ? given : {};
    const { $ref, anyOf, oneOf, allOf, ...own } = schema;
    if (typeof $ref === "string" && !within.includes($ref)) {
      return read({ ...lookUp(root, $ref), ...own }, required, [...within, $ref]);
    }
    const cases = [anyOf, oneOf, allOf]
      .flat()
      .filter(isObject)
      .filter(({ type }) => type !== "null");
    if (cases.length === 1 && !own.properties) return read({ ...cases[0], ...own }, required, within);
    if (cases.length > 1 && cases.every((one) => "const" in one))
      schema = { ...own, enum: cases.map((one) => one.const ?? null) };

    const title = typeof schema.title === "string" ? schema.title : undefined;
    const common = { title, hint: hintOf(schema), fallback: schema.default, required };
    const types = [schema.type ?? (schema.properties ? "object" : [])].flat().filter((type) => type !== "null");
    const type = types.length === 1 ? types[0] : undefined;
    const { properties, items } = schema;

    if (schema.const !== undefined) return { ...common, kind: "choice", choices: [schema.const] };
    if (Array.isArray(schema.enum)) return { ...common, kind: "choice", choices: schema.enum };
    if (type === "string" || type === "integer" || type === "number") return { ...common, kind: type };
    if (type === "boolean") {
      // A checkbox cannot say "not set".
      return required || typeof common.fallback === "boolean"
        ? { ...common, kind: "checkbox" }
        : { ...common, kind: "choice", choices: [true, false] };
    }
    if (type === "array" && isObject(items)) return { ...common, kind: "array", item: read(items, true, within) };
    if (type === "object" && isObject(properties)) {
      const needed = [schema.required].flat();
      const fields = Object.entries(properties).map(([name, field]): [string, Shape] => [
        name,
        read(field, needed.includes(name), within),
      ]);
      return { ...common, kind: "object", fields };
    }
    return { ...common, kind: "json" };
  }
  return read(root, true, ["#"]);
}

function lookUp(root: Json, ref: string): JsonObject {
  let found: Json | undefined = ref.startsWith("#/") ? root : undefined;
  for (const key of ref.split("/").slice(1)) {
    found = isObject(found) ? found[key.replaceAll("~1", "/").replaceAll("~0", "~")] : undefined;
  }
  return isObject(found) ? found : {};
}

const bounds = { minimum: "At least", maximum: "At most", format: "Format:", pattern: "Matches" };

function hintOf(schema: JsonObject): string {
  const limits = Object.entries(bounds).flatMap(([key, words]) => {
    const bound = schema[key];
    return bound === undefined ? [] : `${words} ${typeof bound === "string" ? bound : stringifyJson(bound)}`;
  });
  return [...(typeof schema.description === "string" ? [schema.description] : []), ...limits].join(" · ");
}
