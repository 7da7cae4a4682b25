// Turns the API's messages into plain values, and plain values into the parts of its requests.

import type { DescField, DescMessage, Message, MessageShape } from "@bufbuild/protobuf";
import { type Duration, durationMs, type Timestamp, timestampDate } from "@bufbuild/protobuf/wkt";
import type { AgentState } from "./gen/runmesh/agent/v1/agent_pb.js";
import type { Json as JsonText } from "./gen/runmesh/core/v1/core_pb.js";
import type { Decision, Outcome } from "./gen/runmesh/event/v1/event_pb.js";
import type { StepStatus } from "./gen/runmesh/history/v1/history_pb.js";
import type { RunRight } from "./gen/runmesh/key/v1/key_pb.js";
import type { FinishReason, Role } from "./gen/runmesh/model/v1/message_pb.js";
import type { CallOutcome } from "./gen/runmesh/model/v1/record_pb.js";
import type { RunStatus } from "./gen/runmesh/run/v1/run_pb.js";
import type { EntryKind } from "./gen/runmesh/sandbox/v1/file_pb.js";
import { type Json, parseJson, stringifyJson } from "./json.js";

/**
 * A message as a plain value. A user's JSON is parsed, a time is a Date, a duration is milliseconds,
 * the API's own 64-bit counts are numbers, and an enum is its name in lower case, like "completed".
 */
export type Plain<T> = T extends JsonText
  ? Json
  : T extends Timestamp
    ? Date
    : T extends Duration | bigint
      ? number
      : T extends number
        ? PlainNumber<T>
        : T extends string | boolean | undefined | Uint8Array
          ? T
          : T extends (infer Item)[]
            ? Plain<Item>[]
            : { [Key in keyof T as Exclude<Key, keyof Message>]: Plain<T[Key]> };

// An enum that is not listed has the type string.
type Enums =
  | typeof AgentState
  | typeof CallOutcome
  | typeof Decision
  | typeof EntryKind
  | typeof FinishReason
  | typeof Outcome
  | typeof Role
  | typeof RunRight
  | typeof RunStatus
  | typeof StepStatus;
type NameIn<Enum, Value> = Enum extends unknown
  ? { [Name in keyof Enum & string]: Value extends Enum[Name] ? Lowercase<Name> : never }[keyof Enum & string]
  : never;
type PlainNumber<T extends number> = `${number}` extends `${T}`
  ? number
  : [NameIn<Enums, T>] extends [never]
    ? string
    : NameIn<Enums, T>;

/** Converts a message, such as a raw client's reply. One that is not set gives an empty object. */
export function plain<Schema extends DescMessage>(
  schema: Schema,
  message: MessageShape<Schema> | undefined,
): Plain<MessageShape<Schema>> {
  return (message ? convert(schema, message) : {}) as Plain<MessageShape<Schema>>;
}

function convert(schema: DescMessage, message: Message): unknown {
  switch (schema.typeName) {
    case "runmesh.core.v1.Json":
      return parseJson((message as JsonText).text || "null");
    case "google.protobuf.Timestamp":
      return timestampDate(message as Timestamp);
    case "google.protobuf.Duration":
      return durationMs(message as Duration);
  }
  const result: Record<string, unknown> = {};
  for (const member of schema.members) {
    const value = (message as Record<string, unknown>)[member.localName];
    if (member.kind === "oneof") {
      const chosen = value as { case?: string; value?: unknown };
      const field = member.fields.find(({ localName }) => localName === chosen.case);
      result[member.localName] = { case: chosen.case, value: field && convertField(field, chosen.value) };
    } else if (value !== undefined) {
      result[member.localName] = convertField(member, value);
    }
  }
  return result;
}

function convertField(field: DescField, value: unknown): unknown {
  const one = (item: unknown): unknown => {
    if (field.message) return convert(field.message, item as Message);
    if (field.enum) return field.enum.value[item as number]?.localName.toLowerCase() ?? "unspecified";
    return typeof item === "bigint" ? Number(item) : item;
  };
  switch (field.fieldKind) {
    case "list":
      return (value as unknown[]).map(one);
    case "map":
      return Object.fromEntries(Object.entries(value as object).map(([key, item]) => [key, one(item)]));
    default:
      return one(value);
  }
}

/** Leaves `undefined` to the server, which knows the default of each field. */
export function jsonText(value: unknown): { text: string } | undefined {
  return value === undefined ? undefined : { text: stringifyJson(value) };
}

/** Returns the number that a lower-case name stands for. */
export function enumValue<Enum extends Record<string, string | number>>(
  values: Enum,
  name: string,
  what: string,
): Enum[keyof Enum & string] {
  const value = values[name.toUpperCase()];
  if (typeof value === "number" && value > 0) return value as Enum[keyof Enum & string];
  const known = Object.keys(values).filter((key) => Number(values[key]) > 0);
  throw new TypeError(`there is no ${what} "${name}"; use one of ${known.join(", ").toLowerCase()}`);
}

/** Writes a filter as the API takes it. */
export function pairs(filter: Record<string, Json> = {}): string[] {
  return Object.entries(filter).map(
    ([key, value]) => `${key}=${typeof value === "string" ? value : stringifyJson(value)}`,
  );
}
