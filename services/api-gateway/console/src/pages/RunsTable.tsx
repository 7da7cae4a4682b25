import type { Run } from "runmesh/web";
import { Link } from "wouter";
import { describeWait, Elapsed, formatCost, formatTokens, shortId, StatusBadge, Time } from "../ui/index.js";
import { type Column, Table } from "./parts.js";

const nothing = <span className="faint">–</span>;

const columns: Column<Run>[] = [
  { name: "Status", cell: (run) => <StatusBadge status={run.status} /> },
  {
    name: "Run",
    className: "run-name",
    cell: (run) => (
      <>
        <Link className="row-link" href={`/runs/${run.id}`}>
          {run.workflow} <span className="mono faint">{shortId(run.id)}</span>
        </Link>
        <div className="narrow-only small">
          <Detail run={run} />
          <span className="faint">
            <Time value={run.createTime} />
          </span>
        </div>
      </>
    ),
  },
  { name: "Detail", className: "fill optional", cell: (run) => <Detail run={run} /> },
  {
    name: "Tokens",
    className: "numeric minor muted",
    cell: ({ usage }) => (usage?.inputTokens ? formatTokens(usage.inputTokens + usage.outputTokens) : nothing),
  },
  { name: "Cost", className: "numeric", cell: ({ usage }) => (usage?.costUsd ? formatCost(usage.costUsd) : nothing) },
  {
    name: "Duration",
    className: "numeric optional muted",
    cell: (run) => <Elapsed start={run.createTime} end={run.endTime} />,
  },
  { name: "Started", className: "numeric optional muted", cell: (run) => <Time value={run.createTime} /> },
];

export function RunsTable({ runs }: { runs: Run[] }) {
  return <Table label="Runs" columns={columns} rows={runs} id={(run) => run.id} />;
}

/** What went wrong, or else why it waits, or else where it came from. */
function Detail({ run }: { run: Run }) {
  const { error, waitingOn, source, parentRunId } = run;
  const [wait] = waitingOn;
  if (error && run.status === "failed") {
    return (
      <div className="two-lines danger">
        {error.step && <span className="muted">{error.step}: </span>}
        {error.message}
      </div>
    );
  }
  if (wait) {
    return (
      <div className="two-lines">
        {wait.step && <span className="muted">{wait.step}: </span>}
        {describeWait(wait)}
        <span className="faint">
          {wait.endTime && (
            <>
              , {wait.kind === "timer" ? "wakes" : "times out"} <Time value={wait.endTime} />
            </>
          )}
          {waitingOn.length > 1 && ", among other waits"}
        </span>
      </div>
    );
  }
  const origin = source
    ? `${source.retry ? "Retry" : "Fork"} of ${shortId(source.runId)}`
    : parentRunId && `Child of ${shortId(parentRunId)}`;
  return <div className="truncate faint">{origin}</div>;
}
