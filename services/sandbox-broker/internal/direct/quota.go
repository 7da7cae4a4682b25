package direct

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/services/internal/quota"
	"github.com/runmesh/runmesh/services/internal/topology"
)

// admit stores a new sandbox if its tenant and its provider may each have one more.
func (s *Sandboxes) admit(ctx context.Context, record *brokerv1.SandboxRecord) error {
	ofTenant := func(ctx context.Context, tenant string) (int, error) { return s.count(ctx, tenant, "") }
	return s.runner.Node.Gate().Quotas.Add(ctx, record.GetTenant(), quota.Sandboxes, ofTenant, func() error {
		return s.admitToProvider(ctx, record)
	})
}

// admitToProvider also counts those that have not run since the broker's start: none ever gives way,
// so one more would take the place of one of them.
func (s *Sandboxes) admitToProvider(ctx context.Context, record *brokerv1.SandboxRecord) error {
	provider := record.GetSandbox().GetProvider()
	if most := s.runner.Node.Config.Sandboxes.Quotas[provider]; most > 0 {
		s.admitting.Lock()
		defer s.admitting.Unlock()
		if count, err := s.count(ctx, "*", provider); err != nil {
			return err
		} else if count >= most {
			return status.Errorf(codes.ResourceExhausted,
				"the provider %s has %d sandboxes for direct use, and its quota is %d (sandboxes.quotas.%[1]s); kill one, or try again later", provider, count, most)
		}
	}
	return s.shelf.Put(ctx, topology.DirectSubject(record.GetTenant(), record.GetSandbox().GetId()), record, 0)
}

// count takes * for every tenant, and no name for every provider. A provider's quota is each broker's own.
func (s *Sandboxes) count(ctx context.Context, tenant, provider string) (count int, _ error) {
	for record, err := range s.shelf.After(ctx, topology.DirectSubject(tenant, "*"), 0) {
		if err != nil {
			return 0, err
		} else if !expired(record.Value) && (provider == "" || record.Value.GetSandbox().GetProvider() == provider && s.otherHolder(idOf(record.Value)) == "") {
			count++
		}
	}
	return count, nil
}
