import { Box } from "lucide-react";
import { useState } from "react";
import type { SandboxProvider } from "runmesh/gen/runmesh/sandbox/v1/sandbox_pb.js";
import { type Query, useLiveQuery, useRunmesh } from "runmesh/react";
import type { Sandbox } from "runmesh/web";
import { Badge, Button, Confirm, EmptyState, formatBytes, plural, shortId, Time, useCan } from "../ui/index.js";
import { type Column, Loaded, Page, Table } from "./parts.js";
import { all } from "./queries.js";

const listSandboxes: Query<Sandbox[]> = (mesh, signal) => all(mesh.sandboxes({ signal }));
const listProviders: Query<SandboxProvider[]> = async (mesh, signal) =>
  (await mesh.services.sandboxes.listSandboxProviders({}, { signal })).providers;

const providerColumns: Column<SandboxProvider>[] = [
  {
    name: "Provider",
    cell: ({ name, isDefault }) => (
      <span className="row">
        <strong>{name}</strong>
        {isDefault && <Badge>Default</Badge>}
      </span>
    ),
  },
  {
    name: "Isolation",
    cell: ({ isolated }) =>
      isolated ? <Badge tone="success">Isolated</Badge> : <Badge tone="warning">Not isolated</Badge>,
  },
  {
    name: "Problem",
    unnamed: true,
    className: "fill",
    cell: ({ error }) => (
      <div className="truncate danger" title={error}>
        {error}
      </div>
    ),
  },
  { name: "Sandboxes", className: "numeric", cell: ({ count, error }) => (error ? "–" : count) },
  { name: "Quota", className: "numeric optional muted", cell: ({ quota }) => quota || "None" },
];

const columns: Column<Sandbox>[] = [
  { name: "Sandbox", cell: ({ id }) => <code title={id}>{id}</code> },
  {
    name: "Provider",
    className: "optional muted",
    cell: ({ provider, image }) => [provider, image].filter(Boolean).join(" · "),
  },
  {
    name: "Labels",
    className: "fill",
    cell: ({ labels }) => (
      <div className="row wrap labels">
        {Object.entries(labels).map(([key, value]) => (
          <Badge key={key}>
            {key}={value}
          </Badge>
        ))}
      </div>
    ),
  },
  {
    name: "Limits",
    className: "optional muted",
    cell: ({ limits }) =>
      [limits?.cpus && plural(limits.cpus, "CPU"), limits?.memory && formatBytes(limits.memory)]
        .filter(Boolean)
        .join(" · ") || "–",
  },
  { name: "Made", className: "numeric optional muted", cell: ({ createTime }) => <Time value={createTime} /> },
  { name: "Ends", className: "numeric optional muted", cell: ({ expireTime }) => <Time value={expireTime} /> },
];

export function SandboxesPage() {
  const mesh = useRunmesh();
  const providers = useLiveQuery(listProviders);
  const sandboxes = useLiveQuery(listSandboxes, { intervalMs: 3000 });
  const [doomed, setDoomed] = useState<string>();
  const kill: Column<Sandbox> = {
    name: "Actions",
    unnamed: true,
    cell: ({ id }) => (
      <Button size="small" variant="danger" aria-label={`Kill ${id}`} onClick={() => setDoomed(id)}>
        Kill
      </Button>
    ),
  };
  const shown = useCan("developer") ? [...columns, kill] : columns;
  const empty = (
    <EmptyState icon={Box} title="No sandboxes in direct use">
      Make one with <code>runmesh sandboxes create</code>. Those of runs are counted above, and end with their runs.
    </EmptyState>
  );
  return (
    <Page title="Sandboxes" about="Where commands run. A provider’s count includes the sandboxes of runs.">
      <Loaded query={providers}>
        {(rows) => (
          <Table
            label="Providers"
            columns={providerColumns}
            rows={rows}
            id={({ name }) => name}
            empty={<EmptyState icon={Box} title="No provider is set up" />}
          />
        )}
      </Loaded>
      <h2>In direct use</h2>
      <Loaded query={sandboxes}>
        {(rows) => <Table label="Sandboxes" columns={shown} rows={rows} id={({ id }) => id} empty={empty} />}
      </Loaded>
      {doomed && (
        <Confirm
          title={`Kill ${shortId(doomed)}?`}
          verb="Kill"
          action={() => mesh.sandbox(doomed).kill().then(sandboxes.refresh).then(providers.refresh)}
          onClose={() => setDoomed(undefined)}
        >
          Its processes end, and its files are deleted.
        </Confirm>
      )}
    </Page>
  );
}
