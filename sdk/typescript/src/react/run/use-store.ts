import { useCallback, useMemo, useSyncExternalStore } from "react";
import { useRunmesh } from "../provider.js";
import { emptyView } from "./fold.js";
import { RunStore, type Snapshot } from "./store.js";

const idle: Snapshot = { view: emptyView, connection: "idle", loading: false };

export function useStore(id: string | undefined): RunStore | undefined {
  const client = useRunmesh();
  return useMemo(() => (id ? RunStore.of(client, id) : undefined), [client, id]);
}

/** Follows a run, and renders again only when what `select` gives is another value. */
export function useSelection<T>(store: RunStore | undefined, select: (snapshot: Snapshot) => T, twoWay = false): T {
  const subscribe = useCallback(
    (listener: () => void) => store?.subscribe(listener, twoWay) ?? (() => undefined),
    [store, twoWay],
  );
  const read = () => select(store?.snapshot ?? idle);
  return useSyncExternalStore(subscribe, read, read);
}
