package tracing

import (
	"context"
	"math"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/runmesh/runmesh/services/event-fanout/internal/spans"
	"github.com/runmesh/runmesh/services/internal/journal"
)

const (
	// linger spaces out the requests, and the cursor's writes, each of which costs a sync.
	linger = time.Second
	// requestSize keeps a request within what collectors and the proxies before them accept by default.
	requestSize                 = 512 << 10
	shortestPause, longestPause = 100 * time.Millisecond, 10 * time.Second
)

// pass is one stretch of holding the cursor.
type pass struct {
	*Exporter
	cursor *cursor
	runs   *runs
	stop   <-chan struct{}

	// pending has the spans after the cursor, up to the commit that was read last.
	pending     []*spans.Span
	pendingSize int
	read        uint64
}

// run returns nil once it has been told to stop, and has sent all that was committed by then.
func (p *pass) run(ctx context.Context) error {
	following, cancel := context.WithCancel(ctx)
	defer cancel()
	commits, failed, after := make(chan *journal.Commit), make(chan error, 1), p.read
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
	for stop, goal := p.stop, uint64(math.MaxUint64); p.read < goal; {
		var err error
		select {
		case err = <-failed:
		case <-stop:
			stop = nil
			goal, err = p.journal.End(ctx)
		case commit := <-commits:
			if err = p.take(ctx, commit); due == nil {
				due = time.After(linger)
			}
		case <-due:
			due, err = nil, p.flush(ctx)
		}
		if err != nil {
			return err
		}
	}
	return p.flush(ctx)
}

func (p *pass) take(ctx context.Context, commit *journal.Commit) error {
	ended, err := p.runs.spansOf(ctx, commit)
	if err != nil {
		return err
	}
	p.pending, p.read = append(p.pending, ended...), commit.Sequence
	for _, s := range ended {
		p.pendingSize += proto.Size(s.Span)
	}
	if p.pendingSize < requestSize {
		return nil
	}
	return p.flush(ctx)
}

func (p *pass) flush(ctx context.Context) error {
	for len(p.pending) > 0 {
		count := 0
		for size := 0; count < len(p.pending) && size < requestSize; count++ {
			size += proto.Size(p.pending[count].Span)
		}
		if err := p.deliver(ctx, p.pending[:count]); err != nil {
			return err
		}
		p.pending = p.pending[count:]
	}
	if p.pending, p.pendingSize = nil, 0; p.read == p.cursor.commit {
		return nil
	}
	return p.cursor.move(ctx, p.read)
}

// deliver tries until the collector has answered for a batch. After a stop it tries once.
func (p *pass) deliver(ctx context.Context, batch []*spans.Span) error {
	for pause, last := shortestPause, false; ; pause = min(2*pause, longestPause) {
		switch err := p.collector.send(ctx, batch); {
		case err == nil:
			p.sent.Add(float64(len(batch)), "accepted")
			return nil
		case isWarning(err):
			p.sent.Add(float64(len(batch)), "accepted")
			p.node.Log.WarnContext(ctx, "the collector accepted spans with a warning", "warning", err)
			return nil
		case isRefusal(err):
			p.sent.Add(float64(len(batch)), "refused")
			p.node.Log.WarnContext(ctx, "the collector refused spans, which are not sent again", "error", err)
			return nil
		case last:
			return err
		case pause == shortestPause:
			p.node.Log.WarnContext(ctx, "cannot send traces; they wait in the journal until the collector takes them", "error", err)
		}
		p.failures.Add(1)
		select {
		case <-p.stop:
			last = true
		case <-time.After(pause):
		}
	}
}
