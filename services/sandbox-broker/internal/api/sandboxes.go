package api

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	keyv1 "github.com/runmesh/runmesh/gen/go/runmesh/key/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/command"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/direct"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// countTimeout keeps a provider that is silent from holding back the others' counts.
const countTimeout = 10 * time.Second

// Sandboxes is the SandboxService.
type Sandboxes struct {
	sandboxv1.UnimplementedSandboxServiceServer

	Direct *direct.Sandboxes
	Runner *command.Runner
}

// named returns the caller's sandbox that a request is about.
func named(ctx context.Context, request interface{ GetId() string }) driver.ID {
	return driver.ID{Tenant: auth.Caller(ctx).Tenant, Name: request.GetId()}
}

// CreateSandbox implements the SandboxService.
func (s *Sandboxes) CreateSandbox(ctx context.Context, request *sandboxv1.CreateSandboxRequest) (*sandboxv1.CreateSandboxResponse, error) {
	if err := s.Runner.Node.Room(); err != nil {
		return nil, err
	}
	sandbox, err := s.Direct.Create(ctx, auth.Caller(ctx).Tenant, request)
	return &sandboxv1.CreateSandboxResponse{Sandbox: sandbox}, toStatus(err)
}

// GetSandbox implements the SandboxService.
func (s *Sandboxes) GetSandbox(ctx context.Context, request *sandboxv1.GetSandboxRequest) (*sandboxv1.GetSandboxResponse, error) {
	record, err := s.Direct.Get(ctx, named(ctx, request))
	if err != nil {
		return nil, err
	}
	return &sandboxv1.GetSandboxResponse{Sandbox: record.Value.GetSandbox()}, nil
}

// ListSandboxes implements the SandboxService.
func (s *Sandboxes) ListSandboxes(ctx context.Context, request *sandboxv1.ListSandboxesRequest) (*sandboxv1.ListSandboxesResponse, error) {
	all := s.Direct.List(ctx, auth.Caller(ctx).Tenant, request, pageStart(request))
	page, next, err := pageOf(request, all, (*brokerv1.SandboxRecord).GetSandbox)
	return &sandboxv1.ListSandboxesResponse{Sandboxes: page, NextPageToken: next}, err
}

// ExtendSandbox implements the SandboxService.
func (s *Sandboxes) ExtendSandbox(ctx context.Context, request *sandboxv1.ExtendSandboxRequest) (*sandboxv1.ExtendSandboxResponse, error) {
	sandbox, err := s.Direct.Extend(ctx, named(ctx, request), request.GetLifetime())
	return &sandboxv1.ExtendSandboxResponse{Sandbox: sandbox}, err
}

// KillSandbox implements the SandboxService.
func (s *Sandboxes) KillSandbox(ctx context.Context, request *sandboxv1.KillSandboxRequest) (*sandboxv1.KillSandboxResponse, error) {
	return &sandboxv1.KillSandboxResponse{}, s.Direct.Kill(ctx, named(ctx, request))
}

// KillSandboxes implements the SandboxService.
func (s *Sandboxes) KillSandboxes(ctx context.Context, request *sandboxv1.KillSandboxesRequest) (*sandboxv1.KillSandboxesResponse, error) {
	if !request.GetAll() && request.GetProvider() == "" && len(request.GetLabels()) == 0 {
		return nil, status.Error(codes.InvalidArgument, "give provider or labels, or set all to true to kill every sandbox")
	}
	return s.Direct.KillAll(ctx, auth.Caller(ctx).Tenant, request)
}

// ListSandboxProviders implements the SandboxService.
func (s *Sandboxes) ListSandboxProviders(ctx context.Context, _ *sandboxv1.ListSandboxProvidersRequest) (*sandboxv1.ListSandboxProvidersResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, countTimeout)
	defer cancel()
	settings, reply := s.Runner.Node.Config.Sandboxes, &sandboxv1.ListSandboxProvidersResponse{}
	var counting sync.WaitGroup
	for _, name := range slices.Sorted(maps.Keys(s.Runner.Drivers)) {
		provider := s.Runner.Drivers[name]
		info := &sandboxv1.SandboxProvider{
			Name: name, IsDefault: name == settings.Default, Isolated: provider.Capabilities().Isolated,
			Quota: int32(settings.Quotas[name]),
		}
		if auth.Caller(ctx).Role == keyv1.Role_ROLE_OPERATOR {
			info.Running = new(int32(s.Runner.Running(name)))
		}
		if info.GetIsolated() || settings.AllowLocal {
			reply.Providers = append(reply.Providers, info)
			counting.Go(func() { count(ctx, provider, info) })
		}
	}
	counting.Wait()
	return reply, nil
}

func count(ctx context.Context, provider driver.Driver, info *sandboxv1.SandboxProvider) {
	ids, err := provider.List(ctx)
	if err != nil {
		info.Error = strings.ToValidUTF8(err.Error(), "")
		return
	}
	info.Count = int32(len(slices.DeleteFunc(ids, func(id driver.ID) bool { return id.Tenant != auth.Caller(ctx).Tenant })))
}
