package direct

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/services/internal/topology"
)

// admit stores a new sandbox if its provider's quota has room. Those that have not run since the
// broker's start count too: none ever gives way, so one more would take the place of one of them.
func (s *Sandboxes) admit(ctx context.Context, record *brokerv1.SandboxRecord) error {
	provider := record.GetSandbox().GetProvider()
	if most := s.runner.Node.Config.Sandboxes.Quotas[provider]; most > 0 {
		s.admitting.Lock()
		defer s.admitting.Unlock()
		if count, err := s.count(ctx, provider); err != nil {
			return err
		} else if count >= most {
			return status.Errorf(codes.ResourceExhausted,
				"the provider %s has %d sandboxes for direct use, and its quota is %d (sandboxes.quotas.%[1]s); kill one, or try again later", provider, count, most)
		}
	}
	return s.shelf.Put(ctx, topology.DirectSubject(record.GetTenant(), record.GetSandbox().GetId()), record, 0)
}

func (s *Sandboxes) count(ctx context.Context, provider string) (count int, _ error) {
	for record, err := range s.shelf.After(ctx, topology.DirectSubject("*", "*"), 0) {
		if err != nil {
			return 0, err
		} else if !expired(record.Value) && record.Value.GetSandbox().GetProvider() == provider {
			count++
		}
	}
	return count, nil
}
