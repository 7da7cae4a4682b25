package access

import (
	"context"
	"errors"

	"github.com/runmesh/runmesh/services/internal/apikey"
)

// Stands checks the key behind a long call or a NATS connection. It returns an Unauthenticated status
// once that key has ended, and any other error when it cannot tell.
func (g *Gate) Stands(ctx context.Context, tenant, keyID string) error {
	stored, err := g.Keys.Get(ctx, tenant, keyID)
	if errors.Is(err, apikey.ErrNotFound) {
		return errBadToken
	} else if err != nil {
		return err
	}
	return standingOf(stored.GetKey())
}
