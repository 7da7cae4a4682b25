// Package export publishes each event of the journal to the EVENTS stream, once and in order.
//
// The journal alone decides which event has which place in EVENTS, and each publish names the
// place that it expects. So exporters that run together, or again after a crash, can only agree.
// Nothing else may publish to EVENTS: its message would take an event's place.
package export

import (
	"context"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	journalv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/journal/v1"
	"github.com/runmesh/runmesh/services/event-fanout/internal/outgoing"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/redact"
	"github.com/runmesh/runmesh/services/internal/topology"
)

const (
	// linger spaces out the writes to EVENTS, so that events which come fast share their syncs and leave the
	// disk to the journal.
	linger = 100 * time.Millisecond
	// cursorInterval spaces the cursor's writes, each of which costs a sync.
	cursorInterval = 5 * time.Second
)

// Exporter copies the journal to EVENTS. Its methods must not be called concurrently.
type Exporter struct {
	journal *journal.Journal
	js      jetstream.JetStream
	// redactor has the server's rules.
	redactor *redact.Redactor
	log      *slog.Logger
}

// New returns an exporter.
func New(runs *journal.Journal, js jetstream.JetStream, redactor *redact.Redactor, log *slog.Logger) *Exporter {
	return &Exporter{runs, js, redactor, log}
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
	// stored is the latest place that is known to be taken. Events up to it are only counted.
	stored       uint64
	pending      []placed
	pendingBytes int

	settledAt, savedAt time.Time
}

func (p *pass) run(ctx context.Context, isGoal func(*journal.Commit) bool) error {
	following, stop := context.WithCancel(ctx)
	defer stop()
	// The commit that was reached may have been published only in part.
	commits, failed, after := make(chan *journal.Commit, 64), make(chan error, 1), max(p.at.Commit, 1)-1
	go func() {
		failed <- p.journal.Follow(following, after, func(commit *journal.Commit) error {
			select {
			case commits <- commit:
				return nil
			case <-following.Done():
				return following.Err()
			}
		})
	}()
	var due <-chan time.Time
	for {
		select {
		case err := <-failed:
			return err
		case commit := <-commits:
			if err := p.publishCommit(ctx, commit); err != nil {
				return err
			} else if isGoal(commit) {
				return p.checkpoint(ctx)
			}
			if due == nil {
				due = time.After(time.Until(p.settledAt.Add(linger)))
			}
		case <-due:
			write := p.settle
			if due = nil; time.Since(p.savedAt) >= cursorInterval {
				write = p.checkpoint
			}
			if err := write(ctx); err != nil {
				return err
			}
		}
	}
}

func (p *pass) checkpoint(ctx context.Context) error {
	if err := p.settle(ctx); err != nil {
		return err
	}
	p.savedAt = time.Now()
	return p.saveCursor(ctx)
}

func (p *pass) publishCommit(ctx context.Context, commit *journal.Commit) error {
	if p.at.Covers(commit.Sequence, commit.LastSeq()) {
		return nil
	}
	if commit.GetMarker() == journalv1.Marker_MARKER_DELETING {
		return p.passTombstone(ctx, commit)
	}
	events, err := p.journal.Encoded(ctx, commit)
	if status.Code(err) == codes.DataLoss {
		// Waiting would not mend it, and would hold back the events of every other run.
		p.log.ErrorContext(ctx, "EVENTS goes on without a damaged commit", "error", err)
		return nil
	} else if err != nil {
		return err
	}
	redactor := p.redactor.With(commit.GetRun().GetRedaction())
	for i, stored := range events {
		seq := commit.GetFirstSeq() + int64(i)
		if p.at.Covers(commit.Sequence, seq) {
			continue
		}
		p.at.Commit, p.at.Event, p.at.Place = commit.Sequence, seq, p.at.Place+1
		if p.at.Place <= p.stored {
			continue
		}
		data, eventType, err := outgoing.Encoded(stored, redactor)
		if err == nil {
			err = p.publish(ctx, topology.EventSubject(commit.GetTenant(), commit.GetRun().GetWorkflow(), commit.RunID(), eventType), data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
