package direct

import (
	"context"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	"github.com/runmesh/runmesh/services/internal/quota"
	"github.com/runmesh/runmesh/services/internal/topology"
)

// add stores a new sandbox's record, if its tenant may have one more.
func (s *Sandboxes) add(ctx context.Context, record *brokerv1.SandboxRecord) error {
	id := idOf(record)
	return s.runner.Node.Gate().Quotas.Add(ctx, id.Tenant, quota.Sandboxes, s.count, func() error {
		return s.shelf.Put(ctx, topology.DirectSubject(id.Tenant, id.Name), record, 0)
	})
}

func (s *Sandboxes) count(ctx context.Context, tenant string) (count int, _ error) {
	for _, err := range s.List(ctx, tenant, &sandboxv1.ListSandboxesRequest{}, 0) {
		if err != nil {
			return 0, err
		}
		count++
	}
	return count, nil
}
