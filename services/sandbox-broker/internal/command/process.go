package command

import (
	"context"
	"maps"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// Serve runs a process that outlives the call which starts it, with the sandbox's variables, and
// returns its exit code. Nothing that it started stays behind, and its output folder is dropped.
func (s *Session) Serve(ctx context.Context, command driver.Command) (int, error) {
	env := map[string]string{}
	maps.Copy(env, s.env)
	maps.Copy(env, command.Env)
	command.Env, command.Sweep = env, true
	flush := s.scrub(&command)
	exit, err := s.Exec(ctx, command)
	if err == nil {
		s.clear(ctx, exit)
		err = flush()
	}
	return exit.Code, err
}

// Flush makes what any process has changed in the sandbox survive power loss.
func (s *Session) Flush(ctx context.Context) error {
	return s.sync(ctx)
}
