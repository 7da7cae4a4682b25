// Reads a run's events from the server.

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

export interface FollowOptions extends EventsOptions {
  /** Has the server send only these. The default is every type, deltas too. */
  types?: readonly EventPattern[];
  /** By default a watch reconnects in silence. */
  onConnection?: ConnectionListener;
}

/** Yields a run's events to its last, across outages, with no gap and no event or byte twice. */
export async function* follow(services: Services, runId: string, options: FollowOptions): AsyncGenerator<RunEvent> {
  const { signal, types = [] } = options;
  const given = new GivenBytes();
  const backoff = new Backoff(signal);
  const report = changesTo(options.onConnection);
  let afterSeq = BigInt(options.afterSeq ?? 0);
  for (;;) {
    try {
      const request = { runId, afterSeq, types: [...types] };
      const stream = receive(signal, (signal) =>
        services.events.watchRun(request, { signal, onHeader: () => report() }),
      );
      for await (const reply of stream) {
        for (const sent of reply.events) {
          const event = await whole(services, sent, signal);
          afterSeq = event.seq ?? afterSeq;
          if (given.trim(event)) yield plainEvent(event);
        }
      }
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
