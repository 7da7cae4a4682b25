package eventfanout

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	webhookv1 "github.com/runmesh/runmesh/gen/go/runmesh/webhook/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/topology"
)

var (
	accepted = &brokerv1.DeliverResponse{}
	refused  = &brokerv1.DeliverResponse{Error: "answered 500"}
)

// outbound is a mesh with a stand-in for the broker, whose answers the test gives. The tests of the binary
// have the real one.
type outbound struct {
	brokerv1.UnimplementedDeliveryServiceServer
	*mesh
	address    string
	deliveries chan delivery
}

type delivery struct {
	id, event string
	answer    chan *brokerv1.DeliverResponse
}

func newOutbound(t *testing.T) *outbound {
	t.Parallel()
	o := &outbound{mesh: newMesh(t), deliveries: make(chan delivery)}
	o.Config.DrainTimeout = units.Duration(time.Second)
	o.Config.Webhooks.Backoff = units.Duration(time.Millisecond)
	n := o.Node()
	o.address = n.Listener.Addr().String()
	meshtest.Go(t, func(ctx context.Context) error {
		return n.Serve(ctx, func(server *grpc.Server) { brokerv1.RegisterDeliveryServiceServer(server, o) })
	})
	return o
}

func (*outbound) AdmitEndpoint(context.Context, *brokerv1.AdmitEndpointRequest) (*brokerv1.AdmitEndpointResponse, error) {
	return &brokerv1.AdmitEndpointResponse{}, nil
}

