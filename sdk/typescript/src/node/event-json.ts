// Writes an event in the JSON of the REST API.

import { type DescMessage, type JsonValue, toJson } from "@bufbuild/protobuf";
import { messages, type RunEvent } from "../events.js";
import { JsonSchema } from "../gen/runmesh/core/v1/core_pb.js";
import { EventSchema } from "../gen/runmesh/event/v1/event_pb.js";

export function eventJson(event: RunEvent): string {
  const message = messages.get(event);
  if (!message) throw new TypeError("only an event as a watch or events() gave it can be recorded, not a copy");
  return inline(EventSchema, toJson(EventSchema, message, { alwaysEmitImplicit: true }));
}

// Writes a message's protobuf JSON, with the user's own text in place of each Json.
function inline(schema: DescMessage | undefined, value: JsonValue): string {
  if (Array.isArray(value)) return `[${value.map((item) => inline(schema, item)).join(",")}]`;
  if (!schema || typeof value !== "object" || value === null) return JSON.stringify(value);
  if (schema === JsonSchema) return (value.text as string).replace(/[\r\n]/g, "") || "null";
  return object(value, (key, member) => {
    const field = schema.fields.find(({ jsonName }) => jsonName === key);
    if (field?.fieldKind === "map") return object(member, (_, item) => inline(field.message, item));
    return inline(field?.message, member);
  });
}

function object(value: JsonValue, write: (key: string, member: JsonValue) => string): string {
  const members = Object.entries(value as Record<string, JsonValue>);
  return `{${members.map(([key, member]) => `${JSON.stringify(key)}:${write(key, member)}`).join(",")}}`;
}
