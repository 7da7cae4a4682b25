import { createContext, createElement, type ReactElement, type ReactNode, useContext } from "react";
import type { Client } from "../client.js";

const ClientContext = createContext<Client | undefined>(undefined);

export interface RunmeshProviderProps {
  /** From `connect` of `runmesh/web`. Make it once: with another, every hook starts afresh. */
  client: Client;
  children?: ReactNode;
}

/** Gives a client to the hooks below it. */
export function RunmeshProvider({ client, children }: RunmeshProviderProps): ReactElement {
  return createElement(ClientContext.Provider, { value: client }, children);
}

/** Returns the client of the nearest RunmeshProvider. */
export function useRunmesh(): Client {
  const client = useContext(ClientContext);
  if (!client) throw new Error("a runmesh hook was used outside <RunmeshProvider client={connect({token})}>");
  return client;
}
