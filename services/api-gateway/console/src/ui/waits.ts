import type { Run } from "runmesh/web";
import { shortId } from "./format.js";

/** Says why a run waits, like "Needs a worker on the queue billing". */
export function describeWait({ kind, name }: Pick<Run["waitingOn"][number], "kind" | "name">): string {
  const reasons: Record<string, string> = {
    approval: "Needs approval",
    event: `Awaits the event ${name}`,
    timer: "Sleeps",
    worker: `Needs a worker on the queue ${name}`,
    child: `Awaits the child run ${shortId(name)}`,
    limit: `Held by the limit on ${name}`,
    conversation: `Awaits its turn in the conversation ${name}`,
    mail: `Awaits the mailbox ${name}`,
  };
  return reasons[kind] ?? `Awaits ${kind} ${name}`;
}
