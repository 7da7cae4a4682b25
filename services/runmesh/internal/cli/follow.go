package cli

import (
	"context"
	"fmt"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/runmesh/internal/progress"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

// follow shows a run from its beginning to its end, and then prints its output or returns its error.
func (c console) follow(ctx context.Context, s server, p *place, run unfinished) error {
	c.remember(s, p, run)
	last, err := c.showProgress(ctx, s, run.Run)
	if s.own() && (last.GetRunCompleted() != nil || last.GetRunFailed() != nil) {
		run.forget(s.dataDir)
	}
	switch {
	case last.GetRunCompleted() != nil:
		return terminal.WriteJSON(c.raw, []byte(last.GetRunCompleted().GetOutput().GetText()))
	case last.GetRunFailed() != nil:
		return exitf(exitFailed, "%s", describeError(last.GetRunFailed().GetError()))
	case ctx.Err() != nil && s.own():
		return exitf(exitCancelled, "The run is kept where it stopped. To go on:\n  %s", p.watchLine(run.Run))
	case ctx.Err() != nil:
		return exitf(exitCancelled, "The run goes on without you. To watch it again:\n  %s", p.watchLine(run.Run))
	case err != nil:
		return err
	default:
		return fmt.Errorf("the run ended with %q, which this version of runmesh does not know", last.GetType())
	}
}

func (c console) showProgress(ctx context.Context, s server, runID string) (last *eventv1.Event, err error) {
	view := progress.New(c.log)
	defer view.Close()
	for event, err := range s.Watch(ctx, runID, client.WatchOptions{OnConnection: view.Connection}) {
		if err != nil {
			return last, err
		}
		view.Show(event)
		last = event
	}
	return last, nil
}

func describeError(failure *corev1.Error) string {
	where := "the run failed"
	if failure.GetStep() != "" {
		where = fmt.Sprintf("step %s failed", failure.GetStep())
	}
	return fmt.Sprintf("%s (%s): %s", where, terminal.Facts(failure.GetCode(), failure.GetSubsystem()), failure.GetMessage())
}
