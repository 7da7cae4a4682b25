package direct

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/services/internal/replica"
	"github.com/runmesh/runmesh/services/internal/topology"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// holderPatience is how long a kill waits for the broker that has the sandbox.
const holderPatience = 5 * time.Second

// otherHolder returns the broker that has a sandbox, unless that is this one. Its id says which, and it never moves.
func (s *Sandboxes) otherHolder(id driver.ID) string {
	if holder, self := replica.HolderOf(id.Name), s.runner.Node.Replica; holder != self && self != "" {
		return holder
	}
	return ""
}

// held is Get for work in the sandbox. The api-gateway sends that here only if its own broker is away.
func (s *Sandboxes) held(ctx context.Context, id driver.ID) (*Record, error) {
	record, err := s.Get(ctx, id)
	if holder := s.otherHolder(id); err == nil && holder != "" {
		return nil, status.Errorf(codes.Unavailable, "the sandbox %s is with the broker %s, which does not answer; if that is gone for good, kill the sandbox", id.Name, holder)
	}
	return record, err
}

// tellHolder is only a hint: a broker that misses it finds the orphan itself.
func (s *Sandboxes) tellHolder(ctx context.Context, record *brokerv1.SandboxRecord) {
	holder := s.otherHolder(idOf(record))
	if data, err := proto.Marshal(record); holder != "" && err == nil {
		ctx, cancel := context.WithTimeout(ctx, holderPatience)
		defer cancel()
		_, _ = s.runner.Node.JetStream.Conn().RequestWithContext(ctx, topology.KilledSubject(holder), data)
	}
}

func (s *Sandboxes) hearKills() error {
	n := s.runner.Node
	if n.Replica == "" {
		return nil
	}
	subscription, err := n.JetStream.Conn().Subscribe(topology.KilledSubject(n.Replica), func(message *nats.Msg) {
		if record := new(brokerv1.SandboxRecord); proto.Unmarshal(message.Data, record) == nil {
			_ = s.destroy(s.life, record)
		}
		_ = message.Respond(nil)
	})
	if err == nil {
		context.AfterFunc(s.life, func() { _ = subscription.Unsubscribe() })
	}
	return err
}
