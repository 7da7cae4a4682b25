import { type KeyboardEvent, useState } from "react";
import type { StepView } from "runmesh/react";
import { Button, formatDuration, Notice, plural, StatusIcon, statusTone } from "../../ui/index.js";
import { type Item, nameOf, spanOf, tally } from "../paths.js";
import { usePlace } from "../place.js";
import { useShown } from "../shown.js";
import { Section, ValueSection } from "./Section.js";

const squaresAtOnce = 1000;
const stepsAtOnce = 200;

/** A square for each of many items or steps, which a status narrows. They are one tab stop. */
export function Squares({ title, of }: { title: string; of: readonly Pick<Item, "path" | "status">[] }) {
  const [, go] = usePlace();
  const [only, setOnly] = useState<string>();
  const [limit, setLimit] = useState(squaresAtOnce);
  const counts = tally(of);
  const filter = counts.some(([status]) => status === only) ? only : undefined;
  const kept = filter ? of.filter(({ status }) => status === filter) : of;
  return (
    <Section title={title}>
      <div className="row wrap">
        {counts.map(([status, count]) => (
          <Button
            key={status}
            size="small"
            aria-pressed={status === filter}
            onClick={() => setOnly(status === filter ? undefined : status)}
          >
            <StatusIcon status={status} size={12} />
            {count.toLocaleString("en")} {status}
          </Button>
        ))}
      </div>
      <div className="squares" role="toolbar" aria-label={title} onKeyDown={moveFocus}>
        {kept.slice(0, limit).map(({ path, status }, place) => (
          <button
            key={path}
            type="button"
            tabIndex={place === 0 ? 0 : -1}
            title={`${path}, ${status}`}
            data-status={status}
            data-tone={statusTone(status)}
            onClick={() => go({ step: path })}
          />
        ))}
      </div>
      {kept.length > limit && (
        <Button onClick={() => setLimit(limit + squaresAtOnce)}>Show more of {plural(kept.length, "item")}</Button>
      )}
    </Section>
  );
}

function moveFocus(event: KeyboardEvent<HTMLElement>) {
  const squares = [...event.currentTarget.querySelectorAll("button")];
  const columns = getComputedStyle(event.currentTarget).gridTemplateColumns.split(" ").length;
  const by = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
  if (!by) return;
  event.preventDefault();
  squares[squares.findIndex((square) => square === event.target) + by]?.focus();
}

export function StepList({ steps }: { steps: readonly StepView[] }) {
  const { now } = useShown();
  const [, go] = usePlace();
  if (steps.length > stepsAtOnce) return <Squares title="Steps" of={steps} />;
  return (
    <Section title="Steps">
      <div className="links">
        {steps.map((step) => {
          const { start, end } = spanOf([step], now);
          return (
            <button key={step.path} type="button" className="row" onClick={() => go({ step: step.path })}>
              <StatusIcon status={step.status} />
              <span className="truncate">{nameOf(step)}</span>
              <span className="grow faint small">{step.kind}</span>
              <span className="muted numeric">
                {step.status === "skipped" ? "skipped" : formatDuration(end - start)}
              </span>
            </button>
          );
        })}
      </div>
    </Section>
  );
}

export function ItemDetail({ owner, item }: { owner: StepView; item: Item }) {
  const error = item.steps.find(({ status }) => status === "failed")?.error;
  return (
    <div className="run-scroll stack padded">
      {error && <Notice tone="danger">{error.message}</Notice>}
      <ValueSection title="Item" value={Array.isArray(owner.input) ? owner.input[item.index] : undefined} />
      {item.steps.length > 0 && <StepList steps={item.steps} />}
      <ValueSection title="Output" value={item.status === "completed" ? item.steps.at(-1)?.output : undefined} />
    </div>
  );
}

/** One step of a map or a loop, in all its items. */
export function Repeats({ steps }: { steps: readonly StepView[] }) {
  return (
    <div className="run-scroll stack padded">
      <Squares title="In each item" of={steps} />
    </div>
  );
}
