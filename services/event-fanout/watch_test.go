package eventfanout

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/internal/rpc"
)

func TestWatchersThatJoinAtAnyMomentGetEachEventOnce(t *testing.T) {
	m := newMesh(t)
	f, r := m.startFanout(), m.startRun("a")
	var watches []watch
	for range 30 {
		watches = append(watches, f.watch(r, 0))
		r.steps(2)
	}
	r.end()
	for _, w := range watches {
		w.expectSeqs(1, r.last)
		w.expectEnd()
	}
}

func TestAWatchResumesFromAnyNumber(t *testing.T) {
	m := newMesh(t)
	f, r := m.startFanout(), m.startRun("a")
	r.steps(1)
	var before []watch
	for after := range int64(9) {
		before = append(before, f.watch(r, after))
	}
	r.steps(1)
	r.end()
	for after := range int64(9) {
		for _, w := range []watch{before[after], f.watch(r, after)} {
			w.expectSeqs(after+1, 6)
			w.expectEnd()
		}
	}
}

func TestAFilterChoosesTypesAndTheWatchStillEnds(t *testing.T) {
	m := newMesh(t)
	f, r := m.startFanout(), m.startRun("a")
	w := f.watch(r, 0, "step.*", "model.completed")
	a := r.startAttempt(1)
	a.Text("unwanted")
	a.complete()
	r.steps(1)
	r.end()
	w.expect("3 model.completed", "4 step.started", "5 step.completed")
	w.expectEnd()
	f.watch(r, 0, "*").expectSeqs(1, 6)
}

func TestAWatchIsRefusedBeforeItsHeaders(t *testing.T) {
	m := newMesh(t)
	f := m.startFanout()
	m.startRun("mine")
	m.startRunOf("other", "triage", "theirs")
	for _, refusal := range []struct {
		request *eventv1.WatchRunRequest
		code    codes.Code
	}{
		{&eventv1.WatchRunRequest{RunId: "missing"}, codes.NotFound},
		{&eventv1.WatchRunRequest{RunId: "theirs"}, codes.NotFound},
		{&eventv1.WatchRunRequest{RunId: "*"}, codes.NotFound},
		{&eventv1.WatchRunRequest{RunId: "mine", AfterSeq: -1}, codes.InvalidArgument},
		{&eventv1.WatchRunRequest{RunId: "mine", Types: []string{"step"}}, codes.InvalidArgument},
	} {
		stream, err := f.WatchRun(m.ctx, refusal.request)
		require.NoError(t, err)
		header, _ := stream.Header()
		assert.Nil(t, header)
		_, err = stream.Recv()
		assert.Equal(t, refusal.code, status.Code(err), refusal.request)
	}
}

func TestAStalledWatcherDelaysNobodyAndLosesNothing(t *testing.T) {
	m := newMesh(t)
	f, r := m.startFanout(), m.startRun("a")
	stalled, reading := f.watch(r, 0), f.watch(r, 0)
	stalled.expectSeqs(1, 1)
	reading.expectSeqs(1, 1)
	// More than its mailbox and gRPC's buffers hold together.
	for range 130 {
		r.commit(stepCompleted(60 << 10))
		reading.expectSeqs(r.last, r.last)
	}
	a := r.startAttempt(1)
	a.Text("meanwhile")
	stalled.expectSeqs(2, r.last)
	stalled.expect("delta.text 1 0 meanwhile")
	r.end()
	stalled.expectSeqs(r.last, r.last)
	stalled.expectEnd()
}

func TestAShutdownEndsAWatchAfterWhatIsCommitted(t *testing.T) {
	m := newMesh(t)
	f, r := m.startFanout(), m.startRun("a")
	w := f.watch(r, 0)
	r.steps(20)
	f.stop()
	w.expectSeqs(1, r.last)
	_, err := w.Recv()
	assert.ErrorIs(t, err, rpc.ErrStopping)
}

func TestALargeEventIsAReferenceEverywhereButInGetEvent(t *testing.T) {
	m := newMesh(t)
	f, r := m.startFanout(), m.startRun("a")
	live := f.watch(r, 0)
	live.expectSeqs(1, 1)
	large := stepCompleted(2 << 20)
	r.commit(large, stepCompleted(1))

	page, err := f.ListEvents(m.ctx, &eventv1.ListEventsRequest{RunId: r.id, AfterSeq: 1})
	require.NoError(t, err)
	for _, e := range []*eventv1.Event{live.next(), f.watch(r, 1).next(), page.GetEvents()[0], m.exported(2, 2)[0]} {
		assert.Equal(t, "step.completed", e.GetType())
		assert.EqualValues(t, proto.Size(large), e.GetReference().GetSize())
	}
	assert.Equal(t, "7", live.next().GetStepCompleted().GetOutput().GetText())

	whole, err := f.GetEvent(m.ctx, &eventv1.GetEventRequest{RunId: r.id, Seq: 2})
	require.NoError(t, err)
	assert.True(t, proto.Equal(large, whole.GetEvent()))
	_, err = f.GetEvent(m.ctx, &eventv1.GetEventRequest{RunId: r.id, Seq: 4})
	assert.Equal(t, codes.NotFound, status.Code(err))
}

func TestPagesHoldEachEventOnce(t *testing.T) {
	m := newMesh(t)
	f, r := m.startFanout(), m.startRun("a")
	for range 60 {
		r.commit(stepCompleted(60 << 10))
	}
	for size, wantPages := range map[int32]int{0: 2, 7: 9, 30: 2} {
		request, last, pages := &eventv1.ListEventsRequest{RunId: r.id, AfterSeq: 1, PageSize: size}, int64(1), 0
		for ; pages == 0 || request.GetPageToken() != ""; pages++ {
			page, err := f.ListEvents(m.ctx, request)
			require.NoError(t, err)
			for _, e := range page.GetEvents() {
				last++
				require.Equal(t, last, e.GetSeq())
			}
			request.PageToken = page.GetNextPageToken()
		}
		assert.Equal(t, r.last, last)
		assert.Equal(t, wantPages, pages)
	}
	_, err := f.ListEvents(m.ctx, &eventv1.ListEventsRequest{RunId: r.id, PageToken: "junk"})
	assert.Equal(t, codes.InvalidArgument, status.Code(err))
}
