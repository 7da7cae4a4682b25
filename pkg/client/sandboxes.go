package client

import (
	"context"
	"iter"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
)

// DirectSandbox is a sandbox that belongs to no run. It lasts until it is killed or its lifetime
// ends. Its files survive a restart of the server, and its processes do not.
//
// A path is absolute, or starts from /workspace.
type DirectSandbox struct {
	ID     string
	client *Client
}

// CreateSandbox starts a sandbox. A nil request asks for the server's defaults.
func (c *Client) CreateSandbox(ctx context.Context, request *sandboxv1.CreateSandboxRequest) (DirectSandbox, error) {
	reply, err := c.sandboxes.CreateSandbox(ctx, request)
	return c.Sandbox(reply.GetSandbox().GetId()), err
}

// Sandbox returns the sandbox with an id, whichever client made it. It makes no call.
func (c *Client) Sandbox(id string) DirectSandbox {
	return DirectSandbox{id, c}
}

// SandboxFilter chooses sandboxes. The zero value lists all of the tenant's.
type SandboxFilter struct {
	Provider string
	// Labels must each be there with that value.
	Labels map[string]string
	// All lets [Client.KillSandboxes] go ahead with no provider and no labels.
	All bool
}

// Sandboxes yields the sandboxes for direct use. An error ends the sequence.
func (c *Client) Sandboxes(ctx context.Context, filter SandboxFilter) iter.Seq2[*sandboxv1.Sandbox, error] {
	return pages(func(token string) ([]*sandboxv1.Sandbox, string, error) {
		reply, err := c.sandboxes.ListSandboxes(ctx, &sandboxv1.ListSandboxesRequest{Provider: filter.Provider, Labels: pairs(filter.Labels), PageToken: token})
		return reply.GetSandboxes(), reply.GetNextPageToken(), err
	})
}

// KillSandboxes kills those that match. The reply has the ones that a provider failed to delete.
func (c *Client) KillSandboxes(ctx context.Context, filter SandboxFilter) (*sandboxv1.KillSandboxesResponse, error) {
	return c.sandboxes.KillSandboxes(ctx, &sandboxv1.KillSandboxesRequest{Provider: filter.Provider, Labels: pairs(filter.Labels), All: filter.All})
}

// SandboxProviders returns each provider with its counts, or with why it gave none.
func (c *Client) SandboxProviders(ctx context.Context) ([]*sandboxv1.SandboxProvider, error) {
	reply, err := c.sandboxes.ListSandboxProviders(ctx, &sandboxv1.ListSandboxProvidersRequest{})
	return reply.GetProviders(), err
}

// Get returns the sandbox as it is now, and fails with NotFound once it is gone.
func (s DirectSandbox) Get(ctx context.Context) (*sandboxv1.Sandbox, error) {
	reply, err := s.client.sandboxes.GetSandbox(ctx, &sandboxv1.GetSandboxRequest{Id: s.ID})
	return reply.GetSandbox(), err
}

// Extend gives the sandbox a new lifetime, from now.
func (s DirectSandbox) Extend(ctx context.Context, lifetime time.Duration) (*sandboxv1.Sandbox, error) {
	reply, err := s.client.sandboxes.ExtendSandbox(ctx, &sandboxv1.ExtendSandboxRequest{Id: s.ID, Lifetime: durationpb.New(lifetime)})
	return reply.GetSandbox(), err
}

// Kill ends the sandbox's processes and deletes its files.
func (s DirectSandbox) Kill(ctx context.Context) error {
	_, err := s.client.sandboxes.KillSandbox(ctx, &sandboxv1.KillSandboxRequest{Id: s.ID})
	return err
}
