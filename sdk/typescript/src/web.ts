// The SDK for browsers, and for anything else that has only fetch.

import { createGrpcWebTransport } from "@connectrpc/connect-web";
import { Client } from "./client.js";
import type { Token } from "./connection.js";

export * from "./shared.js";

export interface ConnectOptions {
  /** The URL of the mesh's HTTP port. The default is the page's own origin. */
  url?: string;
  /** A run token, or an API key where whoever uses the page may have it. */
  token: Token;
  /** The default is the global one. */
  fetch?: typeof fetch;
}

/** Returns a client that speaks gRPC-Web to the mesh's HTTP port. It makes no call. */
export function connect({ url: given = "", token, fetch }: ConnectOptions): Client {
  const page = (globalThis as { location?: { origin: string } }).location;
  if (!/^https?:\/\//.test(given) && !(page && /^(\/|$)/.test(given))) {
    throw new TypeError(`the url "${given}" is not that of a mesh's HTTP port, like http://127.0.0.1:7770`);
  }
  const url = new URL(given, page?.origin).href.replace(/\/$/, "");
  return new Client(createGrpcWebTransport({ baseUrl: url, fetch }), {
    token,
    rest: { url, fetch },
    advise: () =>
      `check that ${url} is the mesh's HTTP port, and that cors.origins in its config has the page's origin`,
  });
}
