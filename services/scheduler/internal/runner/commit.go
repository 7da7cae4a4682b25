package runner

import (
	"cmp"
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
)

// request is an input whose caller waits.
type request struct {
	input Input
	done  chan struct{}
	tail  *journal.Commit
	err   error
}

// answerRequests ends the wait of each caller, with failure if their events were not stored.
func (d *driver) answerRequests(failure error) {
	for _, r := range d.requests {
		r.tail, r.err = d.tail, cmp.Or(failure, r.err)
		close(r.done)
	}
	d.requests = nil
}

// readTail catches up with what others have appended.
func (d *driver) readTail(ctx context.Context) error {
	now, known := time.Now(), d.tail
	var err error
	if d.tail, err = d.Journal.Tail(ctx, d.key.tenant, d.key.id); err != nil {
		return err
	}
	if known != nil && d.tail.Sequence < known.Sequence {
		return errBehind
	}
	if d.checked = now; known != nil && d.tail.Sequence == known.Sequence {
		// It knows more of itself, which spares the next append some reads.
		d.tail = known
	}
	// A run that was deleted, and started again under the same key, is another run.
	if d.state == nil || d.tail.OriginSequence() != known.OriginSequence() {
		d.state = nil
		return nil
	}
	return d.fold(ctx, known.LastSeq())
}

// fold applies the events after afterSeq, and makes the state when they start with the run's first.
func (d *driver) fold(ctx context.Context, afterSeq int64) error {
	for event, err := range d.Journal.Read(ctx, d.tail, afterSeq) {
		if err != nil {
			return err
		}
		if started := event.GetRunStarted(); started != nil {
			definition, err := d.Definition(ctx, d.key.tenant, event.GetWorkflow(), started)
			if err != nil {
				return err
			}
			d.state, d.weight = machine.New(definition, d.Limits), 0
			d.state.Identify, d.state.Redactor, d.state.Place = d.Identify, d.Redactor, d.Place
		}
		if err := d.state.Fold(event); err != nil {
			return err
		}
		d.weight += proto.Size(event)
	}
	return nil
}

// commit stores the results and inputs that have come, and all that follows from them. It returns
// the commit, or nil when there was nothing to store.
func (d *driver) commit(ctx context.Context) (*journal.Commit, error) {
	defer func() { d.results = nil }()
	defer d.giveUpClaims()
	for {
		if d.state == nil {
			if err := d.fold(ctx, 0); err != nil {
				return nil, err
			}
		}
		now := time.Now()
		events := d.decide(now)
		if len(events) == 0 {
			if outdated, err := d.doubtTail(ctx); !outdated {
				return nil, err
			}
			continue
		}
		commit, err := d.Journal.Append(ctx, d.tail, d.state.Summary(), events)
		if err == nil {
			d.tail, d.checked, d.claims, d.weight = commit, now, nil, d.weight+commit.EventBytes()
			return commit, nil
		}
		if !errors.Is(err, journal.ErrConflict) {
			return nil, err
		}
		// The state has folded events that the journal does not have.
		d.state = nil
		d.giveUpClaims()
		if err := d.readTail(ctx); err != nil {
			return nil, err
		}
	}
}

// doubtTail reports whether inputs came to nothing only because they met an outdated state. No fence tells
// that when there is nothing to append, and a child's report would be lost.
func (d *driver) doubtTail(ctx context.Context) (outdated bool, err error) {
	if len(d.requests) == 0 {
		return false, nil
	}
	again, err := d.Journal.Doubt(ctx)
	known := d.tail.Sequence
	if again {
		err = d.readTail(ctx)
	}
	return err == nil && d.tail.Sequence != known, err
}

func (d *driver) claim(queue string, ticket *effectv1.Ticket) string {
	if d.Claim == nil {
		return ""
	}
	worker, giveUp := d.Claim(queue, ticket)
	if worker != "" {
		d.claims = append(d.claims, giveUp)
	}
	return worker
}

func (d *driver) giveUpClaims() {
	for _, giveUp := range d.claims {
		giveUp()
	}
	d.claims = nil
}

func (d *driver) decide(now time.Time) []*eventv1.Event {
	d.state.Claim = d.claim
	var events []*eventv1.Event
	// What a command said comes before its end.
	for _, r := range d.remarks {
		events = append(events, d.state.Hear(r.Remark, now)...)
	}
	for _, result := range d.results {
		events = append(events, d.state.Record(result, now)...)
	}
	for _, r := range d.requests {
		var caused []*eventv1.Event
		caused, r.err = r.input(d.state, now)
		events = append(events, caused...)
	}
	if d.more = false; !d.leads || d.isDraining() {
		return events
	}
	next, more := d.state.Advance(now)
	d.more = more
	return append(events, next...)
}
