// The bytes of files, going in and coming out.

/** Text, which goes as UTF-8, bytes, or a stream of either, such as Node's `createReadStream` gives. */
export type Content = string | Uint8Array | Blob | ReadableStream<Uint8Array> | AsyncIterable<Uint8Array | string>;

const chunkSize = 256 << 10;

/** Yields content in pieces that fit a message. */
export async function* chunks(content: Content): AsyncGenerator<Uint8Array> {
  for await (const piece of pieces(content)) {
    const bytes = typeof piece === "string" ? new TextEncoder().encode(piece) : piece;
    if (!(bytes instanceof Uint8Array)) throw new TypeError("a stream of content must give strings or Uint8Arrays");
    for (let start = 0; start < bytes.length; start += chunkSize) yield bytes.subarray(start, start + chunkSize);
  }
}

function pieces(content: Content): Iterable<unknown> | AsyncIterable<unknown> {
  if (typeof content === "string" || content instanceof Uint8Array) return [content];
  if (content instanceof Blob) return read(content.stream());
  if (content instanceof ReadableStream) return read(content);
  if (Symbol.asyncIterator in Object(content)) return content;
  throw new TypeError("content must be a string, a Uint8Array, a Blob or a stream");
}

// Not every browser can iterate over a ReadableStream.
async function* read(stream: ReadableStream<unknown>): AsyncGenerator {
  const reader = stream.getReader();
  try {
    for (let next = await reader.read(); !next.done; next = await reader.read()) yield next.value;
  } finally {
    await reader.cancel();
  }
}

export function concat(parts: Uint8Array[]): Uint8Array<ArrayBuffer> {
  const whole = new Uint8Array(parts.reduce((size, part) => size + part.length, 0));
  let offset = 0;
  for (const part of parts) {
    whole.set(part, offset);
    offset += part.length;
  }
  return whole;
}

export async function gather(stream: AsyncIterable<Uint8Array>): Promise<Uint8Array<ArrayBuffer>> {
  const parts = [];
  for await (const part of stream) parts.push(part);
  return concat(parts);
}

/** A file's content, which is fetched when it is read: as a stream of bytes, or whole. */
export class Download implements AsyncIterable<Uint8Array> {
  constructor(private readonly open: () => AsyncIterable<{ data: Uint8Array }>) {}

  async *[Symbol.asyncIterator](): AsyncGenerator<Uint8Array> {
    for await (const { data } of this.open()) if (data.length > 0) yield data;
  }

  bytes(): Promise<Uint8Array<ArrayBuffer>> {
    return gather(this);
  }

  /** Decodes the content as UTF-8. */
  async text(): Promise<string> {
    return new TextDecoder().decode(await this.bytes());
  }
}
