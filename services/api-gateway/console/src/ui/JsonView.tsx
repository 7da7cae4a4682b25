import { useState } from "react";
import { type Json, type JsonObject, stringifyJson } from "runmesh/web";
import { CopyButton } from "./Button.js";
import { Exact } from "./Exact.js";
import { plural } from "./format.js";

const membersAtOnce = 100;
const charactersAtOnce = 20_000;

export function isObject(value: Json | undefined): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** A JSON value as a tree that folds, open to `depth` levels. Integers of any size are exact. */
export function JsonView({
  value = null,
  depth = 4,
  label,
}: {
  value: Json | undefined;
  depth?: number;
  label?: string;
}) {
  return (
    <div className="json" role="group" aria-label={label ?? "JSON"}>
      <CopyButton text={() => stringifyJson(value, 2)} label="Copy as JSON" />
      <Value value={value} depth={depth} />
    </div>
  );
}

function Value({ value, depth }: { value: Json; depth: number }) {
  if (typeof value === "string") return <Text text={value} />;
  if (typeof value === "object" && value !== null) return <Members value={value} depth={depth} />;
  return (
    <span className={value === null || typeof value === "boolean" ? "json-word" : "json-number"}>{String(value)}</span>
  );
}

function Text({ text }: { text: string }) {
  const [whole, setWhole] = useState(false);
  const shown = whole ? text : text.slice(0, charactersAtOnce);
  const lines = text.includes("\n");
  return (
    <span className={lines ? "json-text" : "json-string"}>
      <Exact text={lines ? shown : `"${shown}"`} />
      {shown !== text && (
        <More count={plural(text.length - shown.length, "more character")} onClick={() => setWhole(true)} />
      )}
    </span>
  );
}

function Members({ value, depth }: { value: Json[] | JsonObject; depth: number }) {
  const [open, setOpen] = useState(depth > 0);
  const [limit, setLimit] = useState(membersAtOnce);
  const list = Array.isArray(value);
  const members = Object.entries(value);
  const [start, end] = list ? ["[", "]"] : ["{", "}"];
  if (members.length === 0) return start + end;
  const size = plural(members.length, list ? "item" : "key");
  return (
    <>
      <button
        type="button"
        className="json-toggle"
        aria-label={size}
        aria-expanded={open}
        onClick={() => setOpen(!open)}
      >
        {open ? start : `${start} ${size} ${end}`}
      </button>
      {open && (
        <>
          <div className="json-members">
            {members.slice(0, limit).map(([key, member]) => (
              <div key={key}>
                {!list && (
                  <span className="json-key">
                    <Exact text={key} />:{" "}
                  </span>
                )}
                <Value value={member} depth={depth - 1} />
              </div>
            ))}
            {members.length > limit && (
              <More count={`${members.length - limit} more`} onClick={() => setLimit(limit * 5)} />
            )}
          </div>
          <span className="faint">{end}</span>
        </>
      )}
    </>
  );
}

function More({ count, onClick }: { count: string; onClick: () => void }) {
  return (
    <button type="button" className="json-toggle" onClick={onClick}>
      … {count}
    </button>
  );
}
