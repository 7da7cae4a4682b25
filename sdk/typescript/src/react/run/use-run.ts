import { useEffect, useMemo, useState } from "react";
import { sleep } from "../../abort.js";
import { RunSchema } from "../../gen/runmesh/run/v1/run_pb.js";
import { plain } from "../../plain.js";
import { persist } from "../../retry.js";
import type { RunHandle } from "../../run.js";
import type { Run } from "../../types.js";
import { useRunmesh } from "../provider.js";
import { emptyView, fold } from "./fold.js";
import { type ConnectionState, type RunStore, type Snapshot, toError } from "./store.js";
import { useSelection, useStore } from "./use-store.js";
import type { RunView } from "./view.js";

export interface UseRunOptions {
  /** Gives the run as it was after the event with this number. */
  at?: number;
}

export interface RunState extends RunView {
  /** The run's record, once it has been read. It may trail the events by a quarter of a second. */
  run?: Run;
  connection: ConnectionState;
  /** Lasts until the events that the run already had are in. */
  loading: boolean;
  /** The server's refusal. An outage is none: the connection is then "reconnecting". */
  error?: Error;
  /** Controls the run. */
  handle?: RunHandle;
  /** Tries again after an error. */
  reconnect: () => void;
}

/** Follows a run to its end. With no id it does nothing. */
export function useRun(id: string | undefined, { at }: UseRunOptions = {}): RunState {
  const store = useStore(id);
  const now = useSelection(store, (snapshot) => snapshot);
  // Stored events never change, so the past is folded again only when `at` moves.
  const last = at !== undefined && at < now.view.seq ? Math.max(at, 1) : undefined;
  const past = useMemo(
    () => last && store && fold(emptyView, store.snapshot.view.events.slice(0, last)),
    [store, last],
  );
  const record = useRecordAt(id, last);
  return useMemo(() => stateOf(store, past ? { ...now, ...record, view: past } : now), [store, now, past, record]);
}

export function stateOf(store: RunStore | undefined, { view, ...rest }: Snapshot): RunState {
  const { seq, events, steps, agents, approvals } = view;
  return { ...rest, seq, events, steps, agents, approvals, handle: store?.handle, reconnect: () => store?.connect() };
}

// How long `at` must rest before the server is asked, so that a slider in motion costs it nothing.
const restMs = 60;

/** Keeps the record that it last read until the next is there. */
function useRecordAt(runId: string | undefined, seq: number | undefined): { run: Run } | { error: Error } | undefined {
  const { services } = useRunmesh();
  const [read, setRead] = useState<{ runId: string; outcome: { run: Run } | { error: Error } }>();
  useEffect(() => {
    if (!runId || !seq) return;
    const life = new AbortController();
    const { signal } = life;
    const request = { runId, seq: BigInt(seq), pageSize: 1 };
    void sleep(restMs, signal)
      .then(() => persist(signal, () => services.history.getRunState(request, { signal })))
      .then(
        (reply) => ({ run: plain(RunSchema, reply.run) }),
        (error: unknown) => ({ error: toError(error) }),
      )
      .then((outcome) => signal.aborted || setRead({ runId, outcome }));
    return () => life.abort();
  }, [services, runId, seq]);
  return read?.runId === runId ? read?.outcome : undefined;
}
