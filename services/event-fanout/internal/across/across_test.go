package across_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/event-fanout/internal/across"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/topology"
)

type rig struct {
	*meshtest.Mesh
	t *testing.T
}

// watcher stalls whenever the test does not read its replies.
type watcher struct {
	replies chan *eventv1.WatchEventsResponse
	err     error
}

func (r rig) watch(cursor string, keepAlive time.Duration) *watcher {
	cursors, err := across.NewCursors(r.Keys.CursorsKey(), "journal", "alpha")
	require.NoError(r.t, err)
	w := &watcher{replies: make(chan *eventv1.WatchEventsResponse)}
	meshtest.Go(r.t, func(ctx context.Context) error {
		defer close(w.replies)
		watch := across.Watch{
			JetStream: r.JetStream, Cursors: cursors, KeepAlive: keepAlive, Subjects: topology.EventSubject("alpha", "*", "*", ">"), Types: event.Filter{"*"},
			Send: func(reply *eventv1.WatchEventsResponse) error {
				select {
				case w.replies <- reply:
				case <-ctx.Done():
				}
				return nil
			},
		}
		w.err = watch.Run(ctx, cursor)
		return nil
	})
	return w
}

func (r rig) publish(tenant string, seq int64, size int) {
	data, err := proto.Marshal(&eventv1.Event{Seq: &seq, Type: "step.started", Step: strings.Repeat("x", size)})
	require.NoError(r.t, err)
	_, err = r.JetStream.Publish(r.t.Context(), topology.EventSubject(tenant, "flow", "run", "step.started"), data)
	require.NoError(r.t, err)
}

// keepOnly lets all but the latest events age out.
func (r rig) keepOnly(count uint64) {
	stream, err := r.JetStream.Stream(r.t.Context(), topology.EventsStream)
	require.NoError(r.t, err)
	require.NoError(r.t, stream.Purge(r.t.Context(), jetstream.WithPurgeKeep(count)))
}

// read requires events with no gap from 1, and returns how many came before the last or the watch's end.
func (w *watcher) read(t *testing.T, last int64) (seq int64) {
	for reply := range w.replies {
		for _, e := range reply.GetEvents() {
			seq++
			require.Equal(t, seq, e.GetSeq())
		}
		if seq == last {
			break
		}
	}
	return seq
}

func TestAStalledWatchHoldsUpNobodyAndIsToldOfAGap(t *testing.T) {
	const count = 120
	r := rig{meshtest.New(t), t}
	stalled, brisk := r.watch("", time.Hour), r.watch("", time.Hour)
	start := (<-stalled.replies).GetCursor()
	<-brisk.replies
	for seq := range int64(count) {
		r.publish("alpha", seq+1, 60<<10)
	}
	require.EqualValues(t, count, brisk.read(t, count))

	r.keepOnly(1)
	assert.Less(t, stalled.read(t, count), int64(count))
	assert.Equal(t, codes.OutOfRange, status.Code(stalled.err))
	late := r.watch(start, time.Hour)
	assert.Nil(t, <-late.replies)
	assert.Equal(t, codes.OutOfRange, status.Code(late.err))
}

func TestAQuietWatchsCursorPassesOverOthersEvents(t *testing.T) {
	r := rig{meshtest.New(t), t}
	quiet := r.watch("", time.Millisecond)
	<-quiet.replies
	r.publish("beta", 1, 0)
	r.publish("beta", 2, 0)
	now := (<-r.watch("", time.Hour).replies).GetCursor()
	for reply := range quiet.replies {
		if assert.Empty(t, reply.GetEvents()); reply.GetCursor() == now {
			break
		}
	}
	r.publish("alpha", 1, 0)
	r.keepOnly(1)
	assert.EqualValues(t, 1, quiet.read(t, 1))
	assert.EqualValues(t, 1, r.watch(now, time.Hour).read(t, 1))
}
