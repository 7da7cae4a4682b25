// Lists that keep themselves up to date.

import { useCallback, useMemo } from "react";
import type { Client, ListOptions } from "../client.js";
import type { EventPattern } from "../events.js";
import { stringifyJson } from "../json.js";
import type { Approval, Run } from "../types.js";
import { type LiveQuery, useLiveQuery } from "./live-query.js";

export interface LiveList extends Omit<LiveQuery<unknown>, "data"> {
  /** Whether the server has more than these. */
  hasMore: boolean;
  /** Lengthens the list by a page. */
  loadMore: () => void;
}

export interface UseRunsOptions extends Omit<ListOptions, "signal"> {
  /** How many it starts with, and how many `loadMore` adds. The default is 50. */
  pageSize?: number;
}

export interface UseApprovalsOptions extends Pick<UseRunsOptions, "pageSize"> {
  /** Keeps those of the run with this id and, unless it is a child, of the runs below it. */
  run?: string;
}

// Those after which a run's status, cost or reason to wait may differ.
const runChanges: EventPattern[] = [
  "run.*",
  "step.*",
  "approval.*",
  "slot.*",
  "model.completed",
  "tool.queued",
  "tool.started",
];

/** Lists runs, newest first. A `since` or `before` must not change with each render. */
export function useRuns({ pageSize, ...filter }: UseRunsOptions = {}): LiveList & { runs: Run[] } {
  const key = stringifyJson(filter);
  // eslint-disable-next-line react-hooks/exhaustive-deps -- the key stands for the filter, which is new in each render
  const list = useCallback((client: Client, signal: AbortSignal) => client.runs({ ...filter, signal }), [key]);
  const { items, ...rest } = useList(list, runChanges, pageSize, filter.workflow === "" ? undefined : filter.workflow);
  return { runs: items, ...rest };
}

/** Lists the pending approvals, oldest first. Decide one with `useRunmesh().run(approval.runId)`. */
export function useApprovals({ run, pageSize }: UseApprovalsOptions = {}): LiveList & { approvals: Approval[] } {
  const list = useCallback(
    (client: Client, signal: AbortSignal) => (run ? client.run(run) : client).approvals({ signal }),
    [run],
  );
  const { items, ...rest } = useList(list, ["approval.*"], pageSize);
  return { approvals: items, ...rest };
}

const none: never[] = [];

function useList<Item>(
  list: (client: Client, signal: AbortSignal) => AsyncIterable<Item>,
  types: EventPattern[],
  pageSize = 50,
  workflow?: string,
): LiveList & { items: Item[] } {
  // The length is the query's own, so that a longer list replaces the shorter with no empty moment.
  const { query, lengthen } = useMemo(() => {
    let length = pageSize;
    async function query(client: Client, signal: AbortSignal) {
      const items: Item[] = [];
      for await (const item of list(client, signal)) {
        if (items.length >= length) return { items, hasMore: true };
        items.push(item);
      }
      return { items, hasMore: false };
    }
    return { query, lengthen: (from: number) => (length = from + pageSize) };
  }, [list, pageSize]);
  const { data, ...rest } = useLiveQuery(query, { types, workflow });
  const { items = none, hasMore = false } = data ?? {};
  function loadMore() {
    lengthen(items.length);
    rest.refresh();
  }
  return { ...rest, items, hasMore, loadMore };
}
