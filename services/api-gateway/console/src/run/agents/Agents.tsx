import { Bot, CornerDownRight } from "lucide-react";
import { useMemo } from "react";
import type { AgentView } from "runmesh/react";
import { EmptyState, formatCost, formatTokens, plural, StatusBadge, StatusIcon } from "../../ui/index.js";
import { ForkButton } from "../actions/Fork.js";
import { usePlace } from "../place.js";
import { Rows } from "../Rows.js";
import { useShown } from "../shown.js";
import { Transcript } from "./Transcript.js";

/** Puts each sub-agent below the agent that started it. */
function inFamilies(agents: ReadonlyMap<string, AgentView>): AgentView[] {
  const children = new Map<string, AgentView[]>();
  for (const agent of agents.values()) {
    if (!children.get(agent.parent)?.push(agent)) children.set(agent.parent, [agent]);
  }
  const below = (id: string): AgentView[] => (children.get(id) ?? []).flatMap((agent) => [agent, ...below(agent.id)]);
  return below("");
}

export function Agents() {
  const { agents, approvals } = useShown();
  const [{ step }, go] = usePlace();
  const rows = useMemo(() => inFamilies(agents), [agents]);
  const agent = agents.get(step) ?? rows.findLast(({ parent }) => !parent);
  if (!agent)
    return (
      <EmptyState icon={Bot} title="No agent has started">
        Agents' transcripts appear here as they are written.
      </EmptyState>
    );
  const statusOf = ({ id, status }: AgentView) =>
    approvals.some((approval) => approval.agent === id) ? "waiting" : status;
  const { usage } = agent;
  const figures = [
    agent.model,
    plural(agent.turns, "turn"),
    usage && `${formatTokens(usage.inputTokens + usage.outputTokens)} tokens`,
    usage && formatCost(usage.costUsd),
  ];
  return (
    <>
      <div className="run-list">
        <Rows
          label="Agents"
          rows={rows}
          height={48}
          chosen={rows.indexOf(agent)}
          onChoose={({ id }, replace) => go({ step: id }, { replace })}
        >
          {(row) => (
            <>
              {row.parent && <CornerDownRight size={14} className="faint" aria-hidden />}
              <StatusIcon status={statusOf(row)} />
              <span className="box-text">
                <b className="truncate">{row.name}</b>
                <span className="truncate">{row.id}</span>
              </span>
              <span className="faint small numeric">
                {Boolean(row.usage?.costUsd) && formatCost(row.usage?.costUsd ?? 0)}
              </span>
            </>
          )}
        </Rows>
      </div>
      <section className="run-view">
        <header className="run-toolbar row">
          <h2 className="truncate">{agent.name}</h2>
          <StatusBadge status={statusOf(agent)} />
          <span className="grow faint small truncate">{figures.filter(Boolean).join(" · ")}</span>
          <ForkButton size="small" step={agent.id}>
            Fork here
          </ForkButton>
        </header>
        <Transcript key={agent.id} agentId={agent.id} />
      </section>
    </>
  );
}
