package tracing

import (
	"cmp"
	"context"
	"log/slog"
	"math"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/services/event-fanout/internal/spans"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/redact"
)

// cacheSize bounds the bytes of open spans. A run that falls out is read again at its next commit.
const cacheSize = 64 << 20

// runs turns commits into spans.
type runs struct {
	journal  *journal.Journal
	scanner  *journal.Scanner
	settings *config.Config
	// redactor has the server's rules.
	redactor *redact.Redactor
	log      *slog.Logger

	// cache is by a run's first commit, since a deleted run's id can be used again.
	cache *simplelru.LRU[uint64, *run]
	size  int
}

type run struct {
	*spans.Run
	lastSeq int64
	size    int
	// lost is set once a commit could not be read.
	lost bool
}

func (x *Exporter) newRuns() *runs {
	r := &runs{journal: x.journal, scanner: x.journal.Scanner(), settings: x.node.Config, redactor: x.node.Redactor(), log: x.node.Log}
	r.cache, _ = simplelru.NewLRU(math.MaxInt, func(_ uint64, gone *run) { r.size -= gone.size })
	return r
}

// spansOf returns those that a commit ends. A run that is deleted, damaged or of a later build holds up no other.
func (r *runs) spansOf(ctx context.Context, commit *journal.Commit) ([]*spans.Span, error) {
	if commit.RunID() == "" || !r.settings.Telemetry.Traces.Keeps(traceOf(commit.GetRun())) {
		return nil, nil
	}
	state, _ := r.cache.Peek(commit.OriginSequence())
	if r.cache.Remove(commit.OriginSequence()); commit.IsTombstone() {
		return nil, nil
	}
	var ended []*spans.Span
	var err error
	if state == nil || !state.lost {
		state, ended, err = r.advance(ctx, state, commit)
	}
	switch code := status.Code(err); code {
	case codes.OK:
	case codes.NotFound, codes.DataLoss, codes.FailedPrecondition:
		if state, ended = (&run{Run: spans.New(spans.Options{}), lost: true}), nil; code != codes.NotFound {
			r.log.WarnContext(ctx, "a run's trace is cut short", "run", commit.RunID(), "error", err)
		}
	default:
		return nil, err
	}
	if !event.Final(commit.GetRun().GetStatus()) {
		state.size = state.Size()
		r.size += state.size
		r.cache.Add(commit.OriginSequence(), state)
		for r.size > cacheSize && r.cache.Len() > 1 {
			r.cache.RemoveOldest()
		}
	}
	return ended, nil
}

func (r *runs) advance(ctx context.Context, state *run, commit *journal.Commit) (*run, []*spans.Span, error) {
	redactor := r.redactor.With(commit.GetRun().GetRedaction())
	if state == nil || state.lastSeq+1 != commit.GetFirstSeq() {
		var err error
		if state, err = r.recall(ctx, commit, redactor); err != nil {
			return nil, nil, err
		}
	}
	events, err := r.journal.Events(ctx, commit)
	var ended []*spans.Span
	for _, e := range events {
		ended = append(ended, state.Fold(redactor.Event(e))...)
	}
	state.lastSeq = commit.LastSeq()
	return state, ended, err
}

// recall returns a run as it was before a commit.
func (r *runs) recall(ctx context.Context, commit *journal.Commit, redactor *redact.Redactor) (*run, error) {
	options := spans.Options{Content: r.settings.Telemetry.Traces.Content, Providers: r.settings.Models.Providers}
	if source := commit.GetRun().GetSource().GetRunId(); source != "" {
		// A source that has been deleted gets no link.
		if tail, err := r.journal.Tail(ctx, commit.GetTenant(), source); err == nil {
			options.SourceTrace = traceOf(tail.GetRun())
		}
	}
	state := &run{Run: spans.New(options)}
	if commit.GetFirstSeq() == 1 {
		return state, nil
	}
	for e, err := range r.scanner.Scan(ctx, commit, 0) {
		if err != nil {
			return nil, err
		} else if e.GetSeq() >= commit.GetFirstSeq() {
			break
		}
		state.Fold(redactor.Event(e))
	}
	return state, nil
}

func traceOf(run *runv1.Run) string {
	return event.TraceID(cmp.Or(run.GetRootRunId(), run.GetId()))
}
