import { Activity } from "lucide-react";
import { useCallback } from "react";
import { GraphSchema } from "runmesh/gen/runmesh/workflow/v1/graph_pb.js";
import { useLiveQuery, useRuns } from "runmesh/react";
import { type Client, plain, stringifyJson } from "runmesh/web";
import { StartForm } from "../form/StartForm.js";
import { WorkflowGraph } from "../run/WorkflowGraph.js";
import { Badge, CopyButton, EmptyState, Tabs, useCan } from "../ui/index.js";
import { Listed, Loaded, Page, useParam } from "./parts.js";
import { RunsTable } from "./RunsTable.js";
import { Triggers } from "./Triggers.js";

const tabs = [
  { id: "", label: "Graph" },
  { id: "source", label: "Source" },
  { id: "triggers", label: "Triggers" },
  { id: "runs", label: "Runs" },
];

/** `reference` is NAME, NAME@VERSION or NAME@DIGEST. */
export function WorkflowPage({ reference }: { reference: string }) {
  const [chosen, setTab] = useParam("tab");
  const tab = tabs.some(({ id }) => id === chosen) ? chosen : "";
  const developer = useCan("developer");
  const load = useCallback(
    async (mesh: Client, signal: AbortSignal) => {
      const workflow = await mesh.workflow(reference, { signal });
      const { graph } = await mesh.services.workflows.getWorkflowGraph(
        { ref: `${workflow.name}@${workflow.digest}` },
        { signal },
      );
      return { workflow, graph: plain(GraphSchema, graph) };
    },
    [reference],
  );
  const query = useLiveQuery(load, { intervalMs: Infinity });
  const { name = reference, description, version, digest } = query.data?.workflow ?? {};

  return (
    <Page
      title={name}
      about={description}
      actions={
        digest && (
          <span className="row">
            {version && <Badge>{version}</Badge>}
            <code className="faint" title={digest}>
              {digest.slice(0, 8)}
            </code>
          </span>
        )
      }
    >
      <Loaded query={query}>
        {({ workflow, graph }) => (
          <div className="workflow">
            <div className="stack workflow-views">
              <Tabs label="Views of the workflow" tabs={tabs} value={tab} onChange={setTab} panelClassName="stack">
                {tab === "" && (
                  <div className="card workflow-canvas">
                    <WorkflowGraph workflow={`${name}@${workflow.digest}`} />
                  </div>
                )}
                {tab === "source" && <Source text={workflow.source} />}
                {tab === "triggers" && <Triggers workflow={name} />}
                {tab === "runs" && <Runs workflow={name} />}
              </Tabs>
            </div>
            {developer && (
              <StartForm key={stringifyJson(graph.inputSchema)} workflow={workflow} schema={graph.inputSchema ?? {}} />
            )}
          </div>
        )}
      </Loaded>
    </Page>
  );
}

function Source({ text }: { text: string }) {
  return (
    <div className="card source">
      <CopyButton text={text} label="Copy the source" />
      <pre>
        {text
          .trimEnd()
          .split(/\r?\n/)
          .map((line, index) => (
            <span key={index}>{line + "\n"}</span>
          ))}
      </pre>
    </div>
  );
}

function Runs({ workflow }: { workflow: string }) {
  const list = useRuns({ workflow });
  return (
    <Listed list={list} count={list.runs.length} empty={<EmptyState icon={Activity} title="It has no runs yet" />}>
      <RunsTable runs={list.runs} />
    </Listed>
  );
}
