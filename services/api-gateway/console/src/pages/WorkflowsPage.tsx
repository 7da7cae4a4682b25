import { SearchX, Workflow as WorkflowIcon } from "lucide-react";
import { useLiveQuery } from "runmesh/react";
import type { Workflow } from "runmesh/web";
import { Link } from "wouter";
import { EmptyState, Time } from "../ui/index.js";
import { type Column, Loaded, Page, Table, useParam } from "./parts.js";
import { listWorkflows } from "./queries.js";

const columns: Column<Workflow>[] = [
  {
    name: "Name",
    cell: ({ name }) => (
      <Link className="row-link" href={`/workflows/${name}`}>
        {name}
      </Link>
    ),
  },
  {
    name: "Description",
    className: "fill",
    cell: ({ description }) => <div className="truncate muted">{description}</div>,
  },
  {
    name: "Version",
    className: "optional",
    cell: ({ version, digest }) => <code className="muted">{version || digest.slice(0, 8)}</code>,
  },
  { name: "Registered", className: "numeric optional muted", cell: ({ createTime }) => <Time value={createTime} /> },
];

export function WorkflowsPage() {
  const query = useLiveQuery(listWorkflows, { intervalMs: 5000 });
  const [search, setSearch] = useParam("search");
  const matches = ({ name, description }: Workflow) =>
    `${name} ${description}`.toLowerCase().includes(search.toLowerCase());
  const empty = search ? (
    <EmptyState icon={SearchX} title="None of your workflows matches" />
  ) : (
    <EmptyState icon={WorkflowIcon} title="No workflows yet">
      Register one with <code>runmesh workflows register FILE</code>.
    </EmptyState>
  );
  return (
    <Page
      title="Workflows"
      about="Choose one to see its steps or start a run."
      actions={
        <input
          type="search"
          aria-label="Search"
          placeholder="Search"
          value={search}
          onChange={(event) => setSearch(event.target.value)}
        />
      }
    >
      <Loaded query={query}>
        {(workflows) => {
          // Nobody registered the built-in ones, so they have no time.
          const own = workflows.filter((workflow) => matches(workflow) && workflow.createTime);
          const builtIn = workflows.filter((workflow) => matches(workflow) && !workflow.createTime);
          return (
            <>
              <Table label="Workflows" columns={columns} rows={own} id={({ name }) => name} empty={empty} />
              {builtIn.length > 0 && (
                <>
                  <h2>Built in</h2>
                  <Table
                    label="Built-in workflows"
                    columns={columns.slice(0, 2)}
                    rows={builtIn}
                    id={({ name }) => name}
                  />
                </>
              )}
            </>
          );
        }}
      </Loaded>
    </Page>
  );
}
