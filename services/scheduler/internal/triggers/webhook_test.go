package triggers

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	privatev1 "github.com/runmesh/runmesh/gen/go/runmesh/private/trigger/v1"
	"github.com/runmesh/runmesh/services/internal/meshtest"
)

func TestABrokerThatIsDownTellsNothingOfWhichWebhooksExist(t *testing.T) {
	r := newRig(t)
	hangingUp := meshtest.Listen(t)
	r.Custody = brokerv1.NewCustodyServiceClient(meshtest.Dial(t, hangingUp))
	go func() {
		for conn, err := hangingUp.Accept(); err == nil; conn, err = hangingUp.Accept() {
			_ = conn.Close()
		}
	}()
	r.register("hooked", `{webhook: {signature: github, secret: S}}`)
	r.register("plain")
	for _, workflow := range []string{"hooked", "plain", "missing", "*"} {
		_, err := r.DeliverWebhook(r.ctx, &privatev1.DeliverWebhookRequest{Tenant: tenant, Workflow: workflow})
		require.ErrorIs(t, err, errUnchecked, workflow)
	}
	assert.Zero(t, r.runs())
}
