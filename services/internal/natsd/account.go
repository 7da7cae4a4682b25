package natsd

import (
	"errors"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/runmesh/runmesh/services/internal/topology"
)

const subscribersAccount = "SUBSCRIBERS"

// addSubscribersAccount gives subscribers a space of subjects of their own. Permissions do not cover
// the subject on which a request asks for its reply, so in the mesh's account a subscriber could have
// the server write to the journal. docs/events.md has the same for an outside NATS.
func addSubscribersAccount(embedded *server.Server) (*server.Account, error) {
	subscribers, err := embedded.RegisterAccount(subscribersAccount)
	if err != nil {
		return nil, err
	}
	mesh := embedded.GlobalAccount()
	share := func(theirs, ours string, replies server.ServiceRespType) error {
		return errors.Join(
			mesh.AddServiceExportWithResponse(ours, replies, []*server.Account{subscribers}),
			subscribers.AddServiceImport(mesh, theirs, ours),
		)
	}
	return subscribers, errors.Join(
		share(topology.ConsumerCreate+">", topology.ConsumerRequest+">", server.Singleton),
		share(topology.ConsumerInfo+"*", topology.ConsumerInfo+"*", server.Singleton),
		share(topology.ConsumerDelete+"*", topology.ConsumerDelete+"*", server.Singleton),
		share(topology.ConsumerNext+"*", topology.ConsumerNext+"*", server.Streamed),
		share("$JS.ACK.>", "$JS.ACK.>", server.Streamed),
	)
}
