// Prints the types of a workflow file, from the JSON Schema that its argument names. General tools turn
// that schema's `oneOf`s into index signatures, under which a misspelt key compiles.

import { readFileSync } from "node:fs";
import process from "node:process";

const root = JSON.parse(readFileSync(process.argv[2], "utf8"));
const { step, retry } = root.definitions;
const named = new Map([
  [root, "WorkflowFile"],
  [root.properties.agents.additionalProperties, "AgentDefinition"],
  [root.properties.tools.additionalProperties, "ToolDefinition"],
  [retry, "Retry"],
]);

const nameOf = (ref) => ref.replace(/.*\//, "").replace(/(?:^|_)(.)/g, (_, letter) => letter.toUpperCase());
const union = (types) => [...new Set(types)].join(" | ");

function typeOf(schema, indent) {
  if (schema.$ref) return nameOf(schema.$ref);
  if (schema.allOf) return schema.allOf.map((part) => typeOf(part, indent)).join(" & ");
  if (schema.anyOf) return union(schema.anyOf.map((part) => typeOf(part, indent)));
  if (schema.enum) return union(schema.enum.map((value) => JSON.stringify(value)));
  if (String(schema.type) === "object,boolean") return "JsonSchema";
  if (!schema.type) return "unknown";
  return union(
    [schema.type].flat().map((type) => {
      if (type === "array") return `ReadonlyArray<${typeOf(schema.items ?? {}, indent)}>`;
      if (type === "object") return named.get(schema) ?? objectOf(schema, indent);
      return type === "integer" ? "number" : type;
    }),
  );
}

function objectOf({ properties, required = [], additionalProperties = {}, oneOf = [] }, indent) {
  if (!properties) return `{ [name: string]: ${typeOf(additionalProperties, indent)} }`;
  const inner = indent + "  ";
  const members = Object.entries(properties)
    // Each kind of step repeats what StepCommon has.
    .filter(([, property]) => !property.$ref?.startsWith("#/definitions/step/"))
    .map(([key, property]) => {
      const initial = "default" in property ? ` The default is ${JSON.stringify(property.default)}.` : "";
      const comment = `${property.description}${initial}`.replaceAll("*/", "*\\/");
      return `${inner}/** ${comment} */\n${inner}${key}${required.includes(key) ? "" : "?"}: ${typeOf(property, inner)};\n`;
    });
  const choices = oneOf.map((choice) => `{ ${choice.required[0]}: unknown }`);
  return `{\n${members.join("")}${indent}}${choices.length ? ` & (${union(choices)})` : ""}`;
}

const kinds = step.oneOf.map(({ $ref }) => [nameOf($ref), root.definitions[$ref.replace(/.*\//, "")]]);
const types = [
  ["JsonSchema", "boolean | { [keyword: string]: unknown }"],
  ...[...named].map(([schema, name]) => [name, objectOf(schema, "")]),
  ["Step", "StepCommon & StepKind"],
  ["StepCommon", objectOf({ properties: step.properties, required: ["id"] }, "")],
  ["StepKind", union(kinds.map(([name]) => name))],
  ...kinds.map(([name, schema]) => [name, objectOf(schema, "")]),
];
process.stdout.write("// @generated from schema/workflow.schema.json\n/* eslint-disable */\n");
for (const [name, type] of types) process.stdout.write(`\nexport type ${name} = ${type};\n`);
