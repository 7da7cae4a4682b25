import { ChartGantt, ChevronDown, ChevronRight, ZoomIn, ZoomOut } from "lucide-react";
import { type KeyboardEvent, useMemo, useState } from "react";
import type { StepView } from "runmesh/react";
import { EmptyState, formatCost, formatDuration, IconButton, plural, StatusIcon, statusTone } from "../ui/index.js";
import { costOf, isRepeated, nameOf, spanOf, type StepIndex } from "./paths.js";
import { usePlace } from "./place.js";
import { Rows } from "./Rows.js";
import { useShown } from "./shown.js";

interface Row {
  path: string;
  name: string;
  note: string;
  status: string;
  depth: number;
  /** What it measures: one step, or those of an item. */
  steps: readonly StepView[];
  /** Unset when there is nothing inside. */
  open?: boolean;
}

// A step with more inside than this begins closed.
const mostOpen = 12;

function rowsOf(index: StepIndex, toggled: ReadonlyMap<string, boolean>, selected: string): Row[] {
  const rows: Row[] = [];
  function add(row: Row, count: number, roomy: boolean): boolean {
    const holdsSelected = selected.startsWith(`${row.path}.`) || selected.startsWith(`${row.path}[`);
    const open = count === 0 ? undefined : (toggled.get(row.path) ?? (roomy || holdsSelected));
    rows.push({ ...row, open });
    return open ?? false;
  }
  function addStep(step: StepView, depth: number) {
    const { path, kind, status, attempt } = step;
    const items = isRepeated(kind) ? index.items(step) : undefined;
    const count = (items ?? index.inside(path)).length;
    const what = items ? (kind === "map" ? plural(count, "item") : plural(count, "pass", "passes")) : kind;
    const note = attempt > 1 ? `${what}, attempt ${attempt}` : what;
    const row = { path, name: depth === 0 ? path : nameOf(step), note, status, depth, steps: [step] };
    if (!add(row, count, count <= mostOpen)) return;
    if (!items) for (const inner of index.inside(path)) addStep(inner, depth + 1);
    for (const item of items ?? []) {
      const name = `${kind === "map" ? "Item" : "Pass"} ${item.index}`;
      if (!add({ ...item, name, note: "", depth: depth + 1 }, item.steps.length, count <= 3)) continue;
      for (const inner of item.steps) addStep(inner, depth + 2);
    }
  }
  for (const step of index.inside("")) addStep(step, 0);
  return rows;
}

export function Timeline() {
  const { index, now, run, events } = useShown();
  const [{ step: selected }, go] = usePlace();
  const [toggled, setToggled] = useState<ReadonlyMap<string, boolean>>(new Map());
  const [zoomed, setZoomed] = useState<string>();
  const rows = useMemo(() => rowsOf(index, toggled, selected), [index, toggled, selected]);
  if (rows.length === 0) return <EmptyState icon={ChartGantt} title="No step has started yet" />;

  // A wait of days would otherwise leave no room for the work that came before it.
  const idle = run.status === "waiting" || run.status === "paused";
  const whole = spanOf(index.inside(""), idle ? (events.at(-1)?.time?.getTime() ?? now) : now);
  const inFocus = rows.find(({ path, steps }) => path === zoomed && steps.length > 0);
  const scale = inFocus ? spanOf(inFocus.steps, now) : whole;
  const length = Math.max(scale.end - scale.start, 1) * (idle && !inFocus ? 1.15 : 1);
  const share = (time: number) => 100 * Math.min(Math.max((time - scale.start) / length, 0), 1);
  const chosen = rows.findIndex(({ path }) => path === selected);
  const toggle = (path: string, open: boolean) => setToggled(new Map(toggled).set(path, open));
  function onKeyDown({ key }: KeyboardEvent) {
    if (key === "ArrowRight" || key === "ArrowLeft") toggle(selected, key === "ArrowRight");
  }

  return (
    <section className="run-view timeline">
      <div className="rows-head">
        <span className="row">
          Step
          {inFocus ? (
            <IconButton size="small" icon={ZoomOut} label="Show the whole run" onClick={() => setZoomed(undefined)} />
          ) : (
            <IconButton
              size="small"
              icon={ZoomIn}
              label="Zoom to the selected step"
              disabled={chosen < 0}
              onClick={() => setZoomed(selected)}
            />
          )}
        </span>
        <span className="timeline-scale" aria-hidden>
          {[0, 1, 2, 3].map((quarter) => (
            <span key={quarter}>{formatDuration(scale.start - whole.start + (length * quarter) / 4)}</span>
          ))}
        </span>
        <span className="numeric">Duration</span>
        <span className="numeric">Cost</span>
      </div>
      <Rows
        role="tree"
        label="Steps"
        rows={rows}
        height={30}
        chosen={chosen}
        onChoose={({ path }, replace) => go({ step: path }, { replace })}
        onKeyDown={onKeyDown}
        describe={({ depth, open }) => ({ "aria-level": depth + 1, "aria-expanded": open })}
      >
        {({ path, name, note, status, depth, steps, open }) => {
          const { start, end } = spanOf(steps, now);
          const ran = status !== "pending" && status !== "skipped";
          const cost = costOf(steps);
          const Chevron = open ? ChevronDown : ChevronRight;
          return (
            <>
              <span className="row timeline-name" style={{ paddingLeft: depth * 16 }}>
                <span className="timeline-toggle" onClick={() => toggle(path, !open)}>
                  {open !== undefined && <Chevron size={14} aria-hidden />}
                </span>
                <StatusIcon status={status} />
                <span className="truncate" title={path}>
                  {name}
                </span>
                <span className="faint small truncate">{note}</span>
                <span className="visually-hidden">{status}</span>
              </span>
              <span className="timeline-lane">
                {ran && end >= scale.start && start <= scale.start + length && (
                  <i
                    data-tone={statusTone(status)}
                    data-holds={open !== undefined}
                    style={{
                      left: `${share(start)}%`,
                      width: `${share(end) - share(start)}%`,
                    }}
                  />
                )}
              </span>
              <span className="numeric muted">{ran && formatDuration(end - start)}</span>
              <span className="numeric muted">{cost > 0 && formatCost(cost)}</span>
            </>
          );
        }}
      </Rows>
    </section>
  );
}
