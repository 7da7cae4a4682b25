package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/internal/topology"
)

type verdict struct {
	runs, lost, repeated, gaps int
	// These show that the faults hit something.
	interrupted, asked, moved int
	complaints                int
}

func (v *verdict) complain(count *int, r *run, format string, args ...any) {
	const most = 40
	if *count, v.complaints = *count+1, v.complaints+1; v.complaints <= most {
		log.Printf("%s (%s %d): %s", r.id, r.workflow, r.n, fmt.Sprintf(format, args...))
	}
}

// judge holds the journal against what the clients, the tools and a JetStream subscriber saw.
func (l *load) judge(ctx context.Context, js jetstream.JetStream) (*verdict, error) {
	v, journals, total := &verdict{}, map[*run][]*eventv1.Event{}, 0
	for _, r := range l.runs {
		if r.id == "" {
			continue
		}
		v.runs++
		stored, events, err := l.read(ctx, r)
		switch {
		case err != nil:
			v.complain(&v.lost, r, "it cannot be read: %v", err)
			continue
		case stored.GetOutput().GetText() != strconv.Itoa(r.n+1):
			v.complain(&v.lost, r, "%s with the output %q, after %s; %v %v", stored.GetStatus(), stored.GetOutput().GetText(), events[len(events)-1].GetType(), stored.GetError(), stored.GetWaitingOn())
		}
		journals[r], total = events, total+len(events)
		v.compare(r, "its watcher", events, r.watched)
		v.countEffects(r, events, l.world)
	}
	published, err := subscribe(ctx, js, total)
	for r, events := range journals {
		v.compare(r, "EVENTS", events, published[r.id])
	}
	return v, err
}

func (l *load) read(ctx context.Context, r *run) (stored *runv1.Run, events []*eventv1.Event, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	err = l.insist(ctx, r.n, func(ctx context.Context, c *client.Client) (err error) {
		if stored, err = c.Get(ctx, r.id); err != nil {
			return err
		}
		events = nil
		for e, err := range c.Watch(ctx, r.id, client.WatchOptions{}) {
			if err != nil {
				return err
			} else if e.Seq != nil {
				events = append(events, e)
			}
			if e.GetSeq() == stored.GetLastSeq() {
				break
			}
		}
		return nil
	})
	return stored, events, err
}

// compare counts each event that a reader missed, got twice, got out of turn, or got although it is not the journal's.
func (v *verdict) compare(r *run, reader string, journal, got []*eventv1.Event) {
	next := int64(1)
	for _, e := range got {
		if seq := e.GetSeq(); seq != next {
			v.complain(&v.gaps, r, "%s got the event %d in place of %d", reader, seq, next)
		} else if seq > int64(len(journal)) || !proto.Equal(e, journal[seq-1]) {
			v.complain(&v.gaps, r, "%s got an event %d that the journal does not have", reader, seq)
		}
		next = e.GetSeq() + 1
	}
	if missed := len(journal) + 1 - int(next); missed > 0 {
		v.gaps += missed - 1
		v.complain(&v.gaps, r, "%s missed the events from %d on", reader, next)
	}
}

// countEffects allows each effect one call, and one more for each attempt that ended with no result. For a
// tool, that also takes an approval.
func (v *verdict) countEffects(r *run, events []*eventv1.Event, w *world) {
	allowed, finished := map[effect]int{}, map[string]bool{}
	for _, e := range events {
		id, failure := e.GetCall().GetId(), event.Failure(e)
		called := effect{r.n, e.GetStep()}
		if _, turn, agent := strings.Cut(id, "/turn/"); agent && strings.Contains(turn, "/tool") {
			called.Step = "pay"
		} else if agent {
			called.Step = "think " + turn[:1]
		}
		switch {
		case strings.HasSuffix(e.GetType(), "started") && id != "":
			if allowed[called] = cmp.Or(allowed[called], 1); finished[id] {
				v.complain(&v.repeated, r, "%s was started again after it had finished", id)
			}
		case strings.HasSuffix(e.GetType(), "completed") && id != "":
			finished[id] = true
		case e.GetModelFailed() != nil, e.GetApprovalResolved().GetDecision() == eventv1.Decision_DECISION_APPROVED && id != "":
			allowed[called]++
		case e.GetSandboxPlaced().GetPreviousBroker() != "":
			v.moved++
		}
		if failure.GetError().GetCode() == string(fault.Interrupted) {
			v.interrupted++
		}
		if failure.GetAsking() {
			v.asked++
		}
	}
	for _, step := range []string{"think 0", "pay", "think 1", "before", "after"} {
		called := effect{r.n, step}
		switch count := len(w.timesOf(called)); {
		case count > allowed[called]:
			v.complain(&v.repeated, r, "%s was called %d times, and was allowed %d", step, count, allowed[called])
		case count == 0 && allowed[called] > 0 && events[len(events)-1].GetRunCompleted() != nil:
			v.complain(&v.lost, r, "it completed, and %s was never called", step)
		}
	}
}

// subscribe reads EVENTS by run, until it has given a count of events and no more, or has long been silent.
func subscribe(ctx context.Context, js jetstream.JetStream, count int) (map[string][]*eventv1.Event, error) {
	consumer, err := js.OrderedConsumer(ctx, topology.EventsStream, jetstream.OrderedConsumerConfig{})
	if err != nil {
		return nil, err
	}
	messages, err := consumer.Messages()
	if err != nil {
		return nil, err
	}
	defer messages.Stop()
	published := map[string][]*eventv1.Event{}
	for patience := 30 * time.Second; ; count-- {
		if count <= 0 {
			patience = time.Second
		}
		message, err := messages.Next(jetstream.NextMaxWait(patience))
		if err != nil {
			return published, nil //nolint:nilerr // What did not come is counted as missed.
		}
		e := &eventv1.Event{}
		if err := proto.Unmarshal(message.Data(), e); err != nil {
			return nil, err
		}
		published[e.GetRunId()] = append(published[e.GetRunId()], e)
	}
}
