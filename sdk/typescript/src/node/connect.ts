import { readFileSync } from "node:fs";
import type {
  ClientHttp2Stream,
  ClientSessionRequestOptions,
  OutgoingHttpHeaders,
  SecureClientSessionOptions,
} from "node:http2";
import { rootCertificates } from "node:tls";
import type { ConnectError } from "@connectrpc/connect";
import { createGrpcTransport, Http2SessionManager } from "@connectrpc/connect-node";
import { Client } from "../client.js";
import type { Token } from "../connection.js";
import { messageOf } from "../errors.js";
import type { Tool } from "../tool.js";
import { Worker, type WorkerOptions } from "./worker.js";

export interface ConnectOptions {
  /** The mesh's gRPC port: https://HOST:PORT for TLS, or HOST:PORT. The default is RUNMESH_ADDR, or 127.0.0.1:7771. */
  address?: string;
  /** The URL of the mesh's HTTP port, which only channels need. The default address has http://127.0.0.1:7770. */
  url?: string;
  /** The default is RUNMESH_TOKEN. */
  token?: Token;
  /** For Node's TLS. By default it trusts Node's CAs, and those in the file that RUNMESH_CA_FILE names. */
  tls?: SecureClientSessionOptions;
}

const defaultAddress = "http://127.0.0.1:7771";
const defaultUrl = "http://127.0.0.1:7770";
// How soon a watch notices a server that vanished without closing the connection.
const pingInterval = 10_000;

/** A client that can also be a worker. */
export class NodeClient extends Client {
  /**
   * Serves the tools of a queue until the signal is aborted. It then takes no more calls, and resolves
   * once those that it has are finished and stored.
   *
   * While the server is unavailable the calls go on, their results are kept, and it reconnects. It
   * rejects when the server refuses it, as for a wrong token.
   */
  async work(queue: string, tools: readonly Tool[], options: WorkerOptions = {}): Promise<void> {
    await new Worker(this, this.connection, queue, tools, options).run();
  }
}

/** Returns a client that speaks gRPC. It connects on its first call, and does not keep an idle process alive. */
export function connect(options: ConnectOptions = {}): NodeClient {
  const token = options.token ?? setting("RUNMESH_TOKEN");
  if (!token) {
    throw new TypeError("there is no token: pass one, or set RUNMESH_TOKEN; `runmesh dev` has its own in DATA/token");
  }
  const baseUrl = urlOf(options.address ?? setting("RUNMESH_ADDR") ?? defaultAddress);
  const secure = baseUrl.startsWith("https:");
  const sessionManager = new Sessions(
    baseUrl,
    { pingIntervalMs: pingInterval, pingTimeoutMs: pingInterval },
    // Node refuses new streams while a session has more than maxSessionMemory MB in flight, and its default is 10.
    { maxSessionMemory: 4096, settings: { initialWindowSize: 4 << 20 }, ...(secure && trust()), ...options.tls },
  );
  return new NodeClient(createGrpcTransport({ baseUrl, sessionManager }), {
    token,
    url: options.url?.replace(/\/$/, "") ?? (baseUrl === defaultAddress ? defaultUrl : undefined),
    advise: (error) => advise(baseUrl, error),
    onClose: () => sessionManager.abort(),
  });
}

/**
 * Connect cancels a stream with `close`, by which Node first ends the request in good order. The
 * server could then take the part of a file that was sent so far for the whole. A signal only resets it.
 */
class Sessions extends Http2SessionManager {
  override async request(method: string, path: string, headers: OutgoingHttpHeaders): Promise<ClientHttp2Stream> {
    const reset = new AbortController();
    const options: ClientSessionRequestOptions = { endStream: false, signal: reset.signal };
    const stream = await super.request(method, path, headers, options);
    stream.close = () => reset.abort();
    return stream;
  }
}

function setting(name: string): string | undefined {
  const value = process.env[name]?.trim();
  return value === "" ? undefined : value;
}

function urlOf(address: string): string {
  const url = /^https?:\/\//.test(address) ? address : `http://${address}`;
  if (!URL.canParse(url) || new URL(url).pathname !== "/") {
    throw new TypeError(`the address "${address}" is neither HOST:PORT nor https://HOST:PORT`);
  }
  return new URL(url).origin;
}

function trust(): SecureClientSessionOptions {
  const path = setting("RUNMESH_CA_FILE");
  if (!path) return {};
  try {
    // Node's `ca` replaces all that it would trust, and OpenSSL takes no byte order mark.
    const files = [path, setting("NODE_EXTRA_CA_CERTS") ?? []].flat();
    const own = files.map((file) => readFileSync(file, "utf8").trim());
    if (!own[0]?.includes("-----BEGIN CERTIFICATE-----")) {
      throw new Error(`${path} holds no certificate in PEM; name the file of the CA that signed the server's`);
    }
    return { ca: [...rootCertificates, ...own] };
  } catch (cause) {
    throw new Error(`RUNMESH_CA_FILE: ${messageOf(cause)}`, { cause });
  }
}

function advise(url: string, error: ConnectError): string {
  const code = String((error.cause as { code?: unknown } | undefined)?.code);
  if (/WRONG_VERSION_NUMBER|PACKET_LENGTH_TOO_LONG/.test(code)) {
    return "the server has no TLS on this port; leave https:// out of the address, or set tls in its config";
  }
  if (/SELF_SIGNED|UNABLE_TO_(GET_ISSUER|VERIFY)/.test(code)) {
    return "set RUNMESH_CA_FILE to the file of the CA that signed it";
  }
  const hungUp = url.startsWith("http:") && !/ECONNREFUSED|ENOTFOUND|EAI_AGAIN|ETIMEDOUT/.test(code);
  const tls = hungUp ? ", and if it has TLS, write the address as https://HOST:PORT" : "";
  return `check that ${new URL(url).host} is the gRPC port of a mesh that is running${tls}`;
}
