// What the hooks of a run are built on. The package does not export it, so it is found beside the entry point.

import type { Client, RunEvent } from "runmesh";
import type { AgentView, ChannelCommands, RunState, RunView } from "runmesh/react";

export type Snapshot = Pick<RunState, "run" | "connection" | "loading" | "error"> & { view: RunView };

export interface Store {
  snapshot: Snapshot;
  channel?: ChannelCommands;
  subscribe(listener: () => void, twoWay: boolean): () => void;
}

const load = (name: string): Promise<unknown> =>
  import(new URL(`react/run/${name}`, import.meta.resolve("runmesh")).href);

export const { fold, emptyView } = (await load("fold.js")) as {
  fold: (view: RunView, events: RunEvent[]) => RunView;
  emptyView: RunView;
};
export const { textOf } = (await load("fold-agents.js")) as { textOf: (agent: AgentView | undefined) => string };
export const { RunStore } = (await load("store.js")) as { RunStore: { of(client: Client, id: string): Store } };
