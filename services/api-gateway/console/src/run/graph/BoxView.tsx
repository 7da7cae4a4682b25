import { Handle, type NodeProps, Position } from "@xyflow/react";
import { ChevronRight } from "lucide-react";
import { useContext } from "react";
import { useAgentText } from "runmesh/react";
import { formatCost, formatDuration, plural, StatusIcon, statusTone } from "../../ui/index.js";
import { KindIcon } from "../KindIcon.js";
import { costOf, isRepeated, spanOf, statusOfAll } from "../paths.js";
import { usePlace } from "../place.js";
import { type Shown, ShownContext } from "../shown.js";
import { Counts, Progress } from "../Tally.js";
import type { BoxNode } from "./layout.js";
import { bare, type Box } from "./outline.js";

export function BoxView({
  data: { box },
  sourcePosition = Position.Bottom,
  targetPosition = Position.Top,
}: NodeProps<BoxNode>) {
  const shown = useContext(ShownContext);
  return (
    <>
      <Handle type="target" position={targetPosition} isConnectable={false} />
      {box.path === "" ? (
        <div className="box-frame">
          <span className="truncate" title={box.title}>
            {box.kind === "frame" && box.title}
          </span>
          {box.kind === "group" && <b>{box.title}</b>}
        </div>
      ) : shown && box.kind !== "earlier" ? (
        <LiveBox box={box} shown={shown} />
      ) : (
        <div className="box" data-holds={Boolean(box.inner)}>
          <div className="box-head" title={hintOf(box)}>
            <span className="box-icon" data-tone="neutral">
              <KindIcon kind={box.kind} />
            </span>
            <span className="box-text">
              <b className="truncate">{box.title}</b>
              <span className="truncate">{captionOf(box)}</span>
            </span>
          </div>
        </div>
      )}
      <Handle type="source" position={sourcePosition} isConnectable={false} />
    </>
  );
}

function captionOf({ kind, detail, condition }: Box): string {
  if (kind === "earlier") return "See the timeline";
  return [kind, detail ? bare(detail) : condition && `if ${bare(condition)}`].filter(Boolean).join(" · ");
}

function hintOf(box: Box): string {
  return [box.path, captionOf({ ...box, condition: "" }), box.condition && `if ${bare(box.condition)}`]
    .filter(Boolean)
    .join("\n");
}

function LiveBox({ box, shown: { index, now, run, past } }: { box: Box; shown: Shown }) {
  const [{ step: selected }, go] = usePlace();
  const steps = index.matching(box.path);
  const only = steps.length === 1 ? steps[0] : undefined;
  const status = only?.status ?? statusOfAll(steps);
  const path = only?.path ?? box.path;
  const speaking = only?.kind === "agent" && status === "running" && !past;
  const said = useAgentText(speaking ? run.id : undefined, path);
  const items = isRepeated(box.kind) ? steps.flatMap((step) => index.items(step)) : [];
  const { start, end } = spanOf(steps, now);
  const cost = costOf(steps);
  const figures = [
    formatDuration(end - start),
    cost > 0 && formatCost(cost),
    (only?.attempt ?? 0) > 1 && `attempt ${only?.attempt ?? 0}`,
  ];

  let caption = <span className="truncate">{figures.filter(Boolean).join(" · ")}</span>;
  if (status === "pending") caption = <span className="truncate">{captionOf(box)}</span>;
  else if (steps.length > 1) caption = <Counts of={steps} />;
  else if (status === "skipped") caption = <span>skipped</span>;
  else if (said)
    caption = (
      <span className="box-speech" aria-hidden>
        <span>{said.slice(-80)}</span>
      </span>
    );

  const chosen = selected === path || selected === `${path}[${box.item ?? ""}]`;
  return (
    <div
      className="box"
      data-holds={Boolean(box.inner)}
      data-status={steps.length > 1 && status === "failed" ? "mixed" : status}
      data-tone={statusTone(status)}
      data-chosen={chosen}
    >
      <button
        type="button"
        className="box-head nopan"
        title={hintOf(box)}
        aria-label={`${box.title}, ${status}`}
        aria-pressed={chosen}
        onClick={() => go({ step: selected === path ? "" : path })}
      >
        <span className="box-icon">
          <KindIcon kind={box.kind} />
        </span>
        <span className="box-text">
          <b className="truncate">{box.title}</b>
          {caption}
        </span>
        {items.length > 0 && (
          <>
            <Counts of={items} />
            <span className="badge" data-tone={box.item === undefined ? "neutral" : "accent"}>
              {box.item !== undefined && `${box.item} of `}
              {box.kind === "map" ? plural(items.length, "item") : plural(items.length, "pass", "passes")}
              <ChevronRight size={12} aria-hidden />
            </span>
          </>
        )}
        {items.length === 0 && steps.length <= 1 && <StatusIcon status={status} />}
      </button>
      {items.length > 0 && <Progress of={items} />}
    </div>
  );
}
