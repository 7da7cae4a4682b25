package runner

import (
	"math"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
)

const (
	// parkingSpace bounds the parked states, by the bytes of the events that they were folded from.
	parkingSpace = 32 << 20
	// leastWeight stands for what even the smallest state takes.
	leastWeight = 32 << 10
)

// folded is what a driver knows of its run.
type folded struct {
	// state is folded up to tail. It is nil until there may be work.
	state *machine.State
	tail  *journal.Commit
	// weight is the size of the events that it was folded from.
	weight int
	// chores has those that have begun, by id.
	chores map[string]bool
	// armed is the time of the durable timer that was set last, if it is known.
	armed time.Time
}

// parking keeps the states of the runs that waited last, so that a long run which often waits is
// not folded from its start each time.
type parking struct {
	states *simplelru.LRU[runKey, folded]
	weight int
}

func newParking() *parking {
	p := &parking{}
	p.states, _ = simplelru.NewLRU(math.MaxInt, func(_ runKey, f folded) { p.weight -= max(f.weight, leastWeight) })
	return p
}

func (p *parking) put(key runKey, f folded) {
	if f.state == nil || event.Final(f.tail.GetRun().GetStatus()) {
		return
	}
	p.states.Add(key, f)
	// The latest stays however large it is, since it is also the dearest to fold again.
	for p.weight += max(f.weight, leastWeight); p.weight > parkingSpace && p.states.Len() > 1; {
		p.states.RemoveOldest()
	}
}

func (p *parking) take(key runKey) folded {
	f, _ := p.states.Peek(key)
	p.states.Remove(key)
	return f
}
