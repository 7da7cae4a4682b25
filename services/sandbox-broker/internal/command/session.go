package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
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

// Session is one call's use of its run's sandbox.
type Session struct {
	lease
	runner *Runner
	id     driver.ID
	env    map[string]string
	// proxy is nil for a sandbox that has none.
	proxy *proxy.Proxy
	// secrets are those in env.
	secrets secret.Set
}

// Use does some work in a run's sandbox, which it starts if need be and gives its attachments.
func (r *Runner) Use(ctx context.Context, id driver.ID, spec *brokerv1.Sandbox, work func(*Session) error) error {
	provider, err := r.driver(spec.GetProvider())
	if err != nil {
		return err
	}
	if err = r.use(ctx, id, provider, spec, work); diskFull(err) {
		r.awaitRoom(ctx, id, provider, err)
	}
	return err
}

func (r *Runner) use(ctx context.Context, id driver.ID, provider driver.Driver, spec *brokerv1.Sandbox, work func(*Session) error) error {
	open, err := r.pool.lease(ctx, provider, id, driver.Spec{Limits: toLimits(spec.GetLimits())}, spec.GetUsed())
	if err != nil {
		return err
	}
	defer r.pool.release(id, open)
	if err := provider.CheckRoom(0); err != nil {
		return err
	}
	var session *Session
	err = r.untilStored(ctx, id, func() error { return r.attach(ctx, open, id.Tenant, spec.GetAttachments()) })
	if err == nil {
		session, err = r.newSession(ctx, open, id, spec)
	}
	if err == nil {
		err = work(session)
	}
	if err != nil {
		return open.blame(err)
	}
	return nil
}

// Visit is Use for a request with no ticket. No release stops one that comes just after its run has
// ended, so it closes the sandbox that it has then made anew.
func (r *Runner) Visit(ctx context.Context, id driver.ID, spec *brokerv1.Sandbox, work func(*Session) error) error {
	err := r.Use(ctx, id, spec, work)
	if _, closed := r.pool.closed.Load(id); closed {
		return cmp.Or(r.Close(context.WithoutCancel(ctx), id), err)
	}
	return err
}

// Run runs a command with the sandbox's variables, syncs its files and stores its output folder. The
// exit has its code and its attachments.
func (s *Session) Run(ctx context.Context, command driver.Command) (*brokerv1.Exit, error) {
	return s.run(ctx, command, nil, nil)
}

func (s *Session) run(ctx context.Context, command driver.Command, caller *gatewayv1.Caller, meter *modelport.Meter) (*brokerv1.Exit, error) {
	env := map[string]string{}
	maps.Copy(env, s.env)
	maps.Copy(env, command.Env)
	command.Env = env
	flush := s.scrub(&command)
	exit, err := s.runner.exec(ctx, s.lease, command, caller, meter)
	if err == nil {
		err = flush()
	}
	if errors.Is(err, driver.ErrTimeout) {
		err = authorError{fault.Timeout, fmt.Errorf("the command did not end within its time-out of %s", command.Timeout)}
	}
	if errors.As(err, new(authorError)) || errors.As(err, new(driver.ExhaustedError)) {
		// A run can go on after a command was killed at a limit, with the files that it left.
		return nil, cmp.Or(s.sync(ctx), err)
	} else if err != nil {
		return nil, err
	}
	defer s.clear(ctx, exit)
	if err := s.sync(ctx); err != nil {
		return nil, err
	}
	attachments, err := s.runner.collect(ctx, s.lease, s.id, exit.Output)
	return &brokerv1.Exit{Code: int32(exit.Code), Attachments: attachments}, err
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

// UntilStored repeats a transfer for as long as NATS fails it.
func (r *Runner) UntilStored(ctx context.Context, id driver.ID, transfer func() error) error {
	return r.untilStored(ctx, id, transfer)
}
