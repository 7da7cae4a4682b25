import { useMemo, useState } from "react";
import { useLiveQuery, useRuns, type UseRunsOptions } from "runmesh/react";
import { formatCost, type Tone } from "../ui/index.js";
import { Stat } from "./parts.js";
import { callsSince, startOfDay, total } from "./spend.js";

/** What an operator wants to know first. */
export function RunsSummary() {
  const [yesterday] = useState(() => new Date(Date.now() - 86_400_000));
  const today = startOfDay(new Date()).getTime();
  const spent = useLiveQuery(
    useMemo(() => callsSince(new Date(today)), [today]),
    { types: ["model.completed"] },
  ).data;
  return (
    <div className="stats">
      <Count label="Running" tone="accent" href="/runs?status=running" status="running" />
      <Count label="Waiting" tone="warning" href="/runs?status=waiting" status="waiting" />
      <Count
        label="Failed in 24 hours"
        tone="danger"
        href="/runs?status=failed&since=24h"
        status="failed"
        since={yesterday}
      />
      <Stat
        label="Spent today"
        href="/spend"
        value={spent && formatCost(total(spent.calls).cost) + (spent.partial ? "+" : "")}
      />
    </div>
  );
}

function Count({ label, tone, href, ...filter }: { label: string; tone: Tone; href: string } & UseRunsOptions) {
  const { runs, hasMore, loading, error } = useRuns({ ...filter, pageSize: 99 });
  const unknown = loading || (error && runs.length === 0);
  return (
    <Stat
      label={label}
      href={href}
      tone={runs.length > 0 ? tone : undefined}
      value={unknown ? undefined : `${runs.length}${hasMore ? "+" : ""}`}
    />
  );
}
