package mesh

import (
	"cmp"
	"context"
)

// group runs services together, and stops them one at a time in the order that they started.
type group struct {
	// alive ends when the group should stop: its parent has ended, or a service has.
	alive context.Context
	end   context.CancelFunc
	stops []func() error
}

func newGroup(parent context.Context) *group {
	alive, end := context.WithCancel(parent)
	return &group{alive: alive, end: end}
}

func (g *group) start(service func(context.Context) error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(g.alive))
	result := make(chan error, 1)
	go func() {
		defer g.end()
		result <- service(ctx)
	}()
	g.stops = append(g.stops, func() error {
		cancel()
		return <-result
	})
}

// stop returns the first error of any service.
func (g *group) stop() error {
	var first error
	for _, stop := range g.stops {
		first = cmp.Or(first, stop())
	}
	return first
}
