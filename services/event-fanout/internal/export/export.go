// Package export publishes each event of the journal to the EVENTS stream, once and in order.
//
// The journal alone decides which event has which place in EVENTS, and each publish names the
// place that it expects. So exporters that run together, or again after a crash, can only agree.
// Nothing else may publish to EVENTS: its message would take an event's place.
package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	journalv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/journal/v1"
	"github.com/runmesh/runmesh/services/event-fanout/internal/outgoing"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/redact"
	"github.com/runmesh/runmesh/services/internal/topology"
)

const (
	// window is how many publishes may await their acknowledgement. NATS stores all that waits,
	// with a sync for each, before it sends the stream's consumers anything, so a wider window
	// starves subscribers.
	window     = 16
	ackTimeout = 10 * time.Second
	// cursorInterval spaces the cursor's writes, each of which costs a sync.
	cursorInterval = 5 * time.Second
)

// errCaughtUp unwinds a pass that has reached its goal.
var errCaughtUp = errors.New("caught up")

// Exporter copies the journal to EVENTS. Its methods must not be called concurrently.
type Exporter struct {
	journal *journal.Journal
	js      jetstream.JetStream
	// redactor has the server's rules.
	redactor *redact.Redactor
	log      *slog.Logger
}

// New returns an exporter, which the caller closes.
func New(runs *journal.Journal, conn *nats.Conn, redactor *redact.Redactor, log *slog.Logger) (*Exporter, error) {
	js, err := jetstream.New(conn, jetstream.WithPublishAsyncTimeout(ackTimeout))
	if err != nil {
		return nil, err
	}
	return &Exporter{runs, js, redactor, log}, nil
}

// Close stops waiting for acknowledgements.
func (x *Exporter) Close() {
	x.js.CleanupPublisher()
}

// Follow publishes events as they are committed, until ctx ends or something fails.
func (x *Exporter) Follow(ctx context.Context) error {
	p, err := x.resume(ctx)
	if err != nil {
		return err
	}
	return p.run(ctx, func(*journal.Commit) bool { return false })
}

// CatchUp publishes what is already committed, and returns.
func (x *Exporter) CatchUp(ctx context.Context) error {
	if !x.js.Conn().IsConnected() {
		return nats.ErrDisconnected
	}
	end, err := x.journal.End(ctx)
	if err != nil || end == 0 {
		return err
	}
	p, err := x.resume(ctx)
	if err != nil {
		return err
	}
	return p.run(ctx, func(commit *journal.Commit) bool { return commit.Sequence >= end })
}

// pass is one stretch of publishing. After a failure, the next begins from what EVENTS holds.
type pass struct {
	*Exporter
	events jetstream.Stream
	// at is the latest event that has been given its place.
	at journal.Position
	// stored is the latest place that was taken when the pass began.
	stored  uint64
	pending []jetstream.PubAckFuture
	savedAt time.Time
}

func (p *pass) run(ctx context.Context, isGoal func(*journal.Commit) bool) error {
	// The commit that was reached may have been published only in part.
	err := p.journal.Follow(ctx, max(p.at.Commit, 1)-1, func(commit *journal.Commit, more bool) error {
		if err := p.publishCommit(ctx, commit); err != nil {
			return err
		}
		done := isGoal(commit)
		if more && !done {
			return nil
		}
		if err := p.settle(ctx); err != nil {
			return err
		}
		if done {
			return errCaughtUp
		}
		if time.Since(p.savedAt) < cursorInterval {
			return nil
		}
		p.savedAt = time.Now()
		return p.saveCursor(ctx)
	})
	if errors.Is(err, errCaughtUp) {
		return p.saveCursor(ctx)
	}
	return err
}

func (p *pass) publishCommit(ctx context.Context, commit *journal.Commit) error {
	if p.at.Covers(commit.Sequence, commit.LastSeq()) {
		return nil
	}
	if commit.GetMarker() == journalv1.Marker_MARKER_DELETING {
		return p.passTombstone(ctx, commit)
	}
	events, err := p.journal.Events(ctx, commit)
	if status.Code(err) == codes.DataLoss {
		// Waiting would not mend it, and would hold back the events of every other run.
		p.log.ErrorContext(ctx, "EVENTS goes on without a damaged commit", "error", err)
		return nil
	} else if err != nil {
		return err
	}
	redactor := p.redactor.With(commit.GetRun().GetRedaction())
	for _, e := range events {
		if p.at.Covers(commit.Sequence, e.GetSeq()) {
			continue
		}
		p.at.Commit, p.at.Event, p.at.Place = commit.Sequence, e.GetSeq(), p.at.Place+1
		if p.at.Place <= p.stored {
			continue
		}
		if err := p.publish(ctx, outgoing.Event(e, redactor, outgoing.Bounded)); err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) publish(ctx context.Context, e *eventv1.Event) error {
	data, err := proto.Marshal(e)
	if err != nil {
		return err
	}
	ack, err := p.js.PublishMsgAsync(&nats.Msg{
		Subject: topology.EventSubject(e.GetTenant(), e.GetWorkflow(), e.GetRunId(), e.GetType()),
		Header:  nats.Header{positionHeader: {p.at.String()}},
		Data:    data,
	}, jetstream.WithExpectLastSequence(p.at.Place-1))
	if err != nil {
		return fmt.Errorf("publishing an event: %w", err)
	}
	if p.pending = append(p.pending, ack); len(p.pending) < window {
		return nil
	}
	return p.settle(ctx)
}

// settle returns nil once EVENTS has every event up to p.at, whichever exporter put it there.
func (p *pass) settle(ctx context.Context) error {
	var refusal error
	for _, ack := range p.pending {
		select {
		case <-ack.Ok():
			// The fence let this one in, so all before it are there too.
			refusal = nil
		case err := <-ack.Err():
			refusal = cmp.Or(refusal, err)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	p.pending = nil
	if refusal == nil {
		return nil
	}
	if there, _, _ := p.positionAt(ctx, p.at.Place); there == p.at {
		return nil
	}
	return fmt.Errorf("publishing an event: %w", refusal)
}
