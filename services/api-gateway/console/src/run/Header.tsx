import { ChevronRight, CircleAlert, Clock } from "lucide-react";
import type { ReactNode } from "react";
import type { Run } from "runmesh/web";
import { Link } from "wouter";
import {
  Badge,
  Button,
  CopyButton,
  describeWait,
  formatCost,
  formatDuration,
  formatTokens,
  Notice,
  shortId,
  StatusBadge,
  Time,
} from "../ui/index.js";
import { Actions } from "./actions/Actions.js";
import { runLink } from "./place.js";
import { useShown } from "./shown.js";
import { StepLink } from "./StepLink.js";

const mostWaits = 3;

/** `present` is the run as it is now, wherever the slider stands. */
export function Header({ present }: { present: Run }) {
  const { run, now, past, connection, error, reconnect, index } = useShown();
  const { inputTokens = 0, outputTokens = 0, costUsd = 0 } = run.usage ?? {};
  const failed = [...index.steps.values()].filter(({ status }) => status === "failed").length;
  return (
    <header className="run-header">
      <nav className="row small faint" aria-label="Breadcrumb">
        <Link href="/runs">Runs</Link>
        <ChevronRight size={12} aria-hidden />
        <span className="mono truncate">{run.id}</span>
        <CopyButton text={run.id} label="Copy the run's id" />
      </nav>
      <div className="row wrap run-title">
        <h1 className="truncate">
          <Link href={`/workflows/${encodeURIComponent(run.workflow)}`}>{run.workflow}</Link>
        </h1>
        {run.version && <Badge>{run.version}</Badge>}
        <span role="status" aria-label="Status" className="row">
          <StatusBadge status={run.status} />
        </span>
        {past && <Badge tone="violet">In the past</Badge>}
        <span className="grow" />
        <Actions run={present} />
      </div>
      <dl className="run-figures">
        <Figure name="Duration">{formatDuration(now - (run.createTime?.getTime() ?? now))}</Figure>
        <Figure name="Cost">{formatCost(costUsd)}</Figure>
        <Figure name="Tokens">
          {formatTokens(inputTokens)} in, {formatTokens(outputTokens)} out
        </Figure>
        <Figure name="Steps">
          {index.steps.size.toLocaleString("en")}
          {failed > 0 && <span className="danger">, {failed} failed</span>}
        </Figure>
        <Figure name="Started">
          <Time value={run.createTime} />
          {run.principal && ` by ${run.principal}`}
        </Figure>
        {run.parentRunId && (
          <Figure name="Child of">
            <Link href={runLink(run.parentRunId)}>{shortId(run.parentRunId)}</Link>
          </Figure>
        )}
        {run.source && (
          <Figure name={run.source.retry ? "Retry of" : "Fork of"}>
            <Link href={runLink(run.source.runId, run.source.step)}>{shortId(run.source.runId)}</Link>
            {run.source.step && ` at ${run.source.step}`}
          </Figure>
        )}
      </dl>
      {connection === "reconnecting" && (
        <Notice tone="warning">Reconnecting to the server. What you see may be out of date.</Notice>
      )}
      {error && (
        <div className="row">
          <div className="grow">
            <Notice error={error} />
          </div>
          <Button onClick={reconnect}>Try again</Button>
        </div>
      )}
      <Reasons />
    </header>
  );
}

function Figure({ name, children }: { name: string; children: ReactNode }) {
  return (
    <div>
      <dt>{name}</dt>
      <dd>{children}</dd>
    </div>
  );
}

/** What went wrong, or what the run waits for. */
function Reasons() {
  const { run, events } = useShown();
  const last = events.at(-1);
  if (last?.type === "run.cancelled" && last.payload.reason) return <Notice>Cancelled: {last.payload.reason}</Notice>;
  if (run.error) {
    const { step, code, message, subsystem } = run.error;
    return (
      <div className="notice" data-tone="danger" role="alert">
        <CircleAlert size={14} aria-hidden />
        <div className="grow prose run-error">
          {step && (
            <>
              <StepLink path={step} /> failed:{" "}
            </>
          )}
          {message}
        </div>
        <code>{subsystem ? `${subsystem}: ${code}` : code}</code>
      </div>
    );
  }
  if (run.waitingOn.length === 0) return null;
  return (
    <div className="notice" data-tone="warning" role="status">
      <Clock size={14} aria-hidden />
      <ul className="bare run-waits">
        {run.waitingOn.slice(0, mostWaits).map((wait, place) => (
          <li key={place}>
            {wait.kind === "child" ? <Link href={runLink(wait.name)}>{describeWait(wait)}</Link> : describeWait(wait)}
            {wait.step && (
              <>
                {" "}
                at <StepLink path={wait.step} />
              </>
            )}
            {wait.endTime && (
              <>
                , ends <Time value={wait.endTime} />
              </>
            )}
          </li>
        ))}
        {run.waitingOn.length > mostWaits && <li>and more</li>}
      </ul>
    </div>
  );
}
