// What the pages are made of.

import type { ReactNode } from "react";
import type { LiveList, LiveQuery } from "runmesh/react";
import { Code } from "runmesh/web";
import { Link, useSearchParams } from "wouter";
import { hasCode } from "../shell/session.js";
import { Button, ErrorState, Loading, Notice, shortId, type Tone, useTitle } from "../ui/index.js";

export function Page({
  title,
  about,
  actions,
  children,
}: {
  title: string;
  about?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}) {
  useTitle(title);
  return (
    <div className="page">
      <header className="page-header">
        <div className="grow">
          <h1>{title}</h1>
          {about && <p className="muted">{about}</p>}
        </div>
        {actions}
      </header>
      {children}
    </div>
  );
}

/** Shows a query's answer, or else that it is late or has failed. */
export function Loaded<Data>({ query, children }: { query: LiveQuery<Data>; children: (data: Data) => ReactNode }) {
  const { data, error, refresh } = query;
  if (data === undefined) return error ? <ErrorState error={error} onRetry={refresh} /> : <Loading />;
  return (
    <>
      {/* The shell says when the server is away. */}
      {!hasCode(error, Code.Unavailable) && <Notice error={error} />}
      {children(data)}
    </>
  );
}

export function Listed({
  list,
  count,
  empty,
  children,
}: {
  list: LiveList;
  count: number;
  empty: ReactNode;
  children: ReactNode;
}) {
  const known = count > 0 || !(list.loading || list.error);
  return (
    <Loaded query={{ ...list, data: known ? count : undefined }}>
      {() => (
        <>
          {count > 0 ? children : <div className="card">{empty}</div>}
          {list.hasMore && (
            <Button className="more" onClick={list.loadMore}>
              Show more
            </Button>
          )}
        </>
      )}
    </Loaded>
  );
}

export interface Column<Row> {
  name: string;
  cell: (row: Row) => ReactNode;
  /** Any of "numeric", "fill" to take the room left, and "minor" or "optional", which narrow windows drop in turn. */
  className?: string;
  /** Keeps the name for screen readers alone. */
  unnamed?: boolean;
}

export interface TableProps<Row> {
  label: string;
  columns: Column<Row>[];
  rows: Row[];
  id: (row: Row) => string;
  /** Stands in for a table with no rows. */
  empty?: ReactNode;
}

export function Table<Row>({ label, columns, rows, id, empty }: TableProps<Row>) {
  if (rows.length === 0) return <div className="card">{empty}</div>;
  return (
    <div className="card table-frame">
      <table className="table" aria-label={label}>
        <thead>
          <tr>
            {columns.map(({ name, className, unnamed }) => (
              <th key={name} scope="col" className={className}>
                <span className={unnamed ? "visually-hidden" : undefined}>{name}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={id(row)}>
              {columns.map(({ name, className, cell }) => (
                <td key={name} className={className}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

/** One figure, which may lead to what it counts. */
export function Stat({
  label,
  value = "–",
  tone,
  href,
  children,
}: {
  label: string;
  value?: string;
  tone?: Tone;
  href?: string;
  children?: ReactNode;
}) {
  const content = (
    <>
      <span className="muted small">{label}</span>
      <strong data-tone={tone}>{value}</strong>
      {children}
    </>
  );
  return href ? (
    <Link className="stat card" href={href}>
      {content}
    </Link>
  ) : (
    <div className="stat card">{content}</div>
  );
}

export function Meter({
  label,
  value,
  max,
  tone = "accent",
}: {
  label: string;
  value: number;
  max: number;
  tone?: Tone;
}) {
  return (
    <span className="meter" role="meter" aria-label={label} aria-valuenow={value} aria-valuemax={max} data-tone={tone}>
      <span style={{ width: `${max > 0 ? Math.min(100, (100 * value) / max) : 0}%` }} />
    </span>
  );
}

export function RunLink({ id }: { id: string }) {
  return (
    <Link className="mono" href={`/runs/${id}`} title={id}>
      {shortId(id)}
    </Link>
  );
}

/** A value that is kept in the address, where the empty one is left out. */
export function useParam(name: string): [string, (value: string) => void] {
  const [params, setParams] = useSearchParams();
  function set(value: string) {
    const next = new URLSearchParams(params);
    if (value) next.set(name, value);
    else next.delete(name);
    setParams(next, { replace: true });
  }
  return [params.get(name) ?? "", set];
}
