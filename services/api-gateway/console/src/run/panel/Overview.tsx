import { useRuns, type UseRunsOptions } from "runmesh/react";
import { Link } from "wouter";
import { Button, formatCost, isObject, JsonView, Notice, shortId, StatusIcon } from "../../ui/index.js";
import { Approvals, ApprovalsBelow } from "../Approvals.js";
import { runLink } from "../place.js";
import { useShown } from "../shown.js";
import { Section, ValueSection } from "./Section.js";

export function Overview() {
  const { run, events, past } = useShown();
  const hasChildren = events.some((event) => event.type === "tool.started" && event.payload.childRunId);
  const hasMetadata = isObject(run.metadata) && Object.keys(run.metadata).length > 0;
  return (
    <aside className="run-panel" aria-label="Overview">
      <header className="row">
        <h2>Overview</h2>
      </header>
      <div className="run-scroll stack padded">
        <Approvals />
        {hasChildren && !past && !run.endTime && <ApprovalsBelow runId={run.id} />}
        <ValueSection title="Output" value={run.output} />
        <Section title="Input">
          <JsonView value={run.input} label="Input" />
        </Section>
        {hasMetadata && <ValueSection title="Metadata" value={run.metadata} />}
        {hasChildren && <Related title="Child runs" filter={{ parent: run.id }} />}
        <Related title="Forks and retries" filter={{ source: run.id, workflow: run.workflow }} />
      </div>
    </aside>
  );
}

function Related({ title, filter }: { title: string; filter: UseRunsOptions }) {
  const { runs, error, hasMore, loadMore } = useRuns({ ...filter, pageSize: 20 });
  if (runs.length === 0) return null;
  return (
    <Section title={title}>
      <div className="links">
        {runs.map(({ id, workflow, status, usage }) => (
          <Link key={id} href={runLink(id)} className="row">
            <StatusIcon status={status} />
            <span className="truncate">{workflow}</span>
            <span className="visually-hidden">{status}</span>
            <span className="grow mono faint">{shortId(id)}</span>
            <span className="muted numeric">{formatCost(usage?.costUsd ?? 0)}</span>
          </Link>
        ))}
      </div>
      {hasMore && <Button onClick={loadMore}>Show more</Button>}
      <Notice error={error} />
    </Section>
  );
}
