// How many of a map's items, or of one step's runs in them, have each status.

import { StatusIcon, statusTone } from "../ui/index.js";
import { tally } from "./paths.js";

interface Props {
  of: Parameters<typeof tally>[0];
}

export function Counts({ of }: Props) {
  return (
    <span className="counts">
      {tally(of).map(([status, count]) => (
        <span key={status} title={`${count} ${status}`}>
          <StatusIcon status={status} size={12} />
          {count.toLocaleString("en")}
          <span className="visually-hidden"> {status}</span>
        </span>
      ))}
    </span>
  );
}

export function Progress({ of }: Props) {
  return (
    <div className="progress" aria-hidden>
      {tally(of).map(([status, count]) => (
        <i key={status} data-status={status} data-tone={statusTone(status)} style={{ flexGrow: count }} />
      ))}
    </div>
  );
}
