package wake

import "sync"

// Gate lets through only the wakes of the runs that it has admitted, and holds the others.
type Gate struct {
	mu       sync.Mutex
	handle   func(*Wake)
	admitted map[string]bool
	held     map[string][]*Wake
}

// NewGate returns a gate in front of handle.
func NewGate(handle func(*Wake)) *Gate {
	return &Gate{handle: handle, admitted: map[string]bool{}, held: map[string][]*Wake{}}
}

// Handle passes a wake on, or holds it.
func (g *Gate) Handle(wake *Wake) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.admitted[wake.Run] {
		g.handle(wake)
	} else {
		g.held[wake.Run] = append(g.held[wake.Run], wake)
	}
}

// Admit lets a run's wakes through, starting with those that are held.
func (g *Gate) Admit(run string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.admitted[run] = true
	for _, wake := range g.held[run] {
		g.handle(wake)
	}
	delete(g.held, run)
}

// Close yields the wakes that are held. Handle must not be called again.
func (g *Gate) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, wakes := range g.held {
		for _, wake := range wakes {
			wake.Yield()
		}
	}
	clear(g.held)
}
