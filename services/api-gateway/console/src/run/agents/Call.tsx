import { Bot, Paperclip, Terminal, Wrench } from "lucide-react";
import type { CallView } from "runmesh/react";
import { type Json, stringifyJson } from "runmesh/web";
import { Link } from "wouter";
import {
  formatBytes,
  formatDuration,
  isObject,
  JsonView,
  Notice,
  shortId,
  StatusIcon,
  ToolArguments,
} from "../../ui/index.js";
import { runLink, usePlace } from "../place.js";
import { useShown } from "../shown.js";
import { Entries } from "./Entries.js";
import { Fold } from "./Fold.js";

const likeSteps: Record<string, string> = {
  tool_error: "failed",
  not_found: "failed",
  denied: "cancelled",
  queued: "waiting",
};
// Only the end of a command's output is laid out, since all of it may be megabytes.
const longestOutput = 50_000;

/** A call in a transcript. */
export function Call({ call }: { call: CallView }) {
  const { kind, name, purpose, status, duration, agent, stdout, stderr } = call;
  const plain = status === "succeeded" || status === "running";
  const end = (
    <>
      <span className={plain ? "visually-hidden" : "muted small"}>{status.replaceAll("_", " ")}</span>
      {duration !== undefined && <span className="faint small numeric">{formatDuration(duration)}</span>}
      <StatusIcon status={likeSteps[status] ?? status} />
    </>
  );
  const title = kind === "command" ? "Runtime" : purpose ? `${name} (${purpose})` : name;
  const busy = status === "running" && kind === "tool" && Boolean(agent ?? stdout ?? stderr);
  return (
    <Fold
      framed
      icon={agent ? Bot : kind === "command" ? Terminal : Wrench}
      title={title}
      preview={gist(call.arguments)}
      end={end}
      open={busy}
    >
      {agent ? <SubAgent id={agent} /> : <CallDetail call={call} />}
    </Fold>
  );
}

function gist(given: Json | undefined): string {
  if (given === undefined) return "";
  const values = isObject(given) ? Object.values(given) : [given];
  return values.map((value) => (typeof value === "string" ? value : stringifyJson(value))).join(" · ");
}

function SubAgent({ id }: { id: string }) {
  const agent = useShown().agents.get(id);
  const [, go] = usePlace();
  if (!agent) return null;
  return (
    <>
      <div className="transcript">
        <Entries agent={agent} />
      </div>
      <button type="button" className="step-link small" onClick={() => go({ tab: "agents", step: id })}>
        Open {id}
      </button>
    </>
  );
}

/** `withoutOutcome` is for a step's call, whose result and error are the step's own. */
export function CallDetail({ call, withoutOutcome = false }: { call: CallView; withoutOutcome?: boolean }) {
  const { result, error, childRunId, exitCode, attachments, rulings, attempt } = call;
  const [, go] = usePlace();
  const stored = isObject(result) && typeof result.stdout === "string" ? result : undefined;
  const outputs = (["stdout", "stderr"] as const).flatMap((name) => {
    const text = stored?.[name] ?? call[name]?.text;
    return typeof text === "string" && text !== "" ? [{ name, text }] : [];
  });
  const code = exitCode ?? stored?.exit_code;
  const remarks = [typeof code === "number" && `Exit code ${code}`, attempt > 1 && `Attempt ${attempt}`].filter(
    Boolean,
  );
  return (
    <>
      {childRunId && <Link href={runLink(childRunId)}>Open the child run {shortId(childRunId)}</Link>}
      {call.arguments !== undefined && <ToolArguments value={call.arguments} />}
      {rulings.map(({ seq, type, payload }) => (
        <p key={seq} className="small muted prose">
          {type === "tool.hooked"
            ? `A ${payload.phase} hook: ${[payload.action, payload.reason, payload.error].filter(Boolean).join(", ")}`
            : `The approval was ${payload.decision}${payload.approver && ` by ${payload.approver}`}${payload.comment && `: ${payload.comment}`}`}
        </p>
      ))}
      {outputs.map(({ name, text }) => (
        <div key={name} className="output" role="group" aria-label={name}>
          <span className="faint small">{name}</span>
          <div className="code" tabIndex={0}>
            <pre>{text.length > longestOutput ? `…${text.slice(-longestOutput)}` : text}</pre>
          </div>
        </div>
      ))}
      {outputs.length === 0 && call.status === "running" && !childRunId && <p className="faint small">No output yet</p>}
      {!withoutOutcome &&
        !stored &&
        result !== undefined &&
        (typeof result === "string" ? (
          <pre className="code">{result}</pre>
        ) : (
          <JsonView value={result} label="Result" />
        ))}
      {!withoutOutcome && error && <Notice tone="danger">{error.message}</Notice>}
      {attachments.map(({ id, name, size }) => (
        <button key={id + name} type="button" className="step-link row small" onClick={() => go({ tab: "files" })}>
          <Paperclip size={12} aria-hidden />
          {name} ({formatBytes(size)})
        </button>
      ))}
      {remarks.length > 0 && <p className="faint small">{remarks.join(" · ")}</p>}
    </>
  );
}
