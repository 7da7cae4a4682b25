import { Cpu } from "lucide-react";
import { type Queue, QueueSchema, type Worker } from "runmesh/gen/runmesh/worker/v1/worker_pb.js";
import { type Query, useLiveQuery } from "runmesh/react";
import { type Plain, plain } from "runmesh/web";
import { Badge, EmptyState, formatDuration, Time } from "../ui/index.js";
import { type Column, Loaded, Meter, Page, Table } from "./parts.js";
import { allPages } from "./queries.js";

const listQueues: Query<Plain<Queue>[]> = async (mesh, signal) => {
  const pages = await allPages((page) => mesh.services.workers.listQueues(page, { signal }));
  return pages.flatMap(({ queues }) => queues.map((queue) => plain(QueueSchema, queue)));
};

const queueColumns: Column<Plain<Queue>>[] = [
  { name: "Queue", cell: ({ name }) => <strong>{name}</strong> },
  { name: "State", className: "fill", cell: (queue) => <QueueState {...queue} /> },
  { name: "Workers", className: "numeric optional", cell: ({ workers }) => workers.length },
  { name: "Running", className: "numeric optional", cell: ({ running }) => running },
  { name: "Waiting", className: "numeric", cell: ({ waiting }) => waiting },
  {
    name: "Longest wait",
    className: "numeric optional muted",
    cell: ({ oldestAge }) => (oldestAge === undefined ? "–" : formatDuration(oldestAge)),
  },
];

const workerColumns: Column<Plain<Worker>>[] = [
  { name: "Worker", cell: ({ name, id }) => <strong title={id}>{name || id}</strong> },
  {
    name: "State",
    cell: ({ connected, draining }) =>
      !connected ? (
        <Badge tone="danger">Lost</Badge>
      ) : draining ? (
        <Badge tone="warning">Draining</Badge>
      ) : (
        <Badge tone="success">Connected</Badge>
      ),
  },
  { name: "Queue", className: "fill", cell: ({ queue }) => <div className="truncate muted">{queue}</div> },
  {
    name: "Load",
    className: "optional",
    cell: ({ running, capacity }) => <Meter label="Load" value={running} max={capacity} />,
  },
  { name: "Calls", className: "numeric", cell: ({ running, capacity }) => `${running} of ${capacity}` },
  {
    name: "Last heard",
    className: "numeric optional muted",
    cell: ({ heartbeatTime }) => <Time value={heartbeatTime} />,
  },
];

function QueueState({ workers, waiting, running }: Plain<Queue>) {
  if (!workers.some(({ connected, draining }) => connected && !draining)) return <Badge tone="danger">No worker</Badge>;
  if (waiting > 0) return <Badge tone="warning">Behind</Badge>;
  return running > 0 ? <Badge tone="accent">Working</Badge> : <Badge>Idle</Badge>;
}

export function WorkersPage() {
  const empty = (
    <EmptyState icon={Cpu} title="No workers or queues">
      A queue appears when a worker connects to it, or when a call waits for one.
    </EmptyState>
  );
  return (
    <Page title="Workers" about="Your own processes that serve tools, and the calls that wait for them.">
      <Loaded query={useLiveQuery(listQueues, { intervalMs: 2000 })}>
        {(queues) => {
          const workers = queues.flatMap(({ workers }) => workers);
          return (
            <>
              <Table label="Queues" columns={queueColumns} rows={queues} id={({ name }) => name} empty={empty} />
              {workers.length > 0 && (
                <Table
                  label="Workers"
                  columns={workerColumns}
                  rows={workers}
                  id={({ queue, id }) => `${queue}/${id}`}
                />
              )}
            </>
          );
        }}
      </Loaded>
    </Page>
  );
}
