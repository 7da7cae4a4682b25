import type { Event } from "./gen/runmesh/event/v1/event_pb.js";

/** Counts how much of each call's live output a watch has given, because a new connection gets it all again. */
export class GivenBytes {
  readonly #attempts = new Map<string, Map<string, number>>();

  /** Cuts from a delta what was already given, and reports whether the event is still news. */
  trim({ call, type, payload }: Event): boolean {
    const attempt = `${call?.id ?? ""}/${call?.attempt ?? 0}`;
    switch (payload.case) {
      case "deltaText":
      case "deltaThinking":
      case "deltaToolInput": {
        const delta = payload.value;
        const rest = this.#advance(attempt, `${type}/${delta.index}`, delta, new TextEncoder().encode(delta.text));
        delta.text = new TextDecoder("utf-8", { ignoreBOM: true }).decode(rest);
        return rest.length > 0;
      }
      case "deltaStdout":
      case "deltaStderr":
        payload.value.data = this.#advance(attempt, type, payload.value, payload.value.data);
        return payload.value.data.length > 0;
      default:
        if (/(reset|completed|failed)$/.test(type)) this.#attempts.delete(attempt);
        return true;
    }
  }

  // Records a piece, moves its offset past what was given before, and returns the rest.
  #advance(attempt: string, track: string, delta: { offset: bigint }, bytes: Uint8Array): Uint8Array {
    const tracks = this.#attempts.get(attempt) ?? new Map<string, number>();
    const [given, offset] = [tracks.get(track) ?? 0, Number(delta.offset)];
    this.#attempts.set(attempt, tracks.set(track, Math.max(given, offset + bytes.length)));
    delta.offset = BigInt(Math.max(given, offset));
    return bytes.subarray(Math.max(given - offset, 0));
  }
}
