// Who is signed in. The session's token is kept in the browser, and shared by its tabs.

import { useSyncExternalStore } from "react";
import { Code, connect, ConnectError, redeemTicket } from "runmesh/web";
import { errorMessage } from "../ui/index.js";

export interface Session {
  token?: string;
  /** Whether a link's ticket is on its way to the server. */
  redeeming?: boolean;
  /** Why there is no token. */
  problem?: string;
}

const key = "runmesh.token";
const listeners = new Set<() => void>();
let session: Session = {};

function change(next: Session): void {
  session = next;
  for (const listener of listeners) listener();
}

function stored(): string | undefined {
  return localStorage.getItem(key) ?? undefined;
}

async function tenantOf(token: string): Promise<string> {
  return (await connect({ token }).services.keys.getCaller({})).tenant;
}

// Anyone can send a link, and what is typed after it would go to the sender's tenant.
async function mayReplace(old: string, token: string): Promise<boolean> {
  const [was, now] = await Promise.all([tenantOf(old).catch(() => undefined), tenantOf(token)]);
  return was === undefined || was === now || confirm(`This link leaves the tenant ${was} for ${now}. Go on?`);
}

async function redeem(ticket: string): Promise<void> {
  const { token } = await redeemTicket(location.origin, ticket);
  const old = stored();
  if (old === undefined || (await mayReplace(old, token))) localStorage.setItem(key, token);
  change({ token: stored() });
}

function takeTicket(): void {
  const ticket = new URLSearchParams(location.hash.slice(1)).get("ticket");
  if (!ticket) return;
  history.replaceState(history.state, "", location.pathname + location.search);
  change({ redeeming: true });
  redeem(ticket).catch((error: unknown) => {
    const problem = hasCode(error, Code.Unauthenticated)
      ? "That link has expired, or was used before."
      : errorMessage(error);
    // Whoever opens a link for the second time is still signed in from the first.
    change({ token: stored(), problem });
  });
}

/** Takes up the stored session, or the ticket in the address, and keeps up with both. */
export function followSession(): void {
  change({ token: stored() });
  takeTicket();
  addEventListener("hashchange", takeTicket);
  addEventListener("storage", () => {
    if (!session.redeeming && stored() !== session.token) change({ token: stored() });
  });
}

/** Trades a token for a session, so that the browser never stores a lasting key. */
export async function signIn(token: string): Promise<void> {
  const { ticket } = await connect({ token }).services.keys.createTicket({});
  await redeem(ticket);
}

export function signOut(problem?: string): void {
  localStorage.removeItem(key);
  change({ problem });
}

export function hasCode(error: unknown, code: Code): boolean {
  return error instanceof ConnectError && error.code === code;
}

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function useSession(): Session {
  return useSyncExternalStore(subscribe, () => session);
}
