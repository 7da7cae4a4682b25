package direct

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/command"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// Use does some work in a sandbox, which it starts again if the broker has.
func (s *Sandboxes) Use(ctx context.Context, id driver.ID, work func(*command.Session) error) error {
	record, err := s.held(ctx, id)
	if err != nil {
		return err
	}
	return s.use(ctx, record, work)
}

// UseFiles is Use with neither the screen nor the secrets that are variables, so that a secret which
// was deleted does not keep a client from its files. Those are never scrubbed in any case.
func (s *Sandboxes) UseFiles(ctx context.Context, id driver.ID, work func(*command.Session) error) error {
	record, err := s.held(ctx, id)
	if err != nil {
		return err
	}
	record.Value.Spec.Secrets, record.Value.Spec.Desktop = nil, false
	return s.use(ctx, record, work)
}

func (s *Sandboxes) use(ctx context.Context, record *Record, work func(*command.Session) error) error {
	id := idOf(record.Value)
	if err := s.runner.Use(ctx, id, record.Value.GetSpec(), work); err != nil {
		return s.refusal(ctx, id, err)
	}
	return nil
}

// refusal is the status for an error in the use of a sandbox, which may have been killed meanwhile.
func (s *Sandboxes) refusal(ctx context.Context, id driver.ID, err error) error {
	if _, gone := s.Get(ctx, id); status.Code(gone) == codes.NotFound {
		return gone
	}
	return s.runner.Status(ctx, id, err)
}
