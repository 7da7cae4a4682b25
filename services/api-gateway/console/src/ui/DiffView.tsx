import { diffLines } from "diff";
import { useMemo, useState } from "react";
import { Button } from "./Button.js";
import { Exact } from "./Exact.js";
import { plural } from "./format.js";

/** A unified diff, or two texts to compare. */
export type DiffProps = { title?: string } & ({ patch: string } | { before: string; after: string });

interface Line {
  sign: "+" | "-" | " " | "@";
  text: string;
}

const tones = { "+": "success", "-": "danger", "@": "accent", " ": undefined };
const linesAtOnce = 1000;

export function DiffView(props: DiffProps) {
  const {
    title,
    patch,
    before = "",
    after = "",
  }: { title?: string; patch?: string; before?: string; after?: string } = props;
  const lines = useMemo(() => (patch === undefined ? compare(before, after) : read(patch)), [patch, before, after]);
  const [limit, setLimit] = useState(linesAtOnce);
  const count = (sign: Line["sign"]) => lines.filter((line) => line.sign === sign).length;
  return (
    <figure className="diff" aria-label={title ?? "Changes"}>
      <figcaption className="row">
        <span className="grow prose">
          <Exact text={title ?? "Changes"} />
        </span>
        <span data-tone="success">+{count("+")}</span>
        <span data-tone="danger">−{count("-")}</span>
      </figcaption>
      {lines.slice(0, limit).map(({ sign, text }, index) => (
        <div key={index} className="diff-line" data-tone={tones[sign]}>
          <span>{sign === "@" ? " " : sign}</span>
          <span className="grow">
            <Exact text={text} />
          </span>
        </div>
      ))}
      {lines.length > limit && (
        <Button variant="ghost" onClick={() => setLimit(limit * 5)}>
          Show {plural(lines.length - limit, "more line")}
        </Button>
      )}
    </figure>
  );
}

function split(text: string): string[] {
  return text === "" ? [] : text.replace(/\r?\n$/, "").split(/\r?\n/);
}

function read(patch: string): Line[] {
  let inHunk = !/^@@/m.test(patch);
  return split(patch).map((line) => {
    if (/^(@@|diff )/.test(line)) inHunk = line.startsWith("@@");
    const sign = line.charAt(0);
    const content = inHunk && (sign === "+" || sign === "-" || sign === " ");
    return content ? { sign, text: line.slice(1) } : { sign: "@", text: line };
  });
}

function compare(before: string, after: string): Line[] {
  // Texts with little in common take too long to align, and read as well one after the other.
  const changes = diffLines(before, after, { maxEditLength: 2000 }) ?? [
    { value: before, added: false, removed: true },
    { value: after, added: true, removed: false },
  ];
  return changes.flatMap(({ value, added, removed }) =>
    split(value).map((text): Line => ({ sign: added ? "+" : removed ? "-" : " ", text })),
  );
}
