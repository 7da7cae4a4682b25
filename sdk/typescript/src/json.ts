// JSON with exact integers. The mesh keeps all 64 bits of one, where JSON.parse would round it.

/** A JSON value. An integer beyond ±(2^53 − 1) is a bigint. */
export type Json = null | boolean | number | bigint | string | Json[] | JsonObject;

/** A JSON object. */
export interface JsonObject {
  [key: string]: Json;
}

/** Parses as JSON.parse does, but gives a bigint for an integer outside the safe range. */
export function parseJson(text: string): Json {
  const rounded = JSON.parse(text) as Json;
  if (!/\d{16}/.test(text)) return rounded;

  // A reviver cannot see a number's source in Node 20, so large integers reach it as marked strings.
  const mark = newMark();
  let inString = false;
  const marked = text.replace(/\\.|"|-?\d[\d.eE+-]*/g, (token) => {
    if (token === '"') inString = !inString;
    const large = !inString && /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
    return large ? `"${mark}${token}"` : token;
  });
  if (marked.length === text.length) return rounded;
  return JSON.parse(marked, (_key, value: unknown) =>
    typeof value === "string" && value.startsWith(mark) ? BigInt(value.slice(mark.length)) : value,
  ) as Json;
}

/**
 * Writes as JSON.stringify does, but with a bigint as an integer and `undefined` alone as null.
 * It throws a TypeError for NaN, an infinity, a Map or a Set, which JSON.stringify would lose.
 */
export function stringifyJson(value: unknown, indent?: number): string {
  const mark = newMark();
  function replace(this: Record<string, unknown>, key: string, item: unknown): unknown {
    // `item` has been through toJSON, which some programs give to every bigint.
    const large = typeof this[key] === "bigint" ? this[key] : item;
    if (typeof large === "bigint") return mark + large.toString();
    const lost = nameOfLost(item);
    if (lost) throw new TypeError(`JSON cannot hold ${lost}${key && ` (at "${key}")`}`);
    return item;
  }
  const text = JSON.stringify(value, replace, indent) as string | undefined;
  return text?.replace(new RegExp(`"${mark}(-?\\d+)"`, "g"), "$1") ?? "null";
}

function nameOfLost(value: unknown): string | undefined {
  if (typeof value === "number" && !Number.isFinite(value)) return String(value);
  if (value instanceof Map) return "a Map: use Object.fromEntries";
  if (value instanceof Set) return "a Set: use Array.from";
  return undefined;
}

// Random, so that no string in the data can pose as an integer.
function newMark(): string {
  const random = () => Math.random().toString(36).slice(2);
  return `integer:${random()}${random()}:`;
}
