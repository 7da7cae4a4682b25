package delta

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/topology"
)

// publish starts an attempt, and subscribes to its live deltas.
func publish(t *testing.T) (*Publisher, *nats.Conn, *nats.Subscription) {
	t.Helper()
	conn := meshtest.New(t).JetStream.Conn()
	live, err := conn.SubscribeSync(topology.DeltaSubject("acme", "run-1"))
	require.NoError(t, err)
	p := NewPublisher(conn, &effectv1.Ticket{Tenant: "acme", RunId: "run-1", Step: "ask", Call: &eventv1.Call{Id: "c", Attempt: 2}, StartedSeq: 7})
	t.Cleanup(p.Close)
	return p, conn, live
}

func next(t *testing.T, from *nats.Subscription) *eventv1.Event {
	t.Helper()
	message, err := from.NextMsg(time.Minute)
	require.NoError(t, err)
	live, ok := Decode(message.Data)
	require.True(t, ok)
	require.EqualValues(t, 7, live.GetStartedSeq())
	return live.GetEvent()
}

func TestEachTrackCountsItsOwnBytes(t *testing.T) {
	p, _, live := publish(t)
	p.Text("né")
	p.Thinking("hm")
	p.ToolInput(0, "{")
	p.ToolInput(1, "[")
	_, _ = p.Stdout().Write([]byte{0xff})
	_, _ = p.Stderr().Write([]byte("no"))
	p.Text("e")

	var receiver Receiver
	for _, want := range []struct {
		eventType string
		piece     piece
	}{
		{"delta.text", piece{trackID{text, 0}, 0, 3}},
		{"delta.thinking", piece{trackID{thinking, 0}, 0, 2}},
		{"delta.tool_input", piece{trackID{toolInput, 0}, 0, 1}},
		{"delta.tool_input", piece{trackID{toolInput, 1}, 0, 1}},
		{"delta.stdout", piece{trackID{stdout, 0}, 0, 1}},
		{"delta.stderr", piece{trackID{stderr, 0}, 0, 2}},
		{"delta.text", piece{trackID{text, 0}, 3, 4}},
	} {
		e := next(t, live)
		got, _ := pieceOf(e)
		assert.Equal(t, want.piece, got)
		assert.Equal(t, want.eventType, e.GetType())
		assert.EqualValues(t, 2, e.GetCall().GetAttempt())
		assert.Same(t, e, receiver.Accept(e))
	}
}

func TestAReplayGivesTheTextSoFarInWholeCharacters(t *testing.T) {
	p, conn, _ := publish(t)
	said := strings.Repeat("日本語🎉", 10_000)
	p.Text(said)
	replay, err := conn.SubscribeSync(conn.NewInbox())
	require.NoError(t, err)
	require.NoError(t, conn.PublishRequest(topology.DeltaReplaySubject("acme", "run-1"), replay.Subject, nil))

	var got strings.Builder
	for got.Len() < len(said) {
		words := next(t, replay).GetDeltaText()
		require.EqualValues(t, got.Len(), words.GetOffset())
		require.LessOrEqual(t, len(words.GetText()), pieceLimit)
		got.WriteString(words.GetText())
	}
	assert.Equal(t, said, got.String())
}

func TestOutputPastTheLimitIsNotSentLive(t *testing.T) {
	p, conn, live := publish(t)
	_, _ = p.Stdout().Write(make([]byte, liveLimit))
	written, err := p.Stdout().Write([]byte("more"))
	require.NoError(t, err)
	assert.Equal(t, 4, written)

	require.NoError(t, conn.Flush())
	count, _, err := live.Pending()
	require.NoError(t, err)
	assert.Equal(t, liveLimit/pieceLimit, count)
}

func TestDecodeRefusesWhatIsNoDelta(t *testing.T) {
	for _, data := range [][]byte{nil, {0xff}} {
		_, ok := Decode(data)
		assert.False(t, ok)
	}
}

func TestAReceiverPassesEachByteOnceFromAnyPieces(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		whole := rapid.SliceOfN(rapid.Byte(), 1, 40).Draw(t, "whole")
		var (
			receiver Receiver
			got      []byte
			furthest int
		)
		offer := func(from, to int) {
			sent := &eventv1.OutputDelta{Offset: int64(from), Data: whole[from:to]}
			if e := receiver.Accept(&eventv1.Event{Payload: &eventv1.Event_DeltaStdout{DeltaStdout: sent}}); e != nil {
				require.EqualValues(t, len(got), e.GetDeltaStdout().GetOffset())
				got = append(got, e.GetDeltaStdout().GetData()...)
			}
			furthest = max(furthest, to)
			require.EqualValues(t, from, sent.GetOffset(), "a shared delta was changed")
			require.True(t, bytes.HasPrefix(whole, got))
			require.Equal(t, len(got) < furthest, receiver.Behind())
			require.Equal(t, len(got) > 0, receiver.Begun())
		}
		for range rapid.IntRange(0, 20).Draw(t, "pieces") {
			from := rapid.IntRange(0, len(whole)-1).Draw(t, "from")
			offer(from, rapid.IntRange(from+1, len(whole)).Draw(t, "to"))
		}
		offer(0, len(whole))
		require.Equal(t, whole, got)
	})
}
