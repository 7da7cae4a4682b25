/** Text that comes in pieces, which are placed by their offsets in bytes. */
export interface LiveText {
  text: string;
  /** How many bytes have come. */
  size: number;
  /** The first bytes of a character whose rest is still to come. */
  pending: Uint8Array;
}

const none: LiveText = { text: "", size: 0, pending: new Uint8Array() };
const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

/** Adds what is new in a piece. One that would leave a gap is dropped, since a stored event says it all later. */
export function extend(live: LiveText | undefined, offset: number, piece: string | Uint8Array): LiveText {
  const before = live ?? none;
  const bytes = typeof piece === "string" ? encoder.encode(piece) : piece;
  if (offset > before.size || offset + bytes.length <= before.size) return before;
  const fresh = bytes.subarray(before.size - offset);
  const joined = new Uint8Array(before.pending.length + fresh.length);
  joined.set(before.pending);
  joined.set(fresh, before.pending.length);
  const end = endOfWholeCharacters(joined);
  return {
    text: before.text + decoder.decode(joined.subarray(0, end)),
    size: before.size + fresh.length,
    pending: joined.slice(end),
  };
}

function endOfWholeCharacters(bytes: Uint8Array): number {
  for (let back = 1; back <= 3; back++) {
    const byte = bytes.at(-back) ?? 0;
    if (byte < 0x80) break;
    // A character's first byte has as many leading ones as it has bytes.
    if (byte >= 0xc0) return Math.clz32(~byte << 24) > back ? bytes.length - back : bytes.length;
  }
  return bytes.length;
}
