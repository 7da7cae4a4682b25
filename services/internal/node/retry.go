package node

import (
	"context"
	"time"
)

// KeepRunning runs a background task until ctx ends. When the task fails, as it does while NATS is
// away, the failure is logged and the task starts again after a pause.
func (n *Node) KeepRunning(ctx context.Context, name string, task func(context.Context) error) {
	const shortest, longest = 50 * time.Millisecond, 5 * time.Second
	pause := shortest
	for {
		start := time.Now()
		err := task(ctx)
		if ctx.Err() != nil {
			return
		}
		if time.Since(start) > longest {
			pause = shortest
		}
		n.Log.WarnContext(ctx, "a background task stopped and will start again", "task", name, "error", err)
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
			pause = min(2*pause, longest)
		}
	}
}
