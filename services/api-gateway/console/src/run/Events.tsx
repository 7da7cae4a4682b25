import { History, ListFilter } from "lucide-react";
import { useMemo, useState } from "react";
import { type Json, parseJson, type RunEvent, stringifyJson } from "runmesh/web";
import { Badge, Button, EmptyState, Facts, formatDuration, formatTime, JsonView, plural } from "../ui/index.js";
import { usePlace } from "./place.js";
import { Rows } from "./Rows.js";
import { useShown } from "./shown.js";
import { StepLink } from "./StepLink.js";

export function Events() {
  const { events } = useShown();
  const [filter, setFilter] = useState("");
  const [seq, setSeq] = useState<number>();
  const rows = useMemo(() => {
    const words = filter.toLowerCase().split(/\s+/).filter(Boolean);
    const fits = ({ type, step, agent }: RunEvent) =>
      words.every((word) => `${type} ${agent || step}`.toLowerCase().includes(word));
    return words.length > 0 ? events.filter(fits) : events;
  }, [events, filter]);
  const found = rows.findIndex((event) => event.seq === seq);
  const chosen = found < 0 ? rows.length - 1 : found;
  const start = events[0]?.time?.getTime() ?? 0;
  const event = rows[chosen];
  return (
    <>
      <section className="run-view events">
        <div className="run-toolbar row">
          <input
            type="search"
            className="grow"
            aria-label="Filter the events"
            placeholder="Filter by type or step, like: failed sorted"
            value={filter}
            onChange={({ target }) => setFilter(target.value)}
          />
          <span className="faint small numeric">{plural(rows.length, "event")}</span>
        </div>
        {rows.length === 0 ? (
          <EmptyState
            icon={ListFilter}
            title="No event matches"
            action={<Button onClick={() => setFilter("")}>Clear the filter</Button>}
          />
        ) : (
          <Rows label="Events" rows={rows} height={28} chosen={chosen} onChoose={(event) => setSeq(event.seq)}>
            {({ seq, time, type, step, agent, inherited }) => (
              <>
                <span className="numeric faint">{seq}</span>
                <span className="numeric faint">
                  {!inherited && `+${formatDuration((time?.getTime() ?? start) - start)}`}
                </span>
                <span className={type.endsWith("failed") ? "mono truncate danger" : "mono truncate"}>{type}</span>
                <span className="mono muted truncate">{agent || step}</span>
                <span>{inherited && <Badge>inherited</Badge>}</span>
              </>
            )}
          </Rows>
        )}
      </section>
      {event && <EventDetail key={event.seq} event={event} />}
    </>
  );
}

function EventDetail({ event }: { event: RunEvent }) {
  const [, go] = usePlace();
  const { seq, type, time, step, agent, call, principal, traceId, redacted, payload } = event;
  const value = useMemo((): Json => parseJson(stringifyJson(payload)), [payload]);
  return (
    <aside className="run-panel" aria-label="Event">
      <header className="row">
        <h2 className="grow truncate">{type}</h2>
        {redacted && <Badge tone="warning">Redacted</Badge>}
        <Button size="small" icon={History} onClick={() => go({ event: seq })}>
          Rewind to here
        </Button>
      </header>
      <div className="run-scroll stack padded">
        <Facts
          facts={{
            Number: seq,
            Time: time && formatTime(time),
            Step: step && <StepLink path={step} />,
            Agent: agent !== step && agent,
            Call: call && `${call.id}, attempt ${call.attempt}`,
            Principal: principal,
            Trace: <code>{traceId}</code>,
          }}
        />
        <JsonView value={value} label="Payload" depth={6} />
      </div>
    </aside>
  );
}
