// The two calls that send a stream. Browsers cannot make them over gRPC-Web, so they have a REST form.

import { Code, ConnectError } from "@connectrpc/connect";
import type { Connection } from "./connection.js";
import { chunks, type Content, gather } from "./content.js";
import { FileSchema } from "./gen/runmesh/core/v1/core_pb.js";
import { plain } from "./plain.js";
import type { Services } from "./services.js";
import type { Attachment, CallOptions } from "./types.js";

export interface UploadOptions extends CallOptions {
  /** By default the server infers the media type from the name and the content. */
  mimeType?: string;
}

export interface Uploads {
  toStore(name: string, content: Content, options: UploadOptions): Promise<Attachment>;
  toSandbox(id: string, path: string, content: Content, options: CallOptions): Promise<void>;
}

export function grpcUploads({ files, sandboxFiles }: Services): Uploads {
  async function* messages<First>(first: First, content: Content) {
    yield first;
    for await (const data of chunks(content)) yield { data };
  }
  return {
    async toStore(name, content, { mimeType, signal }) {
      const reply = await files.uploadFile(messages({ name, mimeType }, content), { signal });
      return plain(FileSchema, reply.file);
    },
    async toSandbox(id, path, content, { signal }) {
      await sandboxFiles.writeSandboxFile(messages({ id, path }, content), { signal });
    },
  };
}

export interface RestOptions {
  /** The URL of the mesh's HTTP port, with no slash at its end. */
  url: string;
  fetch?: typeof fetch;
}

export function restUploads(connection: Connection, rest: RestOptions): Uploads {
  async function send(method: string, route: string, content: Content, { mimeType, signal }: UploadOptions) {
    const body = await bodyOf(content);
    const header = { "content-type": mimeType ?? "application/octet-stream" };
    const [response, text] = await connection.call(signal, header, async (signal, headers) => {
      const response = await (rest.fetch ?? fetch)(rest.url + route, { method, headers, body, signal });
      return [response, await response.text()] as const;
    });
    if (!response.ok) throw refusal(response, text);
    return text;
  }
  return {
    async toStore(name, content, options) {
      const text = await send("POST", `/v1/files?name=${encodeURIComponent(name)}`, content, options);
      const file = JSON.parse(text) as Omit<Attachment, "size"> & { size: string };
      return { ...file, size: Number(file.size) };
    },
    async toSandbox(id, path, content, options) {
      const route = `/v1/sandboxes/${encodeURIComponent(id)}/files?path=${encodeURIComponent(path)}`;
      await send("PUT", route, content, options);
    },
  };
}

// A browser streams a Blob from its disk, but most cannot send any other stream.
async function bodyOf(content: Content): Promise<Blob | Uint8Array<ArrayBuffer>> {
  if (content instanceof Blob) return content;
  return gather(chunks(content));
}

export function refusal(response: Response, text: string): ConnectError {
  if (response.headers.get("content-type")?.includes("application/json")) {
    const { code, message } = JSON.parse(text) as { code?: Code; message?: string };
    if (code && message) return new ConnectError(message, code);
  }
  const fromProxy = [502, 503, 504].includes(response.status);
  return new ConnectError(`HTTP ${response.status}`, fromProxy ? Code.Unavailable : Code.Unknown);
}
