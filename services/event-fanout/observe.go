package eventfanout

import (
	"context"

	"github.com/runmesh/runmesh/services/event-fanout/internal/tracing"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/node"
)

// observe makes traces of the journal until ctx ends, and then flushes them.
func observe(ctx, draining context.Context, n *node.Node, runs *journal.Journal) {
	if n.Config.Telemetry.Traces == nil {
		n.KeepRunning(ctx, "turning traces off", func(ctx context.Context) error {
			err := tracing.Forget(draining, n.JetStream)
			if err == nil {
				<-ctx.Done()
			}
			return err
		})
	} else if err := tracing.Run(ctx, n, runs); err != nil {
		n.Log.ErrorContext(ctx, "no traces are sent", "error", err)
	}
}
