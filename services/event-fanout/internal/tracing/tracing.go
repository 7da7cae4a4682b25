// Package tracing sends the spans of runs to an OTLP collector, at least once.
//
// They are made from the journal, so the journal is their only queue: a stored cursor passes a commit once
// the collector has its spans, and while that is down nothing more is read.
package tracing

import (
	"context"
	"errors"
	"time"

	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/metrics"
	"github.com/runmesh/runmesh/services/internal/node"
)

const (
	// leastFlush is how long a stop waits for the collector, however short the drain timeout is.
	leastFlush = 5 * time.Second
	// standbyPoll is how often an event-fanout looks whether the one that sends is still there.
	standbyPoll = time.Second
)

// Exporter is one event-fanout's part in sending traces.
type Exporter struct {
	node      *node.Node
	journal   *journal.Journal
	collector *collector
	// since is where traces begin when there is no cursor.
	since time.Time

	sent, failures *metrics.Counter
}

// Run sends spans until ctx ends, and then those of all that is committed. Traces must be on.
func Run(ctx context.Context, n *node.Node, runs *journal.Journal) (err error) {
	x := &Exporter{node: n, journal: runs, since: time.Now()}
	flushing, flushed := context.WithCancel(context.WithoutCancel(ctx))
	defer flushed()
	defer context.AfterFunc(ctx, func() {
		if !n.JetStream.Conn().IsConnected() {
			flushed()
		}
		time.AfterFunc(max(leastFlush, time.Duration(n.Config.DrainTimeout)), flushed)
	})()
	if x.collector, err = dial(flushing, n.Config.Telemetry.Traces); err != nil {
		return err
	}
	defer func() { _ = x.collector.Stop(flushing) }()
	x.measure(n.Metrics)

	n.KeepRunning(ctx, "sending traces", func(ctx context.Context) error {
		err = x.takeTurns(flushing, ctx.Done())
		return err
	})
	if err != nil {
		n.Log.WarnContext(ctx, "the traces are behind the journal, and will catch up at the next start", "error", err)
	}
	return nil
}

// takeTurns sends whenever no other event-fanout does, until it is told to stop.
func (x *Exporter) takeTurns(ctx context.Context, stop <-chan struct{}) error {
	for last := false; ; {
		if err := x.takeTurn(ctx, stop); !errors.Is(err, errTaken) {
			return err
		} else if last {
			return nil
		}
		select {
		case <-stop:
			last = true
		case <-time.After(standbyPoll):
		}
	}
}

func (x *Exporter) takeTurn(ctx context.Context, stop <-chan struct{}) error {
	at, err := readCursor(ctx, x.node.JetStream)
	if err != nil {
		return err
	} else if at.isHeld(ctx) {
		return errTaken
	}
	if at.journal != x.journal.ID() {
		at.journal = x.journal.ID()
		if at.commit, err = x.journal.EndAt(ctx, x.since); err != nil {
			return err
		}
	}
	release, err := at.hold(ctx)
	if err != nil {
		return err
	}
	defer release()
	return (&pass{Exporter: x, cursor: at, runs: x.newRuns(), stop: stop, read: at.commit}).run(ctx)
}

func (x *Exporter) measure(r *metrics.Registry) {
	x.sent = r.Counter("trace_spans_total", "Spans in requests that the collector accepted, or refused in whole or in part.", "outcome")
	x.failures = r.Counter("trace_failures_total", "Requests to the collector that failed, and are made again.")
	r.Gauge("trace_backlog_commits", "Commits of the whole mesh whose spans are still to be sent.", func(ctx context.Context, report metrics.Report) error {
		at, err := readCursor(ctx, x.node.JetStream)
		if err != nil || at.journal != x.journal.ID() {
			return err
		}
		end, err := x.journal.End(ctx)
		report(float64(max(end, at.commit) - at.commit))
		return err
	})
}
