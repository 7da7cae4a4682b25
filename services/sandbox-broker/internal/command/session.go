package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/modelport"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/proxy"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/secret"
)

// closedMemory outlasts a request that was on its way when its run ended.
const closedMemory = time.Minute

// Session is one call's use of a sandbox.
type Session struct {
	lease
	runner *Runner
	order  *order
	env    map[string]string
	// proxy is nil for a sandbox that has none.
	proxy *proxy.Proxy
	// given are the secrets in env. secrets has those too that a provider adds to requests.
	given, secrets secret.Set
	// syncsLater is set when the files will be made durable at the session's end.
	syncsLater bool
}

// Use does some work in a sandbox, which it starts if need be and gives its attachments.
func (r *Runner) Use(ctx context.Context, id driver.ID, spec *brokerv1.Sandbox, work func(*Session) error) error {
	var o *order
	err := r.UntilStored(ctx, id, func() (err error) {
		o, err = r.newOrder(ctx, id, spec)
		return err
	})
	if err != nil {
		return err
	}
	if err = r.use(ctx, o, work); diskFull(err) && !o.GetDirect() {
		r.awaitRoom(ctx, id, o.driver, err)
	}
	return err
}

func (r *Runner) use(ctx context.Context, o *order, work func(*Session) error) error {
	var open lease
	err := r.UntilStored(ctx, o.id, func() (err error) {
		open, err = r.leaseWithin(ctx, o)
		return err
	})
	if err != nil {
		return err
	}
	defer r.pool.release(open)
	if err := o.driver.CheckRoom(0); err != nil {
		return err
	}
	var session *Session
	err = r.UntilStored(ctx, o.id, func() error { return r.attach(ctx, open, o.id.Tenant, o.GetAttachments()) })
	if err == nil {
		session, err = r.newSession(ctx, open, o)
	}
	if err == nil {
		err = work(session)
	}
	if err != nil {
		return open.blame(err)
	}
	return nil
}

// newSession gives a sandbox its network and its screen, and gathers the variables of its commands.
func (r *Runner) newSession(ctx context.Context, open lease, o *order) (*Session, error) {
	way, err := r.connect(ctx, open, o)
	if err != nil {
		return nil, err
	}
	values, secrets, err := r.Proxies.Secrets.ForEnv(ctx, o.id.Tenant, o.GetSecrets())
	if err != nil {
		return nil, aboutSecrets("sandbox.secrets", err)
	}
	s := &Session{lease: open, runner: r, order: o, env: map[string]string{}, proxy: way, given: secrets, secrets: slices.Concat(secrets, o.lent)}
	if way != nil {
		maps.Copy(s.env, way.Env())
	}
	maps.Copy(s.env, o.GetEnv())
	maps.Copy(s.env, values)
	if o.GetDesktop() {
		values, err = r.PrepareDesktop(ctx, s)
		maps.Copy(s.env, values)
	}
	return s, err
}

// Visit is Use for a request with no ticket. No release stops one that comes just after its sandbox
// was closed, so it closes the sandbox that it has then made anew.
func (r *Runner) Visit(ctx context.Context, id driver.ID, spec *brokerv1.Sandbox, work func(*Session) error) error {
	err := r.Use(ctx, id, spec, work)
	if _, closed := r.pool.closed.Load(id); closed {
		return cmp.Or(r.Close(context.WithoutCancel(ctx), id, spec.GetProvider()), err)
	}
	return err
}

// Run runs a command with the sandbox's variables, syncs its files and stores its output folder. The
// exit has its code and its attachments.
func (s *Session) Run(ctx context.Context, command driver.Command) (*brokerv1.Exit, error) {
	return s.run(ctx, command, nil, nil)
}

func (s *Session) run(ctx context.Context, command driver.Command, caller *gatewayv1.Caller, meter *modelport.Meter) (*brokerv1.Exit, error) {
	command.Env = s.variables(command)
	finish := s.scrub(&command)
	exit, err := s.runner.exec(ctx, s.lease, command, caller, meter)
	err = finish(err)
	if errors.Is(err, driver.ErrTimeout) {
		err = authorError{fault.Timeout, fmt.Errorf("the command did not end within its time-out of %s", command.Timeout)}
	}
	if errors.As(err, new(authorError)) || errors.As(err, new(driver.ExhaustedError)) {
		// A run can go on after a command was killed at a limit, with the files that it left.
		return nil, cmp.Or(s.settle(ctx), err)
	} else if err != nil {
		return nil, err
	}
	defer s.clear(ctx, exit)
	if err := s.settle(ctx); err != nil {
		return nil, err
	}
	attachments, err := s.runner.collect(ctx, s.lease, s.order.id, exit.Output)
	return &brokerv1.Exit{Code: int32(exit.Code), Attachments: attachments}, err
}

func (s *Session) variables(command driver.Command) map[string]string {
	env := maps.Clone(s.env)
	maps.Copy(env, command.Env)
	return env
}

func (s *Session) settle(ctx context.Context) error {
	if s.syncsLater {
		return nil
	}
	return s.sync(ctx)
}

// HasDesktop reports whether the sandbox has a screen, which is then up.
func (s *Session) HasDesktop() bool {
	return s.order.GetDesktop()
}

// Look runs a command that changes nothing, and returns its exit code.
func (s *Session) Look(ctx context.Context, command driver.Command) (int, error) {
	exit, err := s.Exec(ctx, command)
	if err == nil {
		s.clear(ctx, exit)
	}
	return exit.Code, err
}

// clear removes an output folder. What it leaves is cleared when the sandbox next starts, or with it.
func (s *Session) clear(ctx context.Context, exit driver.Exit) {
	_ = s.RemoveAll(context.WithoutCancel(ctx), exit.Output)
}

// Alone does some work while no other work that was given to it runs in this sandbox.
func (s *Session) Alone(ctx context.Context, work func() error) error {
	select {
	case s.slot.editing <- struct{}{}:
		defer func() { <-s.slot.editing }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}
