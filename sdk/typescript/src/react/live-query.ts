import { useCallback, useEffect, useRef, useState, useSyncExternalStore } from "react";
import { childOf, sleep } from "../abort.js";
import type { Client } from "../client.js";
import type { EventPattern } from "../events.js";
import { askedWait } from "../retry.js";
import { changesOf } from "./changes.js";
import { useRunmesh } from "./provider.js";

export interface LiveQueryOptions {
  /** The events, of any run, after which it asks again. */
  types?: readonly EventPattern[];
  /** Keeps those to the runs of the workflow with this name. */
  workflow?: string;
  /** How often it asks anyway. The default is ten seconds, and Infinity means never. */
  intervalMs?: number;
}

export interface LiveQuery<Data> {
  /** The latest answer, which outlasts an error. */
  data: Data | undefined;
  /** Why the latest attempt failed. It goes on trying. */
  error: Error | undefined;
  /** Whether there is neither an answer nor an error yet. */
  loading: boolean;
  /** Asks again now. */
  refresh: () => void;
}

/** Makes any calls. Another function is another query, so declare it once or with `useCallback`. */
export type Query<Data> = (client: Client, signal: AbortSignal) => Promise<Data>;

const shortestGap = 250;
const longestGap = 2000;
const soon = 1500;

/** Keeps the answer to a query fresh, while the page is visible. */
export function useLiveQuery<Data>(query: Query<Data>, options: LiveQueryOptions = {}): LiveQuery<Data> {
  const client = useRunmesh();
  const visible = useSyncExternalStore(onVisibility, isVisible, () => true);
  const [state, setState] = useState<{ client: Client; query: Query<Data>; data?: Data; error?: Error }>();
  const wake = useRef<() => void>(undefined);
  const { workflow, intervalMs = 10_000 } = options;
  const types = options.types?.join() ?? "";

  useEffect(() => {
    const life = new AbortController();
    const { signal } = life;
    const changes = changesOf(client);
    let rest = childOf(signal);
    const changed = (wake.current = () => rest.abort());
    const watching = visible && types !== "";
    const unsubscribe = watching
      ? changes.subscribe({ types: types.split(",") as EventPattern[], workflow, changed })
      : undefined;

    async function keepFresh() {
      // A list can lag behind an event, and a watch behind the first answer, so each is followed by a second look.
      let unsettled = watching;
      let gap = shortestGap;
      do {
        rest.abort();
        rest = childOf(signal);
        let pause = unsettled || (watching && changes.refused) ? soon : intervalMs;
        try {
          const data = await query(client, signal);
          signal.throwIfAborted();
          setState({ client, query, data });
        } catch (error) {
          signal.throwIfAborted();
          setState((last) => ({
            ...(last?.client === client && last.query === query ? last : { client, query }),
            error: error as Error,
          }));
          pause = soon;
          await sleep(askedWait(error), signal);
        }
        await sleep(gap, signal);
        // Events that never let up must not spend the tenant's quota of requests.
        gap = rest.signal.aborted ? Math.min(2 * gap, longestGap) : shortestGap;
        unsettled = await sleep(Math.min(pause, 2 ** 31 - 1), rest.signal).then(
          () => false,
          () => watching,
        );
        signal.throwIfAborted();
      } while (visible);
    }
    // It rejects only once it is aborted.
    keepFresh().catch(() => undefined);
    return () => {
      unsubscribe?.();
      life.abort();
    };
  }, [client, query, types, workflow, intervalMs, visible]);

  const refresh = useCallback(() => wake.current?.(), []);
  const current = state?.client === client && state.query === query ? state : undefined;
  return { data: current?.data, error: current?.error, loading: !current, refresh };
}

// React Native has no document.
const page = (globalThis as { document?: Document }).document;

function isVisible(): boolean {
  return page?.visibilityState !== "hidden";
}

function onVisibility(listener: () => void): () => void {
  page?.addEventListener("visibilitychange", listener);
  return () => page?.removeEventListener("visibilitychange", listener);
}
