package direct

import (
	"context"
	"slices"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// Each process keeps some output, so these bound a sandbox's share of the broker's memory.
const mostRunning, mostEnded = 64, 32

// table is one sandbox's processes, oldest first.
type table struct {
	mu        sync.Mutex
	processes []*Process
}

func (s *Sandboxes) tableOf(id driver.ID) *table {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tables[id] == nil {
		s.tables[id] = &table{}
	}
	return s.tables[id]
}

// add forgets the process that ended longest ago, if there are too many.
func (t *table) add(p *Process) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	ended := slices.DeleteFunc(slices.Clone(t.processes), (*Process).running)
	if len(t.processes)-len(ended) >= mostRunning {
		return status.Errorf(codes.ResourceExhausted, "a sandbox may have %d processes running; kill one, or start more from one script", mostRunning)
	}
	slices.SortFunc(ended, func(a, b *Process) int { return b.endTime.Compare(a.endTime) })
	stale := ended[min(len(ended), mostEnded):]
	t.processes = append(slices.DeleteFunc(t.processes, func(p *Process) bool { return slices.Contains(stale, p) }), p)
	return nil
}

func (t *table) all() []*Process {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.processes)
}

func (t *table) killAll() {
	if t == nil {
		return
	}
	for _, p := range t.all() {
		p.kill(errSandboxKilled)
	}
}

// Processes returns those of a sandbox that are running, and the latest that have ended.
func (s *Sandboxes) Processes(ctx context.Context, id driver.ID) ([]*Process, error) {
	if _, err := s.held(ctx, id); err != nil {
		return nil, err
	}
	return s.tableOf(id).all(), nil
}

// Process returns one of a sandbox's Processes.
func (s *Sandboxes) Process(ctx context.Context, id driver.ID, process string) (*Process, error) {
	all, err := s.Processes(ctx, id)
	if err != nil {
		return nil, err
	}
	if at := slices.IndexFunc(all, func(p *Process) bool { return p.id == process }); at >= 0 {
		return all[at], nil
	}
	return nil, status.Errorf(codes.NotFound,
		"the sandbox has no process %.80q; it keeps the latest %d that have ended, and none from before the server's start", process, mostEnded)
}
