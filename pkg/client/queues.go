package client

import (
	"context"
	"iter"

	workerv1 "github.com/runmesh/runmesh/gen/go/runmesh/worker/v1"
)

// Queues yields, by name, the statistics of each queue that has a waiting call or a worker. An
// error ends the sequence.
func (c *Client) Queues(ctx context.Context) iter.Seq2[*workerv1.Queue, error] {
	return pages(func(token string) ([]*workerv1.Queue, string, error) {
		reply, err := c.queues.ListQueues(ctx, &workerv1.ListQueuesRequest{PageToken: token})
		return reply.GetQueues(), reply.GetNextPageToken(), err
	})
}
