import { type ReactNode, useId, useState } from "react";
import { useRunmesh } from "runmesh/react";
import type { Approval } from "runmesh/web";
import { ApprovalDecision } from "./ApprovalDecision.js";
import { Badge } from "./Badge.js";
import { Button } from "./Button.js";
import { useCaller, useCan } from "./caller.js";
import { Exact } from "./Exact.js";
import { JsonView } from "./JsonView.js";
import { Notice } from "./states.js";
import { Time } from "./Time.js";
import { ToolArguments } from "./ToolArguments.js";
import { useAction } from "./useAction.js";

const kinds: Record<string, string> = {
  step: "Approval",
  review: "Review",
  tool: "Tool call",
  result: "Tool result",
  question: "Question",
  interrupted: "Interrupted call",
};

export interface ApprovalCardProps {
  approval: Approval;
  /** Says where it comes from, such as a link to its run. */
  origin?: ReactNode;
  onDecided?: () => void;
}

/** Shows what a run asks, and takes the decision of a caller who may make it. */
export function ApprovalCard({ approval: listed, origin, onDecided }: ApprovalCardProps) {
  const mesh = useRunmesh();
  const heading = useId();
  const { name } = useCaller();
  const developer = useCan("developer");
  const [whole, setWhole] = useState<Approval>();
  const load = useAction(() => mesh.run(listed.runId).approval(listed).then(setWhole));
  const approval = whole ?? listed;
  const { kind, tool, step, message, payload = null, approvers, abridged } = approval;
  const named = approvers.length === 0 || approvers.includes(name);
  const Payload = kind === "result" ? JsonView : ToolArguments;

  return (
    <article className="approval card" aria-labelledby={heading}>
      <header className="row wrap">
        <Badge tone="warning">{kinds[kind] ?? kind}</Badge>
        <h3 id={heading}>{kind === "question" ? step : tool || step}</h3>
        <span className="grow muted truncate">{origin}</span>
        <span className="faint small">
          Asked <Time value={approval.createTime} />
          {approval.expireTime && (
            <>
              {" "}
              · expires <Time value={approval.expireTime} />
            </>
          )}
        </span>
      </header>
      <div className="stack padded">
        {message && (
          <p className="prose">
            <Exact text={message} />
          </p>
        )}
        {payload !== null && kind !== "question" && (
          <Payload value={payload} label={kind === "tool" ? "Arguments" : "Details"} />
        )}
        {abridged && (
          <div>
            <Button busy={load.busy} onClick={() => load.run()}>
              Load all of it (over 1 MiB)
            </Button>
          </div>
        )}
        <Notice error={load.error} />
        {!named && <Notice>Only {approvers.join(", ")} may decide this.</Notice>}
      </div>
      {developer && named && !abridged && <ApprovalDecision approval={approval} onDecided={onDecided} />}
    </article>
  );
}
