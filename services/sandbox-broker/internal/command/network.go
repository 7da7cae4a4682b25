package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/egress"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/proxy"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/secret"
)

// connect returns the sandbox's proxy, which lasts until that stops, or nil if it needs none.
func (r *Runner) connect(ctx context.Context, open lease, o *order) (*proxy.Proxy, error) {
	sandbox, enclosed := open.Sandbox.(proxy.Sandbox)
	if !enclosed {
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
	policy, err := parsePolicy(o.GetNetwork())
	if err == nil {
		open.slot.proxy, err = r.Proxies.Open(ctx, sandbox, o.id, policy)
	}
	return open.slot.proxy, err
}

func parsePolicy(network *sandboxv1.Network) (*egress.Policy, error) {
	policy := &egress.Policy{}
	err := policy.SetSubnets(network.GetAllowSubnets(), network.GetDenySubnets())
	for _, rule := range network.GetAllow() {
		err = cmp.Or(err, policy.Allow(rule.GetHost(), rule.GetHeaders()))
	}
	if err != nil {
		return nil, authorError{fault.Failed, fmt.Errorf("sandbox.network: %w", err)}
	}
	return policy, nil
}

// policyFor returns a policy for a provider to enforce, and the secrets that it is trusted with.
func (r *Runner) policyFor(ctx context.Context, tenant string, network *sandboxv1.Network) (*driver.Network, secret.Set, error) {
	if _, err := parsePolicy(network); network == nil || err != nil {
		return nil, nil, err
	}
	policy := &driver.Network{AllowSubnets: network.GetAllowSubnets(), DenySubnets: network.GetDenySubnets()}
	var lent secret.Set
	for _, rule := range network.GetAllow() {
		header, used, err := r.Proxies.Secrets.ExpandBasic(ctx, tenant, rule.GetHeaders())
		if err == nil {
			err = used.CheckPattern(rule.GetHost())
		}
		if err != nil {
			return nil, nil, aboutSecrets("sandbox.network", err)
		}
		values := map[string]string{}
		for name := range header {
			values[name] = header.Get(name)
		}
		policy.Allow, lent = append(policy.Allow, driver.HostRule{Host: rule.GetHost(), Headers: values}), append(lent, used...)
	}
	return policy, lent, nil
}

// aboutSecrets blames a key of the workflow for a secret that is missing or may not be used so.
func aboutSecrets(key string, err error) error {
	if errors.As(err, new(secret.NotFoundError)) || errors.As(err, new(secret.InvalidError)) {
		return authorError{fault.Failed, fmt.Errorf("%s: %w", key, err)}
	}
	return err
}

// scrub takes the session's secrets out of a command's output. The caller passes the command's error
// through finish, which writes the end of that output.
func (s *Session) scrub(command *driver.Command) (finish func(error) error) {
	if len(s.secrets) == 0 {
		return func(err error) error { return err }
	}
	scrubber := s.secrets.Scrubber()
	stdout, stderr := scrubber.Stream(cmp.Or(command.Stdout, io.Discard)), scrubber.Stream(cmp.Or(command.Stderr, io.Discard))
	command.Stdout, command.Stderr = stdout, stderr
	return func(err error) error {
		if err == nil {
			return cmp.Or(stdout.Flush(), stderr.Flush())
		}
		given := s.given.Scrubber()
		return cmp.Or(err, stdout.Cut(given), stderr.Cut(given))
	}
}

// Refusals returns what the sandbox was refused since a call last asked.
func (s *Session) Refusals() (all []*eventv1.SandboxRefused) {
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