func (o *outbound) Deliver(ctx context.Context, request *brokerv1.DeliverRequest) (*brokerv1.DeliverResponse, error) {
	var body struct{ Data struct{ RunID, Seq string } }
	assert.NoError(o.t, json.Unmarshal(request.GetBody(), &body))
	d := delivery{request.GetId(), body.Data.RunID + " " + body.Data.Seq, make(chan *brokerv1.DeliverResponse, 1)}
	for offer := o.deliveries; ; offer = nil {
		select {
		case offer <- d:
		case answer := <-d.answer:
			if answer == nil {
				return nil, status.Error(codes.Unavailable, "stopping")
			}
			return answer, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (o *outbound) start() (api webhookv1.WebhookServiceClient, stop func()) {
	n := o.Node()
	stop = meshtest.Go(o.t, func(ctx context.Context) error { return Run(ctx, Config{Node: n, SandboxBroker: o.address}) })
	return webhookv1.NewWebhookServiceClient(meshtest.Dial(o.t, n.Listener)), stop
}

func (o *outbound) create(api webhookv1.WebhookServiceClient, types ...string) string {
	reply, err := api.CreateWebhook(o.ctx, &webhookv1.CreateWebhookRequest{Url: "https://hooks.test", Workflows: []string{"triage"}, Types: types})
	require.NoError(o.t, err)
	return reply.GetWebhook().GetId()
}

func (o *outbound) next() delivery {
	o.t.Helper()
	select {
	case d := <-o.deliveries:
		return d
	case <-o.ctx.Done():
		require.FailNow(o.t, "nothing was delivered")
		return delivery{}
	}
}

// expect answers the next delivery, which must be of the event written "RUN SEQ", and returns its id.
func (o *outbound) expect(event string, answer *brokerv1.DeliverResponse) string {
	o.t.Helper()
	d := o.next()
	require.Equal(o.t, event, d.event)
	d.answer <- answer
	return d.id
}

func (o *outbound) eventually(holds func() bool) {
	o.t.Helper()
	require.Eventually(o.t, holds, patience, 10*time.Millisecond)
}

// failures reads pages of one.
func (o *outbound) failures(api webhookv1.WebhookServiceClient, id string) (events []string) {
	for request := (&webhookv1.ListWebhookFailuresRequest{WebhookId: id, PageSize: 1}); ; {
		page, err := api.ListWebhookFailures(o.ctx, request)
		assert.NoError(o.t, err)
		for _, failure := range page.GetFailures() {
			events = append(events, fmt.Sprint(failure.GetRunId(), " ", failure.GetSeq()))
		}
		if request.PageToken = page.GetNextPageToken(); request.GetPageToken() == "" {
			return events
		}
	}
}

// fresh is young enough to be tried again, unlike the harness's other events, which have no time.
func fresh() *eventv1.Event {
	e := stepCompleted(1)
	e.Time = timestamppb.Now()
	return e
}

func TestAWebhookGetsOnlyTheNewsThatItAskedFor(t *testing.T) {
	o := newOutbound(t)
	api, _ := o.start()
	r := o.startRun("a")
	r.steps(1)
	o.create(api, "step.completed", "run.completed")

	o.startRunOf("other", "triage", "b").end()
	o.startRunOf(auth.DefaultTenant, "other", "c").end()
	inherited := stepCompleted(1)
	inherited.Inherited = true
	r.commit(inherited)
	r.steps(100)
	r.end()
	for seq := 6; seq <= 204; seq += 2 {
		o.expect(fmt.Sprint("a ", seq), accepted)
	}
	o.expect("a 205", accepted)
}

func TestAFailingRunKeepsItsOrderAndHoldsUpNoOther(t *testing.T) {
	o := newOutbound(t)
	api, stop := o.start()
	o.create(api, "step.completed")
	o.startRun("a").commit(fresh(), fresh())
	id := o.expect("a 2", refused)
	assert.Equal(t, id, o.expect("a 2", refused))
	hanging := o.next()
	o.startRun("b").commit(fresh())
	assert.NotEqual(t, id, o.expect("b 2", accepted))

	other, _ := o.start()
	hanging.answer <- &brokerv1.DeliverResponse{Error: "answered 429", RetryAfter: durationpb.New(time.Hour)}
	stop()
	o.startRun("c").commit(fresh())
	o.expect("c 2", accepted)
	list, err := other.ListWebhooks(o.ctx, &webhookv1.ListWebhooksRequest{})
	require.NoError(t, err)
	assert.EqualValues(t, 1, list.GetWebhooks()[0].GetRetryingRuns())
	assert.Equal(t, "answered 429", list.GetWebhooks()[0].GetLastError())
}

func TestABrokersFailureCostsAnEventNoAttempt(t *testing.T) {
	o := newOutbound(t)
	api, _ := o.start()
	id := o.create(api)
	o.startRun("a").end()
	o.expect("a 1", nil)
	o.expect("a 1", accepted)
	o.expect("a 2", accepted)
	assert.Empty(t, o.failures(api, id))
}

func TestFailuresAreBoundedAndGoWithTheirRunOrWebhook(t *testing.T) {
	o := newOutbound(t)
	o.Config.Webhooks.MaxFailures = 3
	api, stop := o.start()
	id := o.create(api)
	a := o.startRun("a")
	a.steps(1)
	var ids []string
	for _, event := range []string{"a 1", "a 2", "a 3"} {
		ids = append(ids, o.expect(event, refused))
	}
	o.eventually(func() bool { return len(o.failures(api, id)) == 3 })
	o.startRun("b").end()
	o.expect("b 1", refused)
	o.expect("b 2", accepted)
	assert.Equal(t, []string{"a 2", "a 3", "b 1"}, o.failures(api, id))

	resend := func(failure string) codes.Code {
		_, err := api.ResendWebhookFailure(o.ctx, &webhookv1.ResendWebhookFailureRequest{WebhookId: id, Id: failure})
		return status.Code(err)
	}
	for _, missing := range []string{ids[0], "*"} {
		assert.Equal(t, codes.NotFound, resend(missing))
	}
	var resending sync.WaitGroup
	resending.Go(func() {
		assert.Equal(t, codes.FailedPrecondition, resend(ids[1]))
		assert.Equal(t, codes.OK, resend(ids[1]))
	})
	assert.Equal(t, ids[1], o.expect("a 2", refused))
	o.expect("a 2", accepted)
	resending.Wait()
	assert.Equal(t, []string{"a 3", "b 1"}, o.failures(api, id))

	o.erase(a.bury())
	o.eventually(func() bool { return len(o.failures(api, id)) == 1 })
	_, err := api.DeleteWebhook(o.ctx, &webhookv1.DeleteWebhookRequest{Id: id})
	require.NoError(t, err)
	stop()
	stream, err := o.JetStream.Stream(o.ctx, topology.WebhooksStream)
	require.NoError(t, err)
	assert.Zero(t, stream.CachedInfo().State.Msgs)
}

func TestRunsBeyondTheLanesWaitInTheJournal(t *testing.T) {
	const lanes = 1000
	o := newOutbound(t)
	api, _ := o.start()
	o.create(api, "step.completed")
	var starting sync.WaitGroup
	for i := range lanes {
		r := &run{mesh: o.mesh, tenant: auth.DefaultTenant, workflow: "triage", id: fmt.Sprint("run", i)}
		starting.Go(func() { r.commit(fresh()) })
	}
	starting.Wait()
	o.startRun("late").commit(fresh())

	for range lanes - 1 {
		o.next().answer <- &brokerv1.DeliverResponse{Error: "answered 503", RetryAfter: durationpb.New(time.Hour)}
	}
	last := o.next()
	assert.NotEqual(t, "late 2", last.event)
	o.eventually(func() bool {
		list, _ := api.ListWebhooks(o.ctx, &webhookv1.ListWebhooksRequest{})
		return len(list.GetWebhooks()) == 1 && list.GetWebhooks()[0].GetRetryingRuns() == lanes-1
	})
	select {
	case d := <-o.deliveries:
		require.FailNow(t, "a run had no lane, and was sent", d.event)
	default:
	}
	last.answer <- accepted
	o.expect("late 2", accepted)
}
