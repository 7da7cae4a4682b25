import { type KeyboardEvent, type ReactNode, useId } from "react";
import { Badge } from "./Badge.js";

export interface TabsProps<Id extends string> {
  label: string;
  tabs: readonly { id: Id; label: ReactNode; count?: number }[];
  value: Id;
  onChange: (id: Id) => void;
  /** The chosen tab's panel. */
  children?: ReactNode;
  panelClassName?: string;
}

export function Tabs<Id extends string>({ label, tabs, value, onChange, children, panelClassName }: TabsProps<Id>) {
  const prefix = useId();
  function move(event: KeyboardEvent) {
    const at = tabs.findIndex(({ id }) => id === value);
    const to = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: -1 }[event.key];
    const tab = to === undefined ? undefined : tabs.at(to % tabs.length);
    if (!tab) return;
    event.preventDefault();
    onChange(tab.id);
    document.getElementById(prefix + tab.id)?.focus();
  }
  return (
    <>
      <div className="tabs" role="tablist" aria-label={label} onKeyDown={move}>
        {tabs.map(({ id, label, count }) => (
          <button
            key={id}
            id={prefix + id}
            type="button"
            role="tab"
            aria-selected={id === value}
            tabIndex={id === value ? 0 : -1}
            onClick={() => onChange(id)}
          >
            {label}
            {count ? <Badge>{count}</Badge> : null}
          </button>
        ))}
      </div>
      {children !== undefined && (
        <div role="tabpanel" aria-labelledby={prefix + value} className={panelClassName}>
          {children}
        </div>
      )}
    </>
  );
}
