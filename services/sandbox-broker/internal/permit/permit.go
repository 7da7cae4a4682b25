// Package permit holds what a request would do against the capability that it comes with.
package permit

import (
	"cmp"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	"github.com/runmesh/runmesh/services/internal/access"
	"github.com/runmesh/runmesh/services/internal/config"
)

// Checker checks the calls of runs.
type Checker struct {
	Gate *access.Gate
	// DefaultDriver has the sandboxes that name no provider.
	DefaultDriver string
}

// Check fails with PERMISSION_DENIED unless a ticket's capability has what is needed.
func (c *Checker) Check(ticket *effectv1.Ticket, need Need) error {
	call, err := c.Gate.Ticket(ticket, need.scopes()...)
	switch {
	case err != nil || !call.Lineage.Actor().Offline:
		return err
	case need.connects:
		return status.Error(codes.PermissionDenied, "the tool needs the network, and the caller's boundary.network is false")
	case need.sandbox != nil && cmp.Or(need.sandbox.GetProvider(), c.DefaultDriver) == config.LocalDriver:
		return status.Error(codes.PermissionDenied, "the caller's boundary.network is false, which the local driver cannot enforce; use the native provider")
	}
	return nil
}
