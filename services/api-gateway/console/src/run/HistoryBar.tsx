import { ChevronLeft, ChevronRight, History } from "lucide-react";
import { useMemo } from "react";
import type { RunEvent } from "runmesh/web";
import { Button, formatDuration, IconButton, type Tone } from "../ui/index.js";
import { useShown } from "./shown.js";

const landmarks: Record<string, Tone> = {
  "step.failed": "danger",
  "approval.requested": "warning",
  "run.forked": "violet",
};
const mostLandmarks = 100;

interface Props {
  events: readonly RunEvent[];
  at: number | undefined;
  onMove: (event: number | undefined) => void;
}

/** The slider that moves the page through the run's events. At its right end the page follows the run. */
export function HistoryBar({ events, at, onMove }: Props) {
  const { connection } = useShown();
  const last = Math.max(events.length, 1);
  const seq = Math.min(at ?? last, last);
  const event = events[seq - 1];
  const marks = useMemo(() => events.filter(({ type }) => type in landmarks).slice(0, mostLandmarks), [events]);
  const move = (to: number) => onMove(to < last ? to : undefined);
  const share = (seq = 1) => `${(100 * (seq - 1)) / Math.max(last - 1, 1)}%`;
  const elapsed = (event?.time?.getTime() ?? 0) - (events[0]?.time?.getTime() ?? 0);
  return (
    <footer className="history row">
      <History size={14} className="faint" aria-hidden />
      <IconButton
        size="small"
        icon={ChevronLeft}
        label="Previous event"
        disabled={seq === 1}
        onClick={() => move(seq - 1)}
      />
      <div className="history-track grow" data-tone={seq < last ? "violet" : "accent"}>
        <div className="history-rail" aria-hidden>
          <div style={{ width: share(seq) }} />
          {marks.map((mark) => (
            <i key={mark.seq} data-tone={landmarks[mark.type]} style={{ left: share(mark.seq) }} />
          ))}
        </div>
        <input
          type="range"
          aria-label="History"
          aria-valuetext={`Event ${seq} of ${last}, ${event?.type ?? ""}`}
          min={1}
          max={last}
          value={seq}
          onChange={({ target }) => move(target.valueAsNumber)}
        />
      </div>
      <IconButton
        size="small"
        icon={ChevronRight}
        label="Next event"
        disabled={seq === last}
        onClick={() => move(seq + 1)}
      />
      <span className="history-label row small">
        <span className="numeric">
          {seq.toLocaleString("en")} <span className="faint">/ {last.toLocaleString("en")}</span>
        </span>
        <span className="mono muted truncate grow">{event?.type}</span>
        <span className="faint numeric">+{formatDuration(elapsed)}</span>
      </span>
      <span className="history-end row small">
        {seq < last ? (
          <Button size="small" onClick={() => onMove(undefined)}>
            Back to now
          </Button>
        ) : (
          <span
            className="history-state"
            data-tone={connection === "live" ? "success" : connection === "ended" ? "neutral" : "warning"}
          >
            {connection === "live" ? "Live" : connection === "ended" ? "Ended" : "Offline"}
          </span>
        )}
      </span>
    </footer>
  );
}
