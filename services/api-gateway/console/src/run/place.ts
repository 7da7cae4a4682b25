// What the URL says of a run's page, so that a link leads to the very same view.

import { useSearchParams } from "wouter";

const tabs = ["graph", "timeline", "agents", "files", "events"] as const;

export type Tab = (typeof tabs)[number];

export interface Place {
  tab: Tab;
  /** A step's path, an item's like "sorted[3]", or a sub-agent's id. Empty for the run itself. */
  step: string;
  /** The event after which the run is shown. Unset for the present. */
  event?: number;
}

export function usePlace(): [Place, (changes: Partial<Place>, options?: { replace: boolean }) => void] {
  const [search, setSearch] = useSearchParams();
  const event = Number(search.get("event"));
  const place = {
    tab: tabs.find((tab) => tab === search.get("tab")) ?? "graph",
    step: search.get("step") ?? "",
    event: Number.isSafeInteger(event) && event > 0 ? event : undefined,
  };
  function go(changes: Partial<Place>, options?: { replace: boolean }) {
    const next = new URLSearchParams(location.search);
    for (const [key, value] of Object.entries<string | number | undefined>(changes)) {
      if (value) next.set(key, String(value));
      else next.delete(key);
    }
    setSearch(next, options);
  }
  return [place, go];
}

export function runLink(id: string, step = ""): string {
  return `/runs/${encodeURIComponent(id)}${step && `?step=${encodeURIComponent(step)}`}`;
}
