import { Activity, Play, SearchX } from "lucide-react";
import { useMemo } from "react";
import { useLiveQuery, useRuns } from "runmesh/react";
import type { RunStatus } from "runmesh/web";
import { Link, useSearch } from "wouter";
import { capitalize, EmptyState, useCan } from "../ui/index.js";
import { Listed, Page, useParam } from "./parts.js";
import { listWorkflows } from "./queries.js";
import { RunsSummary } from "./RunsSummary.js";
import { RunsTable } from "./RunsTable.js";

const statuses: RunStatus[] = ["running", "waiting", "paused", "pending", "completed", "failed", "cancelled"];
const periods = [
  { id: "1h", name: "Last hour", hours: 1 },
  { id: "24h", name: "Last 24 hours", hours: 24 },
  { id: "7d", name: "Last 7 days", hours: 7 * 24 },
  { id: "30d", name: "Last 30 days", hours: 30 * 24 },
];

export function RunsPage() {
  const [status, setStatus] = useParam("status");
  const [workflow, setWorkflow] = useParam("workflow");
  const [period, setPeriod] = useParam("since");
  const [metadata, setMetadata] = useParam("metadata");
  const filtered = useSearch() !== "";
  const hours = periods.find(({ id }) => id === period)?.hours;
  const since = useMemo(() => (hours ? new Date(Date.now() - hours * 3_600_000) : undefined), [hours]);
  const [, key, value = ""] = /^([^=]+)=(.*)$/.exec(metadata) ?? [];
  const list = useRuns({
    workflow,
    since,
    status: statuses.find((name) => name === status),
    metadata: key ? { [key]: value } : undefined,
  });
  const known = useLiveQuery(listWorkflows).data?.map(({ name }) => name) ?? [];
  const start = useCan("developer") && (
    <Link className="button" data-variant="primary" href={workflow ? `/workflows/${workflow}` : "/workflows"}>
      <Play size={14} aria-hidden /> Start a run
    </Link>
  );

  const empty = filtered ? (
    <EmptyState icon={SearchX} title="No run matches these filters" />
  ) : (
    <EmptyState icon={Activity} title="No runs yet">
      Runs appear here as they start, whether from a workflow’s page, the API or <code>runmesh run FILE</code>.
    </EmptyState>
  );
  return (
    <Page title="Runs" actions={start}>
      <RunsSummary />
      <div className="row wrap" role="search" aria-label="Filters">
        <select aria-label="Status" value={status} onChange={(event) => setStatus(event.target.value)}>
          <option value="">Any status</option>
          {statuses.map((name) => (
            <option key={name} value={name}>
              {capitalize(name)}
            </option>
          ))}
        </select>
        <select aria-label="Workflow" value={workflow} onChange={(event) => setWorkflow(event.target.value)}>
          <option value="">Any workflow</option>
          {[...new Set([...known, workflow])].filter(Boolean).map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
        <select aria-label="Started" value={period} onChange={(event) => setPeriod(event.target.value)}>
          <option value="">Any time</option>
          {periods.map(({ id, name }) => (
            <option key={id} value={id}>
              {name}
            </option>
          ))}
        </select>
        <input
          type="search"
          aria-label="Metadata"
          placeholder="Metadata: key=value"
          aria-invalid={metadata !== "" && !key}
          value={metadata}
          onChange={(event) => setMetadata(event.target.value)}
        />
        {filtered && (
          <Link className="button" data-variant="ghost" href="/runs">
            Clear filters
          </Link>
        )}
      </div>
      <Listed list={list} count={list.runs.length} empty={empty}>
        <RunsTable runs={list.runs} />
      </Listed>
    </Page>
  );
}
