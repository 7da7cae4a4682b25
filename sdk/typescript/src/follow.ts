// Reads events from the server: a run's, or those of all runs.

import { Code } from "@connectrpc/connect";
import { GivenBytes } from "./deltas.js";
import { hasCode } from "./errors.js";
import { type EventPattern, plainEvent, type RunEvent } from "./events.js";
import type { Event } from "./gen/runmesh/event/v1/event_pb.js";
import { Backoff, changesTo } from "./retry.js";
import type { Services } from "./services.js";
import { pages, receive } from "./streams.js";
import type { CallOptions, ConnectionListener } from "./types.js";

export interface EventsOptions extends CallOptions {
  /** Starts after the event with this number. The default is the run's beginning. */
  afterSeq?: number;
}

export interface StreamOptions extends CallOptions {
  /** Has the server send only these. The default is every type, and for one run its deltas too. */
  types?: readonly EventPattern[];
  /** By default a watch reconnects in silence. */
  onConnection?: ConnectionListener;
}

export interface FollowOptions extends EventsOptions, StreamOptions {}

export interface FollowAllOptions extends StreamOptions {
  /** Keeps the runs of the workflow with this name. */
  workflow?: string;
  /** Starts after an event's `cursor`, or one that `onCursor` was told. The default is now. */
  cursor?: string;
  /**
   * Is told how far the listeners have come: first when the watch has begun, and also while it is quiet.
   * A loop may be behind that, and should keep each event's own `cursor`.
   */
  onCursor?: (cursor: string) => void;
}

/** One try at a stream. It calls `onHeader` once the server has accepted it. */
export interface Attempt {
  signal: AbortSignal;
  onHeader: () => void;
}

export interface RunRequest {
  runId: string;
  afterSeq: bigint;
  types: string[];
}

/** Yields a run's events to its last, across outages, with no gap and no event or byte twice. */
export function follow(
  services: Services,
  runId: string,
  options: FollowOptions,
  open: (request: RunRequest, attempt: Attempt) => AsyncIterable<{ events: Event[] }> = services.events.watchRun,
): AsyncGenerator<RunEvent> {
  const { signal, types = [] } = options;
  const given = new GivenBytes();
  let afterSeq = BigInt(options.afterSeq ?? 0);
  return reconnecting(options, async function* (attempt) {
    for await (const reply of open({ runId, afterSeq, types: [...types] }, attempt)) {
      for (const sent of reply.events) {
        const event = await whole(services, sent, signal);
        afterSeq = event.seq ?? afterSeq;
        if (given.trim(event)) yield plainEvent(event);
      }
    }
  });
}

/** Yields the events of all the tenant's runs for ever, across outages, with no gap and no event twice. */
export function followAll(services: Services, options: FollowAllOptions): AsyncGenerator<RunEvent> {
  const { signal, workflow, types = [] } = options;
  let { cursor } = options;
  return reconnecting(options, async function* (attempt) {
    for await (const reply of services.events.watchEvents({ workflow, types: [...types], cursor }, attempt)) {
      for (const sent of reply.events) {
        const event = await whole(services, sent, signal).catch((error: unknown) => {
          // Its run has been deleted since.
          if (!hasCode(error, Code.NotFound)) throw error;
        });
        cursor = sent.cursor;
        if (event) yield plainEvent({ ...event, cursor });
      }
      cursor = reply.cursor;
      options.onCursor?.(cursor);
    }
  });
}

async function* reconnecting<T>(options: StreamOptions, open: (attempt: Attempt) => AsyncIterable<T>) {
  const backoff = new Backoff(options.signal);
  const report = changesTo(options.onConnection);
  for (;;) {
    try {
      yield* receive(options.signal, (signal) => open({ signal, onHeader: () => report() }));
      return;
    } catch (error) {
      if (hasCode(error, Code.Unavailable)) report(error);
      await backoff.after(error);
    }
  }
}

/** Yields the events that a run has so far. */
export async function* past(services: Services, runId: string, options: EventsOptions): AsyncGenerator<RunEvent> {
  const { signal } = options;
  const request = { runId, afterSeq: BigInt(options.afterSeq ?? 0) };
  for await (const page of pages((pageToken) => services.events.listEvents({ ...request, pageToken }, { signal }))) {
    for (const event of page.events) yield plainEvent(await whole(services, event, signal));
  }
}

async function whole({ events }: Services, event: Event, signal: AbortSignal | undefined): Promise<Event> {
  if (event.payload.case !== "reference") return event;
  const reply = await events.getEvent({ runId: event.runId, seq: event.seq }, { signal });
  return reply.event ?? event;
}
