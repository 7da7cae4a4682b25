package command

import (
	"io"
	"sync/atomic"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/delta"
	"github.com/runmesh/runmesh/services/internal/fault"
)

// capture keeps one of a command's two streams, and passes it on to watchers.
type capture struct {
	kept []byte
	live io.Writer
	// total counts both streams, which share the limit.
	total *atomic.Int64
	limit units.Size
}

func newCaptures(limit units.Size, live *delta.Publisher) (stdout, stderr *capture) {
	total := new(atomic.Int64)
	return &capture{live: live.Stdout(), total: total, limit: limit}, &capture{live: live.Stderr(), total: total, limit: limit}
}

func (c *capture) Write(data []byte) (int, error) {
	if c.total.Add(int64(len(data))) > int64(c.limit) {
		return 0, authorError{fault.TooLarge, config.TooLarge("the command's output", "step_output", c.limit)}
	}
	c.kept = append(c.kept, data...)
	return c.live.Write(data)
}
