package eventfanout

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/delta"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/meshtest"
)

// patience only turns a hang into a failure.
const patience = 2 * time.Minute

// mesh is NATS and a journal that the test writes, as the scheduler would.
type mesh struct {
	*meshtest.Mesh
	t       *testing.T
	ctx     context.Context
	journal *journal.Journal
}

func newMesh(t *testing.T) *mesh {
	t.Helper()
	ctx, cancel := context.WithTimeout(meshtest.AsOperator(t.Context()), patience)
	t.Cleanup(cancel)
	m := &mesh{Mesh: meshtest.New(t), t: t, ctx: ctx}
	m.Config.DrainTimeout = units.Duration(patience)
	var err error
	m.journal, err = journal.Open(ctx, m.JetStream)
	require.NoError(t, err)
	return m
}

type fanout struct {
	eventv1.EventServiceClient
	mesh *mesh
	stop func()
}

func (m *mesh) startFanout() fanout {
	n := m.Node()
	stop := meshtest.Go(m.t, func(ctx context.Context) error { return Run(ctx, Config{Node: n}) })
	// The connection buffers little, so that a watch which is not read soon stalls.
	conn, err := grpc.NewClient(n.Listener.Addr().String(),
		meshtest.AsPeer(), grpc.WithNoProxy(), grpc.WithStaticStreamWindowSize(256<<10))
	require.NoError(m.t, err)
	m.t.Cleanup(func() { _ = conn.Close() })
	return fanout{eventv1.NewEventServiceClient(conn), m, stop}
}

type run struct {
	mesh                 *mesh
	tenant, workflow, id string
	tail                 *journal.Commit
	last                 int64
}

func (m *mesh) startRun(id string) *run {
	return m.startRunOf(auth.DefaultTenant, "triage", id)
}

func (m *mesh) startRunOf(tenant, workflow, id string) *run {
	r := &run{mesh: m, tenant: tenant, workflow: workflow, id: id}
	r.commit(&eventv1.Event{Payload: &eventv1.Event_RunStarted{RunStarted: &eventv1.RunStarted{}}})
	return r
}

func (r *run) commit(events ...*eventv1.Event) {
	r.mesh.t.Helper()
	status := runv1.RunStatus_RUN_STATUS_RUNNING
	for _, e := range events {
		r.last++
		e.RunId, e.Tenant, e.Workflow, e.Seq, e.Type = r.id, r.tenant, r.workflow, new(r.last), event.TypeOf(e)
		if e.GetRunCompleted() != nil {
			status = runv1.RunStatus_RUN_STATUS_COMPLETED
		}
	}
	var err error
	r.tail, err = r.mesh.journal.Append(r.mesh.ctx, r.tail, &runv1.Run{Id: r.id, Workflow: r.workflow, Status: status, LastSeq: r.last}, events)
	require.NoError(r.mesh.t, err)
}

// steps commits count times, with two events each.
func (r *run) steps(count int) {
	for range count {
		r.commit(&eventv1.Event{Payload: &eventv1.Event_StepStarted{StepStarted: &eventv1.StepStarted{}}}, stepCompleted(1))
	}
}

func (r *run) end() {
	r.commit(&eventv1.Event{Payload: &eventv1.Event_RunCompleted{RunCompleted: &eventv1.RunCompleted{}}})
}

func stepCompleted(size int) *eventv1.Event {
	output := &corev1.Json{Text: strings.Repeat("7", size)}
	return &eventv1.Event{Payload: &eventv1.Event_StepCompleted{StepCompleted: &eventv1.StepCompleted{Output: output}}}
}

// attempt is an attempt at a model call, which goes on publishing after its end if told to.
type attempt struct {
	*delta.Publisher
	run  *run
	call *eventv1.Call
}

func (r *run) startAttempt(number int32) *attempt {
	call := &eventv1.Call{Id: "call-1", Attempt: number}
	r.commit(&eventv1.Event{Call: call, Payload: &eventv1.Event_ModelStarted{ModelStarted: &eventv1.ModelStarted{}}})
	publisher := delta.NewPublisher(r.mesh.JetStream.Conn(), &effectv1.Ticket{Tenant: r.tenant, RunId: r.id, Call: call, StartedSeq: r.last})
	r.mesh.t.Cleanup(publisher.Close)
	return &attempt{publisher, r, call}
}

func (a *attempt) complete() {
	a.run.commit(&eventv1.Event{Call: a.call, Payload: &eventv1.Event_ModelCompleted{ModelCompleted: &eventv1.ModelCompleted{}}})
}

func (a *attempt) fail() {
	a.run.commit(&eventv1.Event{Call: a.call, Payload: &eventv1.Event_ModelFailed{ModelFailed: &eventv1.CallFailed{}}})
}

// singly reads a watch an event at a time.
type singly struct {
	stream eventv1.EventService_WatchRunClient
	ready  []*eventv1.Event
}

func (s *singly) Recv() (*eventv1.Event, error) {
	if len(s.ready) == 0 {
		message, err := s.stream.Recv()
		if err != nil {
			return nil, err
		}
		s.ready = message.GetEvents()
	}
	e := s.ready[0]
	s.ready = s.ready[1:]
	return e, nil
}

type watch struct {
	*singly
	t *testing.T
}

// watch returns once the fanout has accepted the call.
func (f fanout) watch(r *run, after int64, types ...string) watch {
	t := f.mesh.t
	t.Helper()
	stream, err := f.WatchRun(f.mesh.ctx, &eventv1.WatchRunRequest{RunId: r.id, AfterSeq: after, Types: types})
	require.NoError(t, err)
	header, err := stream.Header()
	require.NoError(t, err)
	require.NotNil(t, header)
	return watch{&singly{stream: stream}, t}
}

func (w watch) next() *eventv1.Event {
	w.t.Helper()
	message, err := w.Recv()
	require.NoError(w.t, err)
	return message
}

// expect reads events, each written as "SEQ TYPE", "delta.reset ATTEMPT" or "delta.text ATTEMPT OFFSET TEXT".
func (w watch) expect(lines ...string) {
	w.t.Helper()
	for _, want := range lines {
		e := w.next()
		got := fmt.Sprint(e.GetSeq(), " ", e.GetType())
		if e.Seq == nil {
			got = fmt.Sprint(e.GetType(), " ", e.GetCall().GetAttempt())
		}
		if words := e.GetDeltaText(); words != nil {
			got += fmt.Sprint(" ", words.GetOffset(), " ", words.GetText())
		}
		require.Equal(w.t, want, got)
	}
}

// expectSeqs reads the events from one number up to another.
func (w watch) expectSeqs(from, to int64) {
	w.t.Helper()
	for seq := from; seq <= to; seq++ {
		require.Equal(w.t, seq, w.next().GetSeq())
	}
}

func (w watch) expectEnd() {
	w.t.Helper()
	message, err := w.Recv()
	require.ErrorIs(w.t, err, io.EOF, "got %v", message)
}
