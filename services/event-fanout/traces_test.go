package eventfanout

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/otlptest"
	"github.com/runmesh/runmesh/services/internal/topology"
)

const tracedRoot = "invoke_workflow triage"

func newTracedMesh(t *testing.T) (*mesh, *otlptest.Receiver) {
	t.Parallel()
	m, receiver := newMesh(t), otlptest.New(t)
	m.Config.Telemetry.Traces = &config.Traces{Endpoint: receiver.HTTP, Protocol: "http/protobuf"}
	return m, receiver
}

// startTracer returns once some event-fanout has the cursor of traces.
func (m *mesh) startTracer() fanout {
	cursors, err := m.JetStream.KeyValue(m.ctx, topology.CursorsBucket)
	require.NoError(m.t, err)
	watcher, err := cursors.Watch(m.ctx, "traces")
	require.NoError(m.t, err)
	defer func() { _ = watcher.Stop() }()
	f := m.startFanout()
	for <-watcher.Updates() == nil {
		require.NoError(m.t, m.ctx.Err())
	}
	return f
}

func (m *mesh) startTraced(id string) *run {
	r := &run{mesh: m, tenant: auth.DefaultTenant, workflow: "triage", id: id}
	r.commitTraced(&eventv1.Event{Payload: &eventv1.Event_RunStarted{RunStarted: &eventv1.RunStarted{}}})
	return r
}

func (r *run) commitTraced(e *eventv1.Event) {
	e.TraceId, e.Time = event.TraceID(r.id), timestamppb.Now()
	r.commit(e)
}

func (r *run) endTraced() *run {
	r.commitTraced(&eventv1.Event{Payload: &eventv1.Event_RunCompleted{RunCompleted: &eventv1.RunCompleted{}}})
	return r
}

func tracedRuns(receiver *otlptest.Receiver) (ids []string) {
	for _, s := range receiver.Spans() {
		ids = append(ids, s.Values["runmesh.run.id"])
	}
	return ids
}

// answerWith has the receiver answer in one way, and returns a channel that tells of a request.
func answerWith(receiver *otlptest.Receiver, code int, body []byte) <-chan struct{} {
	asked := make(chan struct{}, 100)
	receiver.Answer(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/x-protobuf")
		w.WriteHeader(code)
		_, _ = w.Write(body)
		asked <- struct{}{}
	})
	return asked
}

func TestOneOfSeveralFanoutsSendsTracesAndAnotherTakesOver(t *testing.T) {
	m, receiver := newTracedMesh(t)
	m.startTraced("run_before").endTraced()
	first := m.startTracer()
	second := m.startTracer()
	long := m.startTraced("run_long")
	m.startTraced("run_short").endTraced()
	receiver.Await("run_short", tracedRoot)
	first.stop()
	long.endTraced()
	whole := receiver.Await("run_long", tracedRoot)
	second.stop()
	assert.Equal(t, []string{"run_short", "run_long"}, tracedRuns(receiver))
	assert.Less(t, whole.GetStartTimeUnixNano(), receiver.Await("run_short", tracedRoot).GetStartTimeUnixNano())
}

func TestTracesWaitInTheJournalWhileTheCollectorIsDown(t *testing.T) {
	m, receiver := newTracedMesh(t)
	asked := answerWith(receiver, http.StatusUnauthorized, nil)
	f := m.startTracer()
	m.startTraced("run_1").endTraced()
	<-asked
	<-asked
	deleted := m.startTraced("run_deleted").endTraced()
	tombstone, err := m.journal.Bury(m.ctx, deleted.tail)
	require.NoError(t, err)
	for m.journal.Erase(m.ctx, tombstone) != nil {
		require.NoError(t, m.ctx.Err())
	}
	m.startTraced("run_2").endTraced()
	f.stop()

	receiver.Answer(nil)
	m.startTracer().stop()
	assert.Equal(t, []string{"run_1", "run_2"}, tracedRuns(receiver))
}

func TestSpansThatAreRefusedHoldUpNoOthers(t *testing.T) {
	m, receiver := newTracedMesh(t)
	partial, err := proto.Marshal(&collectorpb.ExportTraceServiceResponse{PartialSuccess: &collectorpb.ExportTracePartialSuccess{RejectedSpans: 1}})
	require.NoError(t, err)
	for code, id := range map[int]string{http.StatusOK: "run_partial", http.StatusBadRequest: "run_bad"} {
		asked, f := answerWith(receiver, code, partial), m.startTracer()
		m.startTraced(id).endTraced()
		f.stop()
		assert.Len(t, asked, 1)
	}
	receiver.Answer(nil)
	f := m.startTracer()
	m.startTraced("run_good").endTraced()
	f.stop()
	assert.Equal(t, []string{"run_good"}, tracedRuns(receiver))
}

func TestASampleKeepsSomeTraces(t *testing.T) {
	m, receiver := newTracedMesh(t)
	m.Config.Telemetry.Traces.Sample = new(0.5)
	f := m.startTracer()
	var kept []string
	for _, letter := range "abcdefghijkl" {
		if r := m.startTraced("run_" + string(letter)).endTraced(); event.TraceRank(event.TraceID(r.id)) < 0.5 {
			kept = append(kept, r.id)
		}
	}
	f.stop()
	assert.Equal(t, kept, tracedRuns(receiver))
	assert.InDelta(t, 6, len(kept), 4)
}
