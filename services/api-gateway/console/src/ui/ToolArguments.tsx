import type { Json, JsonObject } from "runmesh/web";
import { type DiffProps, DiffView } from "./DiffView.js";
import { isObject, JsonView } from "./JsonView.js";

/** A tool call's arguments. Those that change a file are shown as a diff, and all the others beside it. */
export function ToolArguments({ value, label = "Arguments" }: { value: Json | undefined; label?: string }) {
  if (!isObject(value)) return <JsonView value={value} label={label} />;
  const { diffs, rest } = findDiffs(value);
  return (
    <>
      {diffs.map((diff, index) => (
        <DiffView key={index} {...diff} />
      ))}
      {(diffs.length === 0 || Object.keys(rest).length > 0) && <JsonView value={rest} label={label} />}
    </>
  );
}

// The keys under which the built-in tools and the coding agents' give a file's text before and after.
const edits = [
  ["old", "new"],
  ["old_string", "new_string"],
] as const;

function findDiffs(value: JsonObject): { diffs: DiffProps[]; rest: JsonObject } {
  const text = (key: string) => (typeof value[key] === "string" ? value[key] : undefined);
  const pathKey = text("file_path") === undefined ? "path" : "file_path";
  const title = text(pathKey);
  const found = (diff: DiffProps, ...keys: string[]) => {
    const shown = title === undefined ? keys : [pathKey, ...keys];
    return {
      diffs: [{ title, ...diff }],
      rest: Object.fromEntries(Object.entries(value).filter(([key]) => !shown.includes(key))),
    };
  };

  for (const keys of edits) {
    const [before, after] = keys.map(text);
    if (title && before !== undefined && after !== undefined) return found({ before, after }, ...keys);
  }
  const content = text("content");
  if (title && content !== undefined) return found({ before: "", after: content }, "content");
  for (const key of ["diff", "patch"]) {
    const patch = text(key);
    if (patch && /^@@/m.test(patch)) return found({ patch }, key);
  }

  const { changes } = value;
  if (!Array.isArray(changes) || !changes.every(isObject)) return { diffs: [], rest: value };
  const parts = changes.map(findDiffs);
  return { diffs: parts.flatMap(({ diffs }) => diffs), rest: { ...value, changes: parts.map(({ rest }) => rest) } };
}
