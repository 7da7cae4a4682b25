import { useState } from "react";
import type { StepView } from "runmesh/react";
import { Facts, formatCost, formatDuration, formatTime, formatTokens, Notice, Tabs, Time } from "../../ui/index.js";
import { SignalButton } from "../actions/Signal.js";
import { CallDetail } from "../agents/Call.js";
import { Transcript } from "../agents/Transcript.js";
import { Approvals } from "../Approvals.js";
import { isRepeated, spanOf } from "../paths.js";
import { useShown } from "../shown.js";
import { Squares, StepList } from "./Items.js";
import { Section, ValueSection } from "./Section.js";

const agentTabs = [
  { id: "transcript", label: "Transcript" },
  { id: "details", label: "Details" },
] as const;

export function StepDetail({ step }: { step: StepView }) {
  const { agents } = useShown();
  const [tab, setTab] = useState<(typeof agentTabs)[number]["id"]>("transcript");
  if (!agents.has(step.path)) return <Details step={step} />;
  return (
    <Tabs label="Views of the step" tabs={agentTabs} value={tab} onChange={setTab} panelClassName="run-view">
      {tab === "transcript" ? <Transcript agentId={step.path} /> : <Details step={step} />}
    </Tabs>
  );
}

function Details({ step }: { step: StepView }) {
  const { index, now, events, run, controllable } = useShown();
  const { path, kind, status, usage, error, call } = step;
  const { start, end } = spanOf([step], now);
  const inner = index.inside(path);
  const awaited = run.waitingOn.find((wait) => wait.kind === "event" && wait.step === path);
  const own = events.slice(step.startSeq, step.endSeq).filter((event) => event.step === path);
  return (
    <div className="run-scroll stack padded">
      {error && (
        <Notice tone={status === "failed" ? "danger" : "warning"}>
          {status === "failed" ? error.message : `An earlier attempt failed: ${error.message}`}
        </Notice>
      )}
      <Approvals where={(approval) => approval.step === path} />
      {awaited && controllable && (
        <div>
          <SignalButton variant="primary" event={awaited.name}>
            Send {awaited.name}
          </SignalButton>
        </div>
      )}
      <Facts
        facts={{
          Kind: kind,
          Started: step.startTime && formatTime(step.startTime),
          Duration: status !== "skipped" && formatDuration(end - start),
          Attempts: step.attempt > 1 && step.attempt,
          "Next attempt": status === "retrying" && <Time value={step.retryTime} />,
          Cost: usage && formatCost(usage.costUsd),
          Tokens: usage && `${formatTokens(usage.inputTokens)} in, ${formatTokens(usage.outputTokens)} out`,
          Error: error && `${error.code}${step.continued ? ", and the run went on" : ""}`,
        }}
      />
      {isRepeated(kind) ? (
        <Squares title={kind === "map" ? "Items" : "Passes"} of={index.items(step)} />
      ) : (
        inner.length > 0 && <StepList steps={inner} />
      )}
      {call && (
        <Section title={call.kind === "command" ? "Command" : `Call of ${call.name}`}>
          <CallDetail
            call={kind === "run" ? { ...call, result: step.output } : call}
            withoutOutcome={status === "completed" || status === "failed"}
          />
        </Section>
      )}
      {own.map((event) => {
        if (event.type === "log.written")
          return (
            <Section key={event.seq} title={`Log, ${event.payload.level}`}>
              <pre className="code">{event.payload.text}</pre>
            </Section>
          );
        if (event.type === "sandbox.refused")
          return (
            <Notice key={event.seq} tone="warning">
              The sandbox was kept from {event.payload.host}: {event.payload.reason}
            </Notice>
          );
        if (event.type === "run.metadata")
          return <ValueSection key={event.seq} title="Changes" value={event.payload.changes} />;
        return (
          "payload" in event.payload &&
          event.type.startsWith("custom.") && (
            <ValueSection key={event.seq} title={event.type} value={event.payload.payload} />
          )
        );
      })}
      <ValueSection title="Output" value={step.output} />
      {!isRepeated(kind) && <ValueSection title="Input" value={step.input} />}
      <ValueSection title="Declared as" value={step.definition} />
    </div>
  );
}
