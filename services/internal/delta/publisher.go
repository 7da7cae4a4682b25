// Package delta carries the live output of calls to watchers, over core NATS. Nothing is stored:
// what a delta says, an event later says whole.
package delta

import (
	"io"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/topology"
)

const (
	// liveLimit is how much of one attempt's output is sent live, and so kept for late watchers.
	liveLimit = 4 << 20
	// pieceLimit is the most that one delta holds.
	pieceLimit = 32 << 10
)

type kind int

const (
	text kind = iota
	thinking
	toolInput
	stdout
	stderr
)

// trackID names one run of output within an attempt, whose offsets count from 0.
type trackID struct {
	kind  kind
	index int32
}

type track struct {
	trackID
	sent []byte
}

// Publisher sends one attempt's deltas. It is safe for concurrent use, and never fails: a delta
// that is lost costs a watcher a replay.
type Publisher struct {
	conn   *nats.Conn
	ticket *effectv1.Ticket
	replay *nats.Subscription

	mu     sync.Mutex
	tracks []*track
	total  int
	resets int32
}

// NewPublisher starts answering late watchers, until Close.
func NewPublisher(conn *nats.Conn, ticket *effectv1.Ticket) *Publisher {
	p := &Publisher{conn: conn, ticket: ticket}
	p.replay, _ = conn.Subscribe(topology.DeltaReplaySubject(ticket.GetTenant(), ticket.GetRunId()), func(request *nats.Msg) {
		p.mu.Lock()
		defer p.mu.Unlock()
		for _, t := range p.tracks {
			p.send(request.Reply, t, 0)
		}
	})
	return p
}

// Text sends more of a model's answer, which must be valid UTF-8.
func (p *Publisher) Text(piece string) { p.add(text, 0, []byte(piece)) }

// Thinking sends more of a model's reasoning.
func (p *Publisher) Thinking(piece string) { p.add(thinking, 0, []byte(piece)) }

// ToolInput sends more of the arguments of the turn's tool call with this index.
func (p *Publisher) ToolInput(index int, piece string) { p.add(toolInput, int32(index), []byte(piece)) }

// Stdout returns a writer of a command's standard output.
func (p *Publisher) Stdout() io.Writer { return writer{p, stdout} }

// Stderr returns a writer of a command's standard error.
func (p *Publisher) Stderr() io.Writer { return writer{p, stderr} }

// Reset voids all that was sent, so that the attempt can begin again. It always can.
func (p *Publisher) Reset() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.total > 0 {
		p.tracks, p.total, p.resets = nil, 0, p.resets+1
		e := p.header()
		e.Payload = &eventv1.Event_DeltaReset{DeltaReset: &eventv1.ResetDelta{}}
		p.publish(topology.DeltaSubject(p.ticket.GetTenant(), p.ticket.GetRunId()), e)
	}
	return true
}

// Close waits for NATS to have the deltas, so that they travel ahead of the attempt's result.
func (p *Publisher) Close() {
	_ = p.replay.Unsubscribe()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.total > 0 || p.resets > 0 {
		_ = p.conn.FlushTimeout(time.Second)
	}
}

type writer struct {
	publisher *Publisher
	kind      kind
}

func (w writer) Write(data []byte) (int, error) {
	w.publisher.add(w.kind, 0, data)
	return len(data), nil
}

func (p *Publisher) add(kind kind, index int32, piece []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.total += len(piece); p.total > liveLimit {
		return
	}
	t := p.track(trackID{kind, index})
	from := len(t.sent)
	t.sent = append(t.sent, piece...)
	p.send(topology.DeltaSubject(p.ticket.GetTenant(), p.ticket.GetRunId()), t, from)
}

func (p *Publisher) track(id trackID) *track {
	for _, t := range p.tracks {
		if t.trackID == id {
			return t
		}
	}
	p.tracks = append(p.tracks, &track{trackID: id})
	return p.tracks[len(p.tracks)-1]
}

// send publishes a track from an offset on, in pieces that split no character.
func (p *Publisher) send(subject string, t *track, from int) {
	for from < len(t.sent) {
		to := min(from+pieceLimit, len(t.sent))
		for back := 1; back < utf8.UTFMax && to < len(t.sent) && !utf8.RuneStart(t.sent[to]); back++ {
			to--
		}
		p.publish(subject, p.event(t, from, to))
		from = to
	}
}

func (p *Publisher) publish(subject string, e *eventv1.Event) {
	e.Type = event.TypeOf(e)
	if data, err := proto.Marshal(&effectv1.LiveDelta{Event: e, StartedSeq: p.ticket.GetStartedSeq(), Resets: p.resets}); err == nil {
		_ = p.conn.Publish(subject, data)
	}
}

func (p *Publisher) header() *eventv1.Event {
	e := &eventv1.Event{
		RunId: p.ticket.GetRunId(), Tenant: p.ticket.GetTenant(), Workflow: p.ticket.GetWorkflow(),
		Step: p.ticket.GetStep(), Agent: p.ticket.GetAgent(), Call: p.ticket.GetCall(), Time: timestamppb.Now(),
		Principal: p.ticket.GetPrincipal(), TraceId: p.ticket.GetTraceId(),
	}
	e.SpanId = event.SpanID(e)
	return e
}

func (p *Publisher) event(t *track, from, to int) *eventv1.Event {
	e := p.header()
	words := func() *eventv1.TextDelta {
		return &eventv1.TextDelta{Offset: int64(from), Text: string(t.sent[from:to]), Index: t.index}
	}
	output := &eventv1.OutputDelta{Offset: int64(from), Data: t.sent[from:to]}
	switch t.kind {
	case text:
		e.Payload = &eventv1.Event_DeltaText{DeltaText: words()}
	case thinking:
		e.Payload = &eventv1.Event_DeltaThinking{DeltaThinking: words()}
	case toolInput:
		e.Payload = &eventv1.Event_DeltaToolInput{DeltaToolInput: words()}
	case stdout:
		e.Payload = &eventv1.Event_DeltaStdout{DeltaStdout: output}
	case stderr:
		e.Payload = &eventv1.Event_DeltaStderr{DeltaStderr: output}
	}
	return e
}
