package command

import (
	"context"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// Serve runs a process that outlives the call which starts it, with the sandbox's variables, and
// returns its exit code. Nothing that it started stays behind, and its output folder is dropped.
func (s *Session) Serve(ctx context.Context, command driver.Command) (int, error) {
	s.countServer(1)
	defer s.countServer(-1)
	command.Env, command.Sweep = s.variables(command), true
	finish := s.scrub(&command)
	exit, err := s.Exec(ctx, command)
	if err == nil {
		s.clear(ctx, exit)
	}
	return exit.Code, finish(err)
}

func (s *Session) countServer(change int) {
	s.slot.mu.Lock()
	defer s.slot.mu.Unlock()
	s.slot.servers += change
}
