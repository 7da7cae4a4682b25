import { CircleCheck } from "lucide-react";
import type { useApprovals } from "runmesh/react";
import { ApprovalCard, EmptyState } from "../ui/index.js";
import { Listed, Page, RunLink } from "./parts.js";

export type Inbox = ReturnType<typeof useApprovals>;

export function ApprovalsPage({ inbox }: { inbox: Inbox }) {
  const empty = (
    <EmptyState icon={CircleCheck} tone="success" title="Nothing needs a decision">
      When a run asks for an approval, a review or an answer, it appears here.
    </EmptyState>
  );
  return (
    <Page title="Approvals" about="What runs need from a person, oldest first.">
      <Listed list={inbox} count={inbox.approvals.length} empty={empty}>
        {inbox.approvals.map((approval) => (
          <ApprovalCard
            key={`${approval.runId}/${approval.id}`}
            approval={approval}
            origin={
              <>
                in {approval.workflow} <RunLink id={approval.runId} />
              </>
            }
            onDecided={inbox.refresh}
          />
        ))}
      </Listed>
    </Page>
  );
}
