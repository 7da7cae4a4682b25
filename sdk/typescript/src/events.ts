// Events as plain values, with a type for each payload.

import { type Event, EventSchema } from "./gen/runmesh/event/v1/event_pb.js";
import { type Plain, plain } from "./plain.js";

type Snake<Name extends string> = Name extends `${infer First}${infer Rest}`
  ? `${First extends Lowercase<First> ? First : `_${Lowercase<First>}`}${Snake<Rest>}`
  : "";
type TypeOf<Field extends string> = Snake<Field> extends `${infer Domain}_${infer Name}` ? `${Domain}.${Name}` : never;
type Payload = Exclude<Event["payload"], { case: undefined | "reference" }>;

/** What every event has. */
export type EventHeader = Plain<Omit<Event, "type" | "payload">>;

type EventWith<P extends Payload> = P extends unknown
  ? EventHeader & {
      type: P["case"] extends "custom" ? `custom.${string}` : TypeOf<P["case"]>;
      payload: Plain<P["value"]>;
    }
  : never;

/** Something that happened in a run. Its `type` narrows its `payload`. Skip the types that you do not know. */
export type RunEvent = EventWith<Payload>;
export type EventType = RunEvent["type"];

type Wildcard<Type> = Type extends `${infer Domain}.${string}` ? `${Domain}.*` : never;

/** A type like "step.completed", a domain like "step.*", or "*". */
export type EventPattern = EventType | Wildcard<EventType> | "*";

/** The events that match a pattern. */
export type EventOf<Pattern extends EventPattern> = Pattern extends `custom.${string}`
  ? Extract<RunEvent, { type: `custom.${string}` }>
  : Extract<RunEvent, { type: Pattern extends `${infer Prefix}*` ? `${Prefix}${string}` : Pattern }>;

export function matches(pattern: string, type: string): boolean {
  return pattern.endsWith("*") ? type.startsWith(pattern.slice(0, -1)) : pattern === type;
}

/** Throws for a pattern that no event can match, since its listener would wait in silence. */
export function checkPattern(pattern: string): void {
  if (!/^(\*|[^*.]+\.[^*]+|[^*]+\.\*)$/.test(pattern)) {
    throw new TypeError(
      `"${pattern}" matches no event; write a type like "run.completed", a domain like "run.*", or "*"`,
    );
  }
}

/** The message that each event was made of, since a plain value has rounded times and parsed numbers. */
export const messages = new WeakMap<RunEvent, Event>();

export function plainEvent(message: Event): RunEvent {
  const { payload, ...header } = plain(EventSchema, message);
  const event = { ...header, payload: payload.value ?? {} } as RunEvent;
  messages.set(event, message);
  return event;
}
