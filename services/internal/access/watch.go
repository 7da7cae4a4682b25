package access

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/runmesh/runmesh/services/internal/auth"
)

// recheck is how often a long call's token is looked at again.
const recheck = time.Second

// standings has the latest look at each key that a long call depends on, so that many share one.
type standings struct {
	looks sync.Map
}

// While returns a context that ends, with the reason as its cause, once the caller's token has
// expired or its key is revoked.
func (g *Gate) While(ctx context.Context, caller auth.Principal) (context.Context, func()) {
	if caller.KeyID == "" && caller.End.IsZero() {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	watch := time.AfterFunc(recheck, func() {
		for ticks := time.Tick(recheck); ctx.Err() == nil; {
			if err := g.standing(caller); err != nil {
				cancel(err)
			}
			select {
			case <-ticks:
			case <-ctx.Done():
			}
		}
	})
	return ctx, func() {
		watch.Stop()
		cancel(nil)
	}
}

// standing gives a caller the benefit of the doubt while NATS is away.
func (g *Gate) standing(caller auth.Principal) error {
	if caller.Ended(time.Now()) {
		return errExpired
	} else if caller.KeyID == "" {
		return nil
	}
	look, _ := g.standings.looks.LoadOrStore(caller.KeyID, sync.OnceValue(func() error {
		ctx, cancel := context.WithTimeout(context.Background(), recheck)
		defer cancel()
		time.AfterFunc(recheck, func() { g.standings.looks.Delete(caller.KeyID) })
		if err := g.Stands(ctx, caller.Tenant, caller.KeyID); status.Code(err) == codes.Unauthenticated {
			return err
		}
		return nil
	}))
	return look.(func() error)()
}
