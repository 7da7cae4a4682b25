package cli

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync"
	"time"

	approvalv1 "github.com/runmesh/runmesh/gen/go/runmesh/approval/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
)

const (
	// childPollInterval is how soon a child run's approval is seen, of which its parent has no event.
	childPollInterval = 500 * time.Millisecond
	// questionsAtOnce bounds a listing. Later approvals come up as these are decided.
	questionsAtOnce = 100
)

var errSettled = errors.New("the approval is no longer pending")

// question is a pending approval. open ends, with errSettled as its cause, once it is not.
type question struct {
	*approvalv1.Approval
	open   context.Context
	settle context.CancelCauseFunc
	// prompted is set once the asker has offered to change its value.
	prompted bool
}

// questions keeps track of the approvals of a run and of the runs below it. It goes by the server's
// list, and uses events only to know when to look, so that a replay asks nothing that is long past.
type questions struct {
	server server
	run    *runv1.Run
	// stale and arrived each hold one signal: that the list must be read, and that unasked has grown.
	stale, arrived chan struct{}

	mu sync.Mutex
	// children has the calls that are child runs in flight.
	children map[string]bool
	unasked  []*question
}

func newQuestions(s server, run *runv1.Run) *questions {
	return &questions{server: s, run: run, stale: make(chan struct{}, 1), arrived: make(chan struct{}, 1), children: map[string]bool{}}
}

func nudge(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// observe takes each event once it has been shown.
func (qs *questions) observe(event *eventv1.Event) {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	call := event.GetCall().GetId()
	if event.GetToolStarted().GetChildRunId() != "" {
		qs.children[call] = true
	} else if event.GetToolCompleted() != nil || event.GetToolFailed() != nil {
		delete(qs.children, call)
	}
	changed := event.GetApprovalRequested() != nil || event.GetApprovalResolved() != nil
	if now := qs.run.GetLastSeq(); event.GetSeq() == now || event.GetSeq() > now && changed {
		nudge(qs.stale)
	}
}

// track reads the list whenever it may have changed, until ctx ends.
func (qs *questions) track(ctx context.Context) {
	known := map[string]*question{}
	var poll <-chan time.Time
	for failed := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-qs.stale:
			poll = time.Tick(childPollInterval)
		case <-poll:
			if !failed && len(known) == 0 && !qs.hasChildren() {
				continue
			}
		}
		pending, _, err := collect(qs.server.Approvals(ctx, qs.run.GetId()), questionsAtOnce)
		if failed = err != nil; !failed {
			known = qs.update(ctx, known, pending)
		}
	}
}

func (qs *questions) hasChildren() bool {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	return len(qs.children) > 0
}

func (qs *questions) update(ctx context.Context, before map[string]*question, pending []*approvalv1.Approval) map[string]*question {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	now := map[string]*question{}
	for _, approval := range pending {
		key := approval.GetRunId() + "/" + approval.GetId()
		if now[key] = before[key]; now[key] == nil {
			q := &question{Approval: approval}
			q.open, q.settle = context.WithCancelCause(ctx)
			now[key], qs.unasked = q, append(qs.unasked, q)
			nudge(qs.arrived)
		}
	}
	for key, q := range before {
		if now[key] == nil {
			q.settle(errSettled)
		}
	}
	return now
}

// all yields each question once, if it is still open by then, until ctx ends.
func (qs *questions) all(ctx context.Context) iter.Seq[*question] {
	return func(yield func(*question) bool) {
		for {
			select {
			case <-ctx.Done():
				return
			case <-qs.arrived:
			}
			qs.mu.Lock()
			batch := qs.unasked
			qs.unasked = nil
			qs.mu.Unlock()
			if slices.ContainsFunc(batch, func(q *question) bool { return q.open.Err() == nil && !yield(q) }) {
				return
			}
		}
	}
}
