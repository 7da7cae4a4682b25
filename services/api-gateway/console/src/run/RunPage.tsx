import "./styles/index.css";
import { SearchX } from "lucide-react";
import { useDeferredValue, useEffect, useMemo, useState } from "react";
import { useChannel, useRun } from "runmesh/react";
import { Code, ConnectError } from "runmesh/web";
import { Link } from "wouter";
import { EmptyState, ErrorState, Loading, Tabs, useCan, useNow, useTitle } from "../ui/index.js";
import { Agents } from "./agents/Agents.js";
import { Events } from "./Events.js";
import { Files } from "./files/Files.js";
import { RunGraph } from "./graph/RunGraph.js";
import { Header } from "./Header.js";
import { HistoryBar } from "./HistoryBar.js";
import { Panel } from "./panel/Panel.js";
import { StepIndex } from "./paths.js";
import { usePlace } from "./place.js";
import { ShownContext } from "./shown.js";
import { Timeline } from "./Timeline.js";

const views = { graph: RunGraph, timeline: Timeline, agents: Agents, files: Files, events: Events };

export function RunPage({ id }: { id: string }) {
  const [{ tab }, go] = usePlace();
  const [at, moveTo] = useMoment();
  // A plain watch would take one of the six connections that all of a browser's tabs share.
  const live = useChannel(id);
  const state = useRun(id, { at: useDeferredValue(at) });
  const index = useMemo(() => new StepIndex(state.steps), [state.steps]);
  const developer = useCan("developer");
  const { run, handle, error } = state;
  const past = state.seq < live.seq;
  const still = past || run?.endTime !== undefined;
  const clock = useNow(!still);
  useTitle(run?.workflow ?? "Run");

  if (live.error instanceof ConnectError && live.error.code === Code.NotFound) {
    return (
      <EmptyState
        icon={SearchX}
        title="There is no such run"
        action={
          <Link href="/runs" className="button">
            See all runs
          </Link>
        }
      >
        {id} may have been deleted, or belong to another tenant.
      </EmptyState>
    );
  }
  if (error && (!run || past))
    return <ErrorState error={error} onRetry={past ? () => moveTo(undefined) : live.reconnect} />;
  if (!run || !handle) return <Loading label="Loading the run" />;

  const latest = state.events.at(-1)?.time?.getTime() ?? clock;
  const now = still ? latest : Math.max(latest, clock);
  const View = views[tab];
  const tabs = [
    { id: "graph", label: "Graph" },
    { id: "timeline", label: "Timeline" },
    { id: "agents", label: "Agents", count: state.agents.size },
    { id: "files", label: "Files" },
    { id: "events", label: "Events" },
  ] as const;
  return (
    <ShownContext value={{ ...state, run, handle, index, past, now, controllable: developer && !still }}>
      <div className="run">
        <Header present={live.run ?? run} />
        <Tabs
          label="Views of the run"
          tabs={tabs}
          value={tab}
          onChange={(tab) => go({ tab })}
          panelClassName="run-body"
        >
          {live.loading ? (
            <Loading label="Loading its events" />
          ) : (
            <>
              <View />
              {(tab === "graph" || tab === "timeline") && <Panel />}
            </>
          )}
        </Tabs>
        <HistoryBar events={live.events} at={at} onMove={moveTo} />
      </div>
    </ShownContext>
  );
}

/** The slider's event. It reaches the URL only once it rests, because browsers limit how often that may change. */
function useMoment(): [number | undefined, (event: number | undefined) => void] {
  const [place, go] = usePlace();
  const [moved, setMoved] = useState<{ event?: number; save: () => void }>();
  useEffect(() => {
    if (!moved) return;
    const timer = setTimeout(() => {
      moved.save();
      setMoved(undefined);
    }, 200);
    return () => clearTimeout(timer);
  }, [moved]);
  return [(moved ?? place).event, (event) => setMoved({ event, save: () => go({ event }, { replace: true }) })];
}
