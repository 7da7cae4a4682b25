import { useMemo } from "react";
import { textOf } from "./fold-agents.js";
import type { ConnectionState, Snapshot } from "./store.js";
import { useSelection, useStore } from "./use-store.js";
import type { AgentView } from "./view.js";

export interface AgentStream {
  /** Its transcript and what it is writing, once it has begun. */
  agent?: AgentView;
  connection: ConnectionState;
  error?: Error;
}

/**
 * Follows one agent of a run, and renders for no other's events. `agentId` is a step's path or a
 * sub-agent's id. The default is the agent that a step began last.
 */
export function useAgentStream(runId: string | undefined, agentId?: string): AgentStream {
  const store = useStore(runId);
  const agent = useSelection(store, (snapshot) => agentOf(snapshot, agentId));
  const connection = useSelection(store, (snapshot) => snapshot.connection);
  const error = useSelection(store, (snapshot) => snapshot.error);
  return useMemo(() => ({ agent, connection, error }), [agent, connection, error]);
}

/** Gives what that agent has said and is saying, without its thinking and its tool calls. */
export function useAgentText(runId: string | undefined, agentId?: string): string {
  return useSelection(useStore(runId), (snapshot) => textOf(agentOf(snapshot, agentId)));
}

function agentOf({ view: { agents } }: Snapshot, id: string | undefined): AgentView | undefined {
  if (id !== undefined) return agents.get(id);
  let latest: AgentView | undefined;
  for (const agent of agents.values()) {
    if (!agent.parent && agent.startSeq > (latest?.startSeq ?? 0)) latest = agent;
  }
  return latest;
}
