package eventfanout

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	"github.com/runmesh/runmesh/services/event-fanout/internal/feed"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/topology"
)

func TestDeltasStayBetweenTheirAttemptsEvents(t *testing.T) {
	m := newMesh(t)
	f, r := m.startFanout(), m.startRun("a")
	w := f.watch(r, 0)
	a := r.startAttempt(1)
	a.Text("first")
	w.expect("1 run.started", "2 model.started", "delta.text 1 0 first")

	said := strings.Repeat("word ", 200)
	for word := range strings.SplitAfterSeq(said, " ") {
		a.Text(word)
	}
	a.complete()
	var got strings.Builder
	e := w.next()
	for ; e.Seq == nil; e = w.next() {
		got.WriteString(e.GetDeltaText().GetText())
	}
	assert.Equal(t, said, got.String())
	assert.Equal(t, "model.completed", e.GetType())

	a.Text("late")
	r.end()
	w.expect("4 run.completed")
}

func TestALateWatcherFirstGetsTheTextSoFar(t *testing.T) {
	m := newMesh(t)
	f, r := m.startFanout(), m.startRun("a")
	a := r.startAttempt(1)
	a.Text("so ")
	a.Text("far")
	r.steps(1)
	require.NoError(t, m.JetStream.Conn().Flush())

	fromStart, resumed := f.watch(r, 0), f.watch(r, r.last)
	fromStart.expectSeqs(1, r.last)
	fromStart.expect("delta.text 1 0 so far")
	resumed.expect("delta.text 1 0 so far")
	a.Text(", and more")
	fromStart.expect("delta.text 1 6 , and more")
	resumed.expect("delta.text 1 6 , and more")
}

func TestAFailedAttemptsDeltasAreResetAndThenSilenced(t *testing.T) {
	m := newMesh(t)
	f, r := m.startFanout(), m.startRun("a")
	all, textOnly, thinkingOnly := f.watch(r, 1), f.watch(r, 1, "delta.text"), f.watch(r, 1, "delta.thinking")
	first := r.startAttempt(1)
	first.Text("wrong")
	all.expect("2 model.started", "delta.text 1 0 wrong")
	textOnly.expect("delta.text 1 0 wrong")

	first.fail()
	all.expect("delta.reset 1", "3 model.failed")
	textOnly.expect("delta.reset 1")

	resumed := f.watch(r, r.last)
	first.Text(" still")
	second := r.startAttempt(2)
	second.Text("right")
	all.expect("4 model.started", "delta.text 2 0 right")
	textOnly.expect("delta.text 2 0 right")
	resumed.expect("4 model.started", "delta.text 2 0 right")

	first.Text(" going")
	second.complete()
	r.end()
	resumed.expect("5 model.completed", "6 run.completed")
	thinkingOnly.expectEnd()
}

func TestAMissedPieceIsAskedForUntilItComes(t *testing.T) {
	m := newMesh(t)
	f, r := m.startFanout(), m.startRun("a")
	w := f.watch(r, 1)
	a := r.startAttempt(1)
	a.Text("one ")
	w.expect("2 model.started", "delta.text 1 0 one ")
	a.Close()

	// The test takes the publisher's place, on a network that loses a piece and then a request.
	conn := m.JetStream.Conn()
	send := func(subject string, offset int64, text string) {
		data, err := proto.Marshal(&effectv1.LiveDelta{StartedSeq: 2, Event: &eventv1.Event{
			Type: "delta.text", Call: a.call,
			Payload: &eventv1.Event_DeltaText{DeltaText: &eventv1.TextDelta{Offset: offset, Text: text}},
		}})
		assert.NoError(t, err)
		assert.NoError(t, conn.Publish(subject, data))
	}
	var requests atomic.Int32
	_, err := conn.Subscribe(topology.DeltaReplaySubject(r.tenant, r.id), func(request *nats.Msg) {
		if requests.Add(1) > 1 {
			send(request.Reply, 0, "one two three")
		}
	})
	require.NoError(t, err)
	send(topology.DeltaSubject(r.tenant, r.id), 8, "three")
	w.expect("delta.text 1 4 two three")
}

