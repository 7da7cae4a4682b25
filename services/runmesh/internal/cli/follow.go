package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/runmesh/internal/progress"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

// following is how a command shows a run as it happens.
type following struct {
	place
	unfolded bool
	// out is the folder for the files that the run makes, or empty.
	out  string
	sync syncing
}

func (f *following) addFollowFlags(command *cobra.Command) {
	command.Flags().StringVar(&f.out, "out", "", "save the files that the run makes in `DIR`")
	_ = command.MarkFlagDirname("out")
	command.Flags().BoolVar(&f.unfolded, "unfold", false, "show progress as plain lines, with every item of a map and every pass of a loop")
}

// follow shows a run from its beginning to its end, and then prints its output or returns its error.
func (c console) follow(ctx context.Context, s server, f *following, run *runv1.Run) error {
	first, last, err := c.showProgress(ctx, s, f, run)
	if last.GetRunCompleted() == nil && last.GetRunFailed() == nil && last.GetRunCancelled() == nil {
		return f.leftEarly(ctx, s, run, cmp.Or(err, fmt.Errorf("the run ended with %q, which this version of runmesh does not know", last.GetType())))
	}
	// The run's own result counts, whether or not the user has the patience for its children.
	_ = c.tidyUp(ctx, s, run.GetId())
	unsaved := c.saveFiles(ctx, s, run.GetId(), f.out)
	if unsaved != nil {
		unsaved = fmt.Errorf("%w\nThe run keeps its files. To fetch them again:\n  %s --out DIR", unsaved, f.watchLine(run.GetId()))
	}
	var unsynced error
	// A repeated idempotency key may stand for a run that had no workspace, which the user must then hear of.
	if hasWorkspace := first.GetRunStarted().GetWorkspace() != nil || f.sync.dir != ""; hasWorkspace && !f.sync.oneWay {
		unsynced = c.bringBack(ctx, s, f, run.GetId(), last.GetRunCompleted() != nil)
	}
	return faults(slices.DeleteFunc([]error{c.conclude(last), unsaved, unsynced}, func(err error) bool { return err == nil })).orNil()
}

func (c console) conclude(last *eventv1.Event) error {
	switch {
	case last.GetRunCompleted() != nil:
		return terminal.WriteJSON(c.raw, []byte(last.GetRunCompleted().GetOutput().GetText()))
	case last.GetRunFailed() != nil:
		return exitf(exitFailed, "%s", describeError(last.GetRunFailed().GetError()))
	default:
		return exitf(exitCancelled, "%s", terminal.Facts("The run was cancelled", last.GetRunCancelled().GetReason()))
	}
}

// leftEarly says what has become of a run that was not seen to its end.
func (f *following) leftEarly(ctx context.Context, s server, run *runv1.Run, err error) error {
	switch {
	case errors.Is(context.Cause(ctx), errNotCancelled):
		return exitf(exitCancelled, "%v\nTo cancel it later:\n  %s", context.Cause(ctx), f.commandLine("runs", "cancel", run.GetId()))
	case ctx.Err() != nil && s.own():
		return exitf(exitCancelled, "The run is kept where it stopped. To go on:\n  %s", f.watchLine(run.GetId()))
	case ctx.Err() != nil:
		return exitf(exitCancelled, "The run goes on without you. To watch it again:\n  %s", f.watchLine(run.GetId()))
	default:
		return err
	}
}

var errNotCancelled = errors.New("the run could not be cancelled")

// cancelOnInterrupt returns a context that outlasts a Ctrl-C, which cancels the run instead.
func cancelOnInterrupt(ctx context.Context, s server, runID string) (_ context.Context, release func()) {
	lasting, end := context.WithCancelCause(s.lifetime)
	stop := context.AfterFunc(ctx, func() {
		if !errors.Is(context.Cause(ctx), errInterrupted) {
			end(nil)
		} else if _, err := s.Cancel(lasting, runID, client.CancelOptions{Reason: "interrupted at the command line"}); err != nil {
			end(fmt.Errorf("%w: %w", errNotCancelled, err))
		}
	})
	return lasting, func() {
		stop()
		end(nil)
	}
}

func (c console) showProgress(ctx context.Context, s server, f *following, run *runv1.Run) (first, last *eventv1.Event, err error) {
	view := progress.New(c.log, f.unfolded)
	defer view.Close()

	var helpers sync.WaitGroup
	defer helpers.Wait()
	asking, stopAsking := context.WithCancelCause(ctx)
	defer stopAsking(errSettled)
	questions := newQuestions(s, run)
	helpers.Go(func() { questions.track(asking) })
	helpers.Go(func() { asker{c, s, &f.place, view}.serve(asking, questions) })

	for event, err := range s.Watch(ctx, run.GetId(), client.WatchOptions{OnConnection: view.Connection}) {
		if err != nil {
			stopAsking(err)
			return first, last, err
		}
		view.Show(event)
		questions.observe(event)
		first, last = cmp.Or(first, event), event
	}
	return first, last, nil
}

// tidyUp keeps this command's mesh alive for the children that an ended run has cancelled, which
// have yet to hear of it and to run their own finally.
func (c console) tidyUp(ctx context.Context, s server, runID string) error {
	if !s.own() {
		return nil
	}
	for child, err := range s.Runs(ctx, client.ListOptions{Parent: runID}) {
		if err == nil && !event.Final(child.GetStatus()) {
			_, err = c.await(ctx, s, child.GetId())
		}
		if err == nil {
			err = c.tidyUp(ctx, s, child.GetId())
		}
		if err != nil {
			return err
		}
	}
	s.forget(runID)
	return nil
}

// await waits for a cancelled run, and says so if that takes a while.
func (c console) await(ctx context.Context, s server, id string) (*runv1.Run, error) {
	defer time.AfterFunc(time.Second, func() { c.note("waiting for the finally of " + id) }).Stop()
	return s.Wait(ctx, id)
}

func describeError(failure *corev1.Error) string {
	where := "the run failed"
	if failure.GetStep() != "" {
		where = fmt.Sprintf("step %s failed", failure.GetStep())
	}
	return fmt.Sprintf("%s (%s): %s", where, terminal.Facts(failure.GetCode(), failure.GetSubsystem()), failure.GetMessage())
}
