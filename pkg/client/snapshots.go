package client

import (
	"context"
	"iter"

	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
)

// Snapshot returns the snapshot that a run's id stands for, or NAME or NAME@VERSION for a workflow's latest.
func (c *Client) Snapshot(ctx context.Context, ref string) (*sandboxv1.Snapshot, error) {
	reply, err := c.snapshots.GetSnapshot(ctx, &sandboxv1.GetSnapshotRequest{Ref: ref})
	return reply.GetSnapshot(), err
}

// Snapshots yields a workflow's snapshots, or all if its name is empty, oldest first. An error ends
// the sequence.
func (c *Client) Snapshots(ctx context.Context, workflow string) iter.Seq2[*sandboxv1.Snapshot, error] {
	return pages(func(token string) ([]*sandboxv1.Snapshot, string, error) {
		reply, err := c.snapshots.ListSnapshots(ctx, &sandboxv1.ListSnapshotsRequest{Workflow: workflow, PageToken: token})
		return reply.GetSnapshots(), reply.GetNextPageToken(), err
	})
}

// DeleteSnapshot deletes a snapshot by its id. Sandboxes that have started from it keep their files.
func (c *Client) DeleteSnapshot(ctx context.Context, id string) error {
	_, err := c.snapshots.DeleteSnapshot(ctx, &sandboxv1.DeleteSnapshotRequest{Id: id})
	return err
}
