import { Camera } from "lucide-react";
import { useState } from "react";
import { type Snapshot, SnapshotSchema } from "runmesh/gen/runmesh/sandbox/v1/snapshot_pb.js";
import { type Query, useLiveQuery, useRunmesh } from "runmesh/react";
import { type Plain, plain } from "runmesh/web";
import { Button, Confirm, EmptyState, formatBytes, shortId, Time, useCan } from "../ui/index.js";
import { type Column, Loaded, Page, RunLink, Table } from "./parts.js";
import { allPages } from "./queries.js";

const listSnapshots: Query<Plain<Snapshot>[]> = async (mesh, signal) => {
  const pages = await allPages((page) => mesh.services.snapshots.listSnapshots(page, { signal }));
  return pages.flatMap(({ snapshots }) => snapshots.map((snapshot) => plain(SnapshotSchema, snapshot))).reverse();
};

const columns: Column<Plain<Snapshot>>[] = [
  {
    name: "Workflow",
    cell: ({ workflow, version }) => <strong>{version ? `${workflow}@${version}` : workflow}</strong>,
  },
  { name: "Run", cell: ({ id }) => <RunLink id={id} /> },
  {
    name: "Provider",
    className: "fill optional",
    cell: ({ provider, image }) => (
      <div className="truncate muted">{[provider, image].filter(Boolean).join(" · ")}</div>
    ),
  },
  { name: "Size", className: "numeric", cell: ({ size }) => (size ? formatBytes(size) : "–") },
  { name: "Taken", className: "numeric optional muted", cell: ({ createTime }) => <Time value={createTime} /> },
];

export function SnapshotsPage() {
  const mesh = useRunmesh();
  const query = useLiveQuery(listSnapshots, { types: ["run.completed"] });
  const [doomed, setDoomed] = useState<string>();
  const remove: Column<Plain<Snapshot>> = {
    name: "Actions",
    unnamed: true,
    cell: ({ id }) => (
      <Button size="small" variant="danger" aria-label={`Delete ${id}`} onClick={() => setDoomed(id)}>
        Delete
      </Button>
    ),
  };
  const shown = useCan("developer") ? [...columns, remove] : columns;
  const empty = (
    <EmptyState icon={Camera} title="No snapshots">
      A run that was started with <code>--snapshot</code> leaves one when it completes.
    </EmptyState>
  );
  return (
    <Page title="Snapshots" about="Files that runs have left, from which other sandboxes can start.">
      <Loaded query={query}>
        {(rows) => <Table label="Snapshots" columns={shown} rows={rows} id={({ id }) => id} empty={empty} />}
      </Loaded>
      {doomed && (
        <Confirm
          title={`Delete the snapshot of ${shortId(doomed)}?`}
          verb="Delete"
          action={() => mesh.services.snapshots.deleteSnapshot({ id: doomed }).then(query.refresh)}
          onClose={() => setDoomed(undefined)}
        >
          Nothing can start from it again. Sandboxes that already have will keep their files.
        </Confirm>
      )}
    </Page>
  );
}
