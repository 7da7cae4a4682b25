package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/egress"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/proxy"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/secret"
)

var errUnenforced = authorError{fault.Failed, errors.New(
	"this sandbox provider cannot enforce sandbox.network; use the native provider, or write allow-all")}

// newSession gives a sandbox its network, and gathers the variables of its commands.
func (r *Runner) newSession(ctx context.Context, open lease, id driver.ID, spec *brokerv1.Sandbox) (*Session, error) {
	way, err := r.connect(ctx, open, id, spec.GetNetwork())
	if err != nil {
		return nil, err
	}
	values, secrets, err := r.proxies.Secrets.ForEnv(ctx, id.Tenant, spec.GetSecrets())
	if errors.As(err, new(secret.NotFoundError)) || errors.As(err, new(secret.InvalidError)) {
		return nil, authorError{fault.Failed, fmt.Errorf("sandbox.secrets: %w", err)}
	} else if err != nil {
		return nil, err
	}
	s := &Session{lease: open, runner: r, id: id, env: map[string]string{}, proxy: way, secrets: secrets}
	if way != nil {
		maps.Copy(s.env, way.Env())
	}
	maps.Copy(s.env, spec.GetEnv())
	maps.Copy(s.env, values)
	return s, nil
}

// connect returns the sandbox's proxy, which lasts until that stops, or nil if it needs none.
func (r *Runner) connect(ctx context.Context, open lease, id driver.ID, network *sandboxv1.Network) (*proxy.Proxy, error) {
	sandbox, enclosed := open.Sandbox.(proxy.Sandbox)
	switch {
	case !enclosed && network != nil && !allowsAll(network):
		return nil, errUnenforced
	case !enclosed || len(network.GetAllow())+len(network.GetAllowSubnets()) == 0:
		return nil, nil
	}
	open.slot.mu.Lock()
	defer open.slot.mu.Unlock()
	if open.slot.sandbox != open.Sandbox {
		return nil, driver.ErrStopped
	}
	if open.slot.proxy != nil {
		return open.slot.proxy, nil
	}
	policy := &egress.Policy{}
	err := policy.SetSubnets(network.GetAllowSubnets(), network.GetDenySubnets())
	for _, rule := range network.GetAllow() {
		err = cmp.Or(err, policy.Allow(rule.GetHost(), rule.GetHeaders()))
	}
	if err != nil {
		return nil, authorError{fault.Failed, fmt.Errorf("sandbox.network: %w", err)}
	}
	open.slot.proxy, err = r.proxies.Open(ctx, sandbox, id, policy)
	return open.slot.proxy, err
}

func allowsAll(network *sandboxv1.Network) bool {
	rules := network.GetAllow()
	return len(rules) == 1 && rules[0].GetHost() == egress.AnyHost && len(rules[0].GetHeaders())+len(network.GetDenySubnets()) == 0
}

// scrub takes the secrets of the environment out of a command's output. The caller flushes that
// once the command has exited.
func (s *Session) scrub(command *driver.Command) (flush func() error) {
	if len(s.secrets) == 0 {
		return func() error { return nil }
	}
	scrubber := s.secrets.Scrubber()
	stdout, stderr := scrubber.Stream(cmp.Or(command.Stdout, io.Discard)), scrubber.Stream(cmp.Or(command.Stderr, io.Discard))
	command.Stdout, command.Stderr = stdout, stderr
	return func() error { return cmp.Or(stdout.Flush(), stderr.Flush()) }
}

// refusals returns what the sandbox was refused since a command last asked.
func (s *Session) refusals() (all []*eventv1.SandboxRefused) {
	if s.proxy == nil {
		return nil
	}
	// A command can put a secret of its environment in a host's name, which is kept in lower case.
	var lowered secret.Set
	for _, known := range s.secrets {
		lowered = append(lowered, secret.Secret{Info: known.Info, Value: strings.ToLower(known.Value)})
	}
	scrub := lowered.Scrubber().Text
	for _, refusal := range s.proxy.TakeRefusals() {
		all = append(all, &eventv1.SandboxRefused{Host: scrub(refusal.Host), Reason: scrub(refusal.Reason), Count: refusal.Count})
	}
	return all
}
