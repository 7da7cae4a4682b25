import { CircleDollarSign } from "lucide-react";
import { useMemo } from "react";
import { type DailyBudget, DailyBudgetSchema } from "runmesh/gen/runmesh/model/v1/service_pb.js";
import { type Query, useLiveQuery } from "runmesh/react";
import { type Plain, plain } from "runmesh/web";
import { EmptyState, formatCost, formatTokens, Notice, plural, Time } from "../ui/index.js";
import { type Column, Loaded, Meter, Page, Stat, Table, useParam } from "./parts.js";
import {
  type Call,
  callsSince,
  mostCalls,
  orNotFound,
  startOfDay,
  type Total,
  total,
  totalsBy,
  withWorkflows,
} from "./spend.js";

const periods = [7, 14, 30];
const dayName = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });

const getBudget: Query<Plain<DailyBudget> | null> = (mesh, signal) =>
  mesh.services.models
    .getDailyBudget({}, { signal })
    .then(({ budget }) => plain(DailyBudgetSchema, budget), orNotFound);

export function SpendPage() {
  const [chosen, setDays] = useParam("days");
  const days = periods.find((days) => String(days) === chosen) ?? 14;
  const since = startOfDay(new Date(), 1 - days).getTime();
  const query = useLiveQuery(useMemo(() => withWorkflows(callsSince(new Date(since)), new Date(since)), [since]));
  const period = (
    <select aria-label="Period" value={days} onChange={(event) => setDays(event.target.value)}>
      {periods.map((days) => (
        <option key={days} value={days}>
          Last {days} days
        </option>
      ))}
    </select>
  );
  return (
    <Page
      title="Spend"
      about="What model calls have cost. A model with no configured price adds only tokens."
      actions={period}
    >
      <Loaded query={query}>
        {({ calls, partial, workflows }) => {
          const { cost, tokens, count } = total(calls);
          const measure = cost > 0 ? "cost" : "tokens";
          const workflowOf = ({ runId }: Call) =>
            runId ? (workflows.get(runId) ?? "") || "(deleted runs)" : "(outside any run)";
          return (
            <>
              {partial && (
                <Notice tone="warning">Only the first {plural(mostCalls, "call")} of this period are counted.</Notice>
              )}
              <div className="stats">
                <Stat label={`Spent in ${days} days`} value={formatCost(cost)} />
                <Stat label="Tokens" value={formatTokens(tokens)} />
                <Stat label="Model calls" value={count.toLocaleString("en")} />
                <Budget />
              </div>
              {count === 0 ? (
                <div className="card">
                  <EmptyState icon={CircleDollarSign} title="No model calls in this period" />
                </div>
              ) : (
                <>
                  <Days calls={calls} since={new Date(since)} days={days} measure={measure} />
                  <div className="halves">
                    <Breakdown name="Model" rows={totalsBy(calls, ({ model }) => model)} measure={measure} />
                    <Breakdown name="Workflow" rows={totalsBy(calls, workflowOf)} measure={measure} />
                  </div>
                </>
              )}
            </>
          );
        }}
      </Loaded>
    </Page>
  );
}

/** What the bars stand for: tokens, where nothing has a price. */
type Measure = "cost" | "tokens";
const formats = { cost: formatCost, tokens: formatTokens };

function Budget() {
  const { data: budget } = useLiveQuery(getBudget);
  if (!budget) return <Stat label="Daily budget" value={budget === null ? "None" : undefined} />;
  const caps = [
    { unit: "", cap: budget.usd, used: budget.spentUsd + budget.reservedUsd, format: formatCost },
    { unit: " tokens", cap: budget.tokens, used: budget.spentTokens + budget.reservedTokens, format: formatTokens },
  ];
  return caps.map(({ unit, cap, used, format }) =>
    cap === undefined ? null : (
      <Stat key={unit} label="Used of today’s budget" value={format(used)}>
        <Meter label="Budget" value={used} max={cap} tone={used >= 0.9 * cap ? "danger" : "accent"} />
        <span className="faint small">
          of {format(cap)}
          {unit}, resets <Time value={budget.resetTime} />
        </span>
      </Stat>
    ),
  );
}

function Days({ calls, since, days, measure }: { calls: Call[]; since: Date; days: number; measure: Measure }) {
  const totals = new Map(totalsBy(calls, ({ day }) => day).map((sum) => [sum.key, sum[measure]]));
  const most = Math.max(...totals.values()) || 1;
  return (
    <section className="card padded stack">
      <h2>{measure === "cost" ? "Cost" : "Tokens"} by day</h2>
      <ol className="bars bare" data-dense={days > 14}>
        {Array.from({ length: days }, (_, index) => {
          const day = startOfDay(since, index);
          const amount = totals.get(day.getTime()) ?? 0;
          return (
            <li key={index} title={`${dayName.format(day)}: ${formats[measure](amount)}`}>
              <span className="bar-amount">{amount > 0 && formats[measure](amount)}</span>
              <span className="bar" style={{ height: (140 * amount) / most }} />
              <span className="bar-day">{dayName.format(day)}</span>
            </li>
          );
        })}
      </ol>
    </section>
  );
}

function Breakdown({ name, rows, measure }: { name: string; rows: (Total & { key: string })[]; measure: Measure }) {
  const whole = rows.reduce((sum, row) => sum + row[measure], 0);
  const columns: Column<Total & { key: string }>[] = [
    {
      name,
      className: "fill",
      cell: ({ key }) => (
        <div className="truncate" title={key}>
          {key}
        </div>
      ),
    },
    { name: "Share", className: "optional", cell: (row) => <Meter label="Share" value={row[measure]} max={whole} /> },
    { name: "Calls", className: "numeric muted", cell: ({ count }) => count.toLocaleString("en") },
    { name: "Tokens", className: "numeric muted", cell: ({ tokens }) => formatTokens(tokens) },
    { name: "Cost", className: "numeric", cell: ({ cost }) => formatCost(cost) },
  ];
  return <Table label={`Spend by ${name.toLowerCase()}`} columns={columns} rows={rows} id={({ key }) => key} />;
}
