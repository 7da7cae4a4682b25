// The SDK for browsers, and for anything else that has only fetch.

import { Code, ConnectError } from "@connectrpc/connect";
import { createGrpcWebTransport } from "@connectrpc/connect-web";
import { Client } from "./client.js";
import type { Token } from "./connection.js";
import { messageOf } from "./errors.js";
import type { CallOptions } from "./types.js";
import { refusal } from "./uploads.js";

export * from "./shared.js";

export interface ConnectOptions {
  /** The URL of the mesh's HTTP port. The default is the page's own origin. */
  url?: string;
  /** A run token, a session's, or an API key where whoever uses the page may have it. */
  token: Token;
  /** The default is the global one. */
  fetch?: typeof fetch;
}

/** Returns a client that speaks gRPC-Web to the mesh's HTTP port. It makes no call. */
export function connect({ url: given = "", token, fetch }: ConnectOptions): Client {
  const url = baseOf(given);
  return new Client(createGrpcWebTransport({ baseUrl: url, fetch }), {
    token,
    rest: { url, fetch },
    advise: () => advise(url),
  });
}

/** A token with the tenant, the name and the role of whoever made a ticket. It ends sooner if their key does. */
export interface Session {
  token: string;
  expireTime: Date;
}

/** Spends a ticket for signing in. One that is wrong, old or used rejects with Unauthenticated. */
export async function redeemTicket(
  baseUrl: string,
  ticket: string,
  options: CallOptions & Pick<ConnectOptions, "fetch"> = {},
): Promise<Session> {
  const { signal, fetch: send = fetch } = options;
  const url = baseOf(baseUrl);
  const request = { method: "POST", body: JSON.stringify({ ticket }), signal };
  const response = await send(`${url}/v1/tickets:redeem`, request).catch((cause: unknown) => {
    signal?.throwIfAborted();
    throw new ConnectError(`${messageOf(cause)}; ${advise(url)}`, Code.Unavailable, undefined, undefined, cause);
  });
  const text = await response.text();
  if (!response.ok) throw refusal(response, text);
  const { token, expireTime } = JSON.parse(text) as { token: string; expireTime: string };
  return { token, expireTime: new Date(expireTime) };
}

function baseOf(given: string): string {
  const page = (globalThis as { location?: { origin: string } }).location;
  if (!/^https?:\/\//.test(given) && !(page && /^(\/|$)/.test(given))) {
    throw new TypeError(`the url "${given}" is not that of a mesh's HTTP port, like http://127.0.0.1:7770`);
  }
  return new URL(given, page?.origin).href.replace(/\/$/, "");
}

function advise(url: string): string {
  return `check that ${url} is the mesh's HTTP port, and that cors.origins in its config has the page's origin`;
}
