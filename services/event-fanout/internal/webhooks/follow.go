package webhooks

import (
	"cmp"
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	journalv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/journal/v1"
	"github.com/runmesh/runmesh/services/internal/journal"
)

// quietCommits is how many commits with nothing to send go by before the cursor is moved past them.
const quietCommits = 10_000

// notice is what one commit means to a webhook.
type notice struct {
	commit uint64
	run    string
	// first and last are the numbers of its events that the webhook wants, or 0.
	first, last int64
	// clears is set when what was unsent under the run's id is void: the run is deleted, or is a new one with that id.
	clears bool
}

// follow reads the journal after a stream sequence, no faster than its notices are taken.
func (c *courier) follow(ctx context.Context, after uint64, notices chan<- notice) error {
	ours := func(tenant, _ string) bool { return tenant == c.tenant }
	return c.sender.journal.FollowSome(ctx, after, ours, func(commit *journal.Commit) error {
		n, err := c.noticeOf(ctx, commit)
		if err != nil || n.last == 0 && !n.clears && n.commit < after+quietCommits {
			return err
		}
		select {
		case notices <- n:
			after = n.commit
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}

func (c *courier) noticeOf(ctx context.Context, commit *journal.Commit) (notice, error) {
	n := notice{commit: commit.Sequence, run: commit.RunID()}
	if n.run == "" || !c.wantsWorkflow(commit.GetRun().GetWorkflow()) {
		return n, nil
	}
	if commit.IsTombstone() {
		// The first tombstone stays for as long as the second.
		if n.clears = commit.GetMarker() == journalv1.Marker_MARKER_DELETING; n.clears {
			return n, c.store.dropFailures(ctx, c.key, n.run, "*")
		}
		return n, nil
	}
	// A webhook that was disabled for long may never see the tombstones.
	n.clears = commit.OriginSequence() == commit.Sequence
	events, err := c.sender.journal.Events(ctx, commit)
	if status.Code(err) == codes.DataLoss {
		// The run's turn finds out whether it was damaged or deleted.
		n.first, n.last = commit.GetFirstSeq(), commit.LastSeq()
		return n, nil
	}
	for _, e := range events {
		if c.wants(e) {
			n.first, n.last = cmp.Or(n.first, e.GetSeq()), e.GetSeq()
		}
	}
	return n, err
}
