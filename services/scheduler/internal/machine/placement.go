package machine

import (
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
)

// Home is the broker that has a sandbox. The journal says which, so no two can both go on with it.
type Home struct {
	// Broker is an id. It is empty in a mesh that can have only one, and until any is up.
	Broker string
	// Anchored is set while the sandbox has files that no checkpoint has, and that a move would lose.
	Anchored bool
}

func (b *sandbox) home() *Home {
	return &Home{b.broker, !b.restorable()}
}

// place follows the start of an attempt in a sandbox, in the same commit, and so before it is sent anywhere.
func (t *transition) place(c *call) {
	if t.Place == nil {
		return
	}
	home := t.sandboxFor(c.step, c.start).home()
	if broker := t.Place(t.id, *home); broker != home.Broker {
		e := c.event()
		e.Payload = &eventv1.Event_SandboxPlaced{SandboxPlaced: &eventv1.SandboxPlaced{Broker: broker, PreviousBroker: home.Broker}}
		t.emit(e)
	}
}

// foldPlacement gives a sandbox that has been anywhere a new name, so that a broker which it comes back to
// does not take up the files that it left there. One that is anchored keeps its name instead: the new
// broker finds it if it is with a hosted provider, and otherwise refuses to start it afresh.
func (s *State) foldPlacement(b *sandbox, placed *eventv1.SandboxPlaced) {
	b.broker, b.placed = placed.GetBroker(), s.seq-1
	switch {
	case !b.restorable():
		b.used = true
	case b.attempts > 1:
		s.foldRollback(b)
	}
}

// strayed reports whether the sandbox has gone on at another broker since an attempt began. What the
// attempt did to the files is then not in them, whatever its result says.
func (s *State) strayed(c *call) bool {
	return c.inSandbox() && c.start.GetSeq() < s.sandboxFor(c.step, c.start).placed
}
