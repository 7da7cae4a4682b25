package api

import (
	"cmp"
	"context"
	"iter"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/redact"
	"github.com/runmesh/runmesh/services/scheduler/internal/catalog"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
	"github.com/runmesh/runmesh/services/scheduler/internal/roster"
)

// Reader reads runs of any length, as they are or as they were.
type Reader struct {
	Journal  *journal.Journal
	Scanner  *journal.Scanner
	Catalog  *catalog.Catalog
	Limits   config.Limits
	Redactor *redact.Redactor
}

// moment is a run just after one of its events.
type moment struct {
	*Reader
	tail *journal.Commit
	seq  int64
}

// at returns a moment of one of the caller's runs. The number 0 stands for its latest event.
func (r *Reader) at(ctx context.Context, run string, seq int64) (moment, error) {
	tail, err := r.Journal.Tail(ctx, auth.Caller(ctx).Tenant, run)
	if err != nil {
		return moment{}, err
	}
	if seq > tail.LastSeq() {
		return moment{}, status.Errorf(codes.OutOfRange, "the run has no event %d; its latest is %d", seq, tail.LastSeq())
	}
	return moment{r, tail, cmp.Or(seq, tail.LastSeq())}, nil
}

// events yields those after a number that the run had by then, unredacted. An error is its last value.
func (m moment) events(ctx context.Context, afterSeq int64) iter.Seq2[*eventv1.Event, error] {
	return func(yield func(*eventv1.Event, error) bool) {
		for e, err := range m.Scanner.Scan(ctx, m.tail, afterSeq) {
			if e.GetSeq() > m.seq || !yield(e, err) {
				return
			}
		}
	}
}

// redactor has the latest rules, which hide all that earlier ones do.
func (m moment) redactor() *redact.Redactor {
	return m.Redactor.With(m.tail.GetRun().GetRedaction())
}

func (m moment) roster(ctx context.Context) roster.Run {
	return roster.Run{
		Events:   func(afterSeq int64) iter.Seq2[*eventv1.Event, error] { return m.events(ctx, afterSeq) },
		Redactor: m.redactor(), Paused: m.tail.GetRun().GetStatus() == runv1.RunStatus_RUN_STATUS_PAUSED, Now: time.Now(),
	}
}

// fold returns the run's state, and shows each event to visit once the state has it.
func (m moment) fold(ctx context.Context, visit func(*machine.State, *eventv1.Event)) (state *machine.State, _ error) {
	for e, err := range m.events(ctx, 0) {
		if err != nil {
			return nil, err
		}
		if started := e.GetRunStarted(); started != nil {
			definition, err := m.Catalog.ForRun(ctx, e.GetTenant(), e.GetWorkflow(), started)
			if err != nil {
				return nil, err
			}
			state = machine.New(definition, m.Limits)
		}
		if err := state.Fold(e); err != nil {
			return nil, err
		}
		visit(state, e)
	}
	return state, nil
}

// summary returns the run as GetRun would have.
func (m moment) summary(ctx context.Context) (*runv1.Run, error) {
	var started *eventv1.RunStarted
	var output *corev1.Json
	state, err := m.fold(ctx, func(_ *machine.State, e *eventv1.Event) {
		started, output = cmp.Or(started, e.GetRunStarted()), e.GetRunCompleted().GetOutput()
	})
	if err != nil {
		return nil, err
	}
	run := state.Summary()
	run.Input, run.Attachments, run.Output, run.Redaction = started.GetInput(), started.GetAttachments(), output, m.tail.GetRun().GetRedaction()
	return m.Redactor.Run(run), nil
}
