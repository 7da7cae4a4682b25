package access

import (
	"context"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/quota"
)

// smallRequest is the size up to which the count of calls is bound enough.
const smallRequest = 32 << 10

// capacity is what a service has for its callers.
type capacity struct {
	calls, watches, requestBytes *quota.Pool
}

func newCapacity(c config.Capacity) capacity {
	return capacity{
		quota.NewPool(c.Calls, "calls in progress", "calls"), quota.NewPool(c.Watches, "open watches and waits", "watches"),
		quota.NewPool(int64(c.RequestBytes), "memory for requests", "request_bytes"),
	}
}

// Enter counts a call until ctx ends, or refuses it. It never waits.
func (c capacity) Enter(ctx context.Context, tenant string, openEnded bool) error {
	pool := c.calls
	if openEnded {
		pool = c.watches
	}
	_, err := pool.Take(ctx, tenant, 1)
	return err
}

// Hold counts a request's bytes until ctx ends or release is called, or refuses it.
func (c capacity) Hold(ctx context.Context, tenant string, size int64) (release func(), err error) {
	if size <= smallRequest {
		return func() {}, nil
	}
	return c.requestBytes.Take(ctx, tenant, size)
}
