package client

import (
	"context"
	"errors"
	"io"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
)

// Export streams a run's signed record to w, in the format that `runmesh runs verify` checks.
func (c *Client) Export(ctx context.Context, runID string, w io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.events.ExportRun(ctx, &eventv1.ExportRunRequest{RunId: runID})
	for err == nil {
		var reply *eventv1.ExportRunResponse
		if reply, err = stream.Recv(); errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			_, err = w.Write(reply.GetData())
		}
	}
	return err
}