func TestADeltaThatOvertakesItsStartedEventWaitsForIt(t *testing.T) {
	m := newMesh(t)
	r := m.startRun("a")
	first := r.startAttempt(1)
	first.Text("joined")
	// This feed does not follow the journal, so it hears of deltas and never of commits.
	deaf := feed.New(m.journal, m.JetStream.Conn(), nil)
	sent, tail := make(chan *eventv1.Event, 16), r.tail
	meshtest.Go(t, func(ctx context.Context) error {
		go deaf.Dispatch(ctx)
		_ = deaf.Watch(ctx, tail, 2, event.Filter{"*"}, func(encoded []byte) error {
			response := &eventv1.WatchRunResponse{}
			err := proto.Unmarshal(encoded, response)
			for _, e := range response.GetEvents() {
				sent <- e
			}
			return err
		})
		return nil
	})
	require.Equal(t, "joined", (<-sent).GetDeltaText().GetText())

	first.complete()
	second := r.startAttempt(2)
	second.complete()
	second.Text("ahead")
	assert.Equal(t, "model.completed", (<-sent).GetType())
	assert.Equal(t, "model.started", (<-sent).GetType())
	assert.Equal(t, "ahead", (<-sent).GetDeltaText().GetText())
}

func TestAnAttemptThatBeginsAgainResetsItsWatchers(t *testing.T) {
	m := newMesh(t)
	f, r := m.startFanout(), m.startRun("a")
	textOnly, noDeltas := f.watch(r, 1, "delta.text"), f.watch(r, 1, "run.*")
	a := r.startAttempt(1)
	a.Text("wrong")
	textOnly.expect("delta.text 1 0 wrong")
	a.Reset()
	textOnly.expect("delta.reset 1")
	a.Text("right")
	textOnly.expect("delta.text 1 0 right")

	f.watch(r, r.last).expect("delta.reset 1", "delta.text 1 0 right")
	a.complete()
	r.end()
	noDeltas.expect("4 run.completed")
}

func TestGatesAndCallsThatTheMachineServesLeaveOthersDeltasAlone(t *testing.T) {
	m := newMesh(t)
	f, r := m.startFanout(), m.startRun("a")
	w, a := f.watch(r, 1), r.startAttempt(1)
	a.Text("one")
	w.expect("2 model.started", "delta.text 1 0 one")

	gate, served := &eventv1.Call{Id: a.call.GetId()}, &eventv1.Call{Id: "ask", Attempt: 1}
	r.commit(
		&eventv1.Event{Call: gate, Payload: &eventv1.Event_ToolHooked{ToolHooked: &eventv1.ToolHooked{}}},
		&eventv1.Event{Call: gate, Payload: &eventv1.Event_ApprovalRequested{ApprovalRequested: &eventv1.ApprovalRequested{}}},
		&eventv1.Event{Call: served, Payload: &eventv1.Event_ToolStarted{ToolStarted: &eventv1.ToolStarted{}}},
		&eventv1.Event{Call: served, Payload: &eventv1.Event_ToolFailed{ToolFailed: &eventv1.CallFailed{}}},
	)
	w.expect("3 tool.hooked", "4 approval.requested", "5 tool.started", "6 tool.failed")
	a.Text(" more")
	w.expect("delta.text 1 3  more")
}

func TestATextStreamsUntilAHiddenKey(t *testing.T) {
	m := newMesh(t)
	m.Config.Redact.Keys = []string{"card"}
	f, r := m.startFanout(), m.startRun("a")
	a := r.startAttempt(1)
	w := f.watch(r, 2)
	a.Text(`Here: {"ca`)
	assert.Equal(t, `Here: {"ca`, w.next().GetDeltaText().GetText())
	a.Text(`rd": "12`)
	a.Text(`34"} and more`)
	a.Thinking("another text")
	assert.Equal(t, "another text", w.next().GetDeltaThinking().GetText())
}
