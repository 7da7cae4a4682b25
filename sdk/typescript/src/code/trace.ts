import { unescape } from "node:querystring";
import { inspect } from "node:util";

import { framesOf } from "./errors.js";

// The mesh keeps 4 KiB of an error, which must leave room for the frames.
const longestMessage = 2000;
const mostFrames = 10;
const mostCauses = 3;

/** The bundle's source map puts this before the path of each file, and "runmesh:" before those of this library. */
const sourceRoot = "program:";

/** Words what was thrown, with the frames in the author's files and with its causes. */
export function describe(thrown: unknown, causes = 0): string {
  if (!(thrown instanceof Error)) return shorten(`Thrown: ${inspect(thrown)}`);
  const frames = framesOf(thrown)
    .filter((frame) => frame.includes(sourceRoot) && !/program:runmesh:|node_modules\//.test(frame))
    .map((frame) => unescape(frame.replace(sourceRoot, "")));
  const lines = [shorten(String(thrown)), ...frames.slice(0, mostFrames)];
  if (thrown.cause !== undefined && causes < mostCauses) lines.push(`Caused by ${describe(thrown.cause, causes + 1)}`);
  return lines.join("\n");
}

function shorten(text: string): string {
  return text.length > longestMessage ? `${text.slice(0, longestMessage)}…` : text;
}
