import { useApprovals } from "runmesh/react";
import type { Approval } from "runmesh/web";
import { Link } from "wouter";
import { ApprovalCard, Notice, plural } from "../ui/index.js";
import { runLink } from "./place.js";
import { useShown } from "./shown.js";
import { StepLink } from "./StepLink.js";

const mostCards = 10;

/** The run's pending approvals. `where` keeps those of the step or the agent that is in view. */
export function Approvals({ where }: { where?: (approval: Approval) => boolean }) {
  const { approvals: all, past } = useShown();
  const approvals = where ? all.filter(where) : all;
  return (
    <>
      {approvals.slice(0, mostCards).map((approval) =>
        past ? (
          <Notice key={approval.id} tone="warning">
            Waited for a person: {approval.message}
          </Notice>
        ) : (
          <ApprovalCard
            key={approval.id}
            approval={approval}
            origin={!where && <StepLink path={approval.step}>Open the step</StepLink>}
          />
        ),
      )}
      {approvals.length > mostCards && (
        <Notice>{plural(approvals.length - mostCards, "more approval")} will follow these.</Notice>
      )}
    </>
  );
}

/** The pending approvals of the runs below one, which its own events do not tell of. */
export function ApprovalsBelow({ runId }: { runId: string }) {
  const { approvals, refresh } = useApprovals({ run: runId, pageSize: mostCards });
  return approvals
    .filter((approval) => approval.runId !== runId)
    .map((approval) => (
      <ApprovalCard
        key={`${approval.runId}/${approval.id}`}
        approval={approval}
        origin={<Link href={runLink(approval.runId, approval.step)}>{approval.workflow}</Link>}
        onDecided={refresh}
      />
    ));
}
