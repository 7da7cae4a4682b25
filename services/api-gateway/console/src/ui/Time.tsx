import { useEffect, useState } from "react";
import { formatDuration, formatRelative, formatTime } from "./format.js";

/** The time now, renewed every second while `ticking`. */
export function useNow(ticking = true): number {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    if (!ticking) return;
    const timer = setInterval(() => setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, [ticking]);
  return now;
}

/** How long ago, with the exact time on hover. */
export function Time({ value }: { value?: Date }) {
  const now = useNow(value !== undefined);
  if (!value) return <span className="faint">–</span>;
  return (
    <time dateTime={value.toISOString()} title={formatTime(value)}>
      {formatRelative(value, now)}
    </time>
  );
}

/** The span between two times, which goes on counting while there is no end. */
export function Elapsed({ start, end }: { start?: Date; end?: Date }) {
  const now = useNow(!end);
  return start ? formatDuration((end?.getTime() ?? now) - start.getTime()) : "–";
}
