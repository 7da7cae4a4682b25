package eventfanout

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	webhookv1 "github.com/runmesh/runmesh/gen/go/runmesh/webhook/v1"
	"github.com/runmesh/runmesh/services/internal/topology"
)

// forget deletes a run and then its tombstones, as time does, so that its id is free.
func (o *outbound) forget(r *run) {
	o.erase(r.bury())
	stream, err := o.JetStream.Stream(o.ctx, topology.JournalStream)
	require.NoError(o.t, err)
	require.NoError(o.t, stream.Purge(o.ctx, jetstream.WithPurgeSubject(topology.JournalSubject(r.tenant, r.id))))
}

func TestADisabledWebhookOutlivesTheRunThatDisabledIt(t *testing.T) {
	o := newOutbound(t)
	api, _ := o.start()
	id := o.create(api)
	old := o.startRun("a")
	old.commit(fresh(), fresh())
	o.expect("a 1", accepted)
	failure := o.expect("a 2", &brokerv1.DeliverResponse{Error: "answered 410", Gone: true})
	o.eventually(func() bool {
		list, _ := api.ListWebhooks(o.ctx, &webhookv1.ListWebhooksRequest{})
		return len(list.GetWebhooks()) == 1 && list.GetWebhooks()[0].GetDisableTime() != nil
	})
	o.forget(old)
	o.startRun("a").steps(1)

	_, err := api.ResendWebhookFailure(o.ctx, &webhookv1.ResendWebhookFailureRequest{WebhookId: id, Id: failure})
	assert.Equal(t, codes.NotFound, status.Code(err))
	require.Empty(t, o.failures(api, id))
	for _, event := range []string{"a 1", "a 2", "a 3"} {
		o.expect(event, accepted)
	}
}

func TestAnAttemptForADeletedRunCostsTheNextWithItsIDNothing(t *testing.T) {
	o := newOutbound(t)
	api, _ := o.start()
	o.create(api)
	old := o.startRun("a")
	hanging := o.next()
	o.forget(old)
	o.startRun("a")
	o.startRun("b")
	o.expect("b 1", accepted)
	hanging.answer <- accepted
	o.expect("a 1", accepted)
}
