import { CalendarClock } from "lucide-react";
import { useCallback } from "react";
import { type Trigger, TriggerSchema } from "runmesh/gen/runmesh/trigger/v1/trigger_pb.js";
import { useLiveQuery } from "runmesh/react";
import { type Client, type Plain, plain } from "runmesh/web";
import { EmptyState, Facts, Time } from "../ui/index.js";
import { Loaded, RunLink } from "./parts.js";
import { allPages } from "./queries.js";

export function Triggers({ workflow }: { workflow: string }) {
  const load = useCallback(
    async (mesh: Client, signal: AbortSignal) => {
      const pages = await allPages((page) => mesh.services.triggers.listTriggers({ ...page, workflow }, { signal }));
      return pages.flatMap(({ triggers }) => triggers.map((trigger) => plain(TriggerSchema, trigger)));
    },
    [workflow],
  );
  return (
    <Loaded query={useLiveQuery(load)}>
      {(triggers) =>
        triggers.length === 0 ? (
          <div className="card">
            <EmptyState icon={CalendarClock} title="It has no triggers">
              Add <code>triggers</code> to its file to start it on a schedule or from a webhook.
            </EmptyState>
          </div>
        ) : (
          triggers.map(({ kind }, index) => (
            <section key={index} className="card padded stack">
              <h3>{kind.case === "cron" ? "Schedule" : "Webhook"}</h3>
              <Facts facts={factsOf(kind)} />
            </section>
          ))
        )
      }
    </Loaded>
  );
}

function factsOf(kind: Plain<Trigger>["kind"]): Parameters<typeof Facts>[0]["facts"] {
  if (kind.case === "webhook") {
    const { path, signature, secret } = kind.value;
    return { Address: <code>POST {location.origin + path}</code>, Signature: signature, Secret: <code>{secret}</code> };
  }
  if (kind.case !== "cron") return {};
  const { expression, timezone, overlap, nextTime, lastTime, skipReason, lastRunId } = kind.value;
  return {
    When: (
      <>
        <code>{expression}</code> in {timezone}
      </>
    ),
    "On overlap": overlap,
    Next: <Time value={nextTime} />,
    "Last due": lastTime && <Time value={lastTime} />,
    "Skipped because": skipReason,
    "Last run": lastRunId && <RunLink id={lastRunId} />,
  };
}
