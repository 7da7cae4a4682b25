// Package direct keeps the sandboxes that clients use with no run, and their processes.
package direct

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	"github.com/runmesh/runmesh/services/internal/replica"
	"github.com/runmesh/runmesh/services/internal/sandboxlimit"
	"github.com/runmesh/runmesh/services/internal/topology"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/checkpoint"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/command"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/records"
)

// Prefix starts the id of each.
const Prefix = "sbx_"

// Record is a stored sandbox. It is written before its files, and deleted before them.
type Record = records.Record[*brokerv1.SandboxRecord]

// Sandboxes has those of every tenant. Its errors for callers are gRPC statuses.
type Sandboxes struct {
	runner      *command.Runner
	checkpoints *checkpoint.Store
	shelf       *records.Shelf[*brokerv1.SandboxRecord]
	// life ends every process and timer.
	life context.Context
	// admitting is held from the count of a provider's sandboxes until the next one is among them.
	admitting sync.Mutex

	mu     sync.Mutex
	tables map[driver.ID]*table
	timers map[driver.ID]*time.Timer
}

// Open returns sandboxes whose processes end with ctx.
func Open(ctx context.Context, runner *command.Runner, checkpoints *checkpoint.Store) (*Sandboxes, error) {
	shelf, err := records.Open[*brokerv1.SandboxRecord](ctx, runner.Node.JetStream)
	if err != nil {
		return nil, err
	}
	s := &Sandboxes{
		runner: runner, checkpoints: checkpoints, shelf: shelf, life: ctx,
		tables: map[driver.ID]*table{}, timers: map[driver.ID]*time.Timer{},
	}
	return s, s.hearKills()
}

// Create returns once the sandbox is running. If it cannot start, nothing is left of it.
func (s *Sandboxes) Create(ctx context.Context, tenant string, request *sandboxv1.CreateSandboxRequest) (*sandboxv1.Sandbox, error) {
	record, err := s.describe(ctx, tenant, request)
	if err != nil {
		return nil, err
	}
	id := idOf(record)
	if err := s.admit(ctx, record); err != nil {
		return nil, err
	}
	fresh := proto.CloneOf(record.GetSpec())
	fresh.Used = false
	if err := s.runner.Visit(ctx, id, fresh, func(*command.Session) error { return nil }); err != nil {
		// The reconciler takes what this leaves.
		_ = s.remove(context.WithoutCancel(ctx), record)
		return nil, s.runner.Status(ctx, id, err)
	}
	s.arm(record)
	return record.GetSandbox(), nil
}

func (s *Sandboxes) describe(ctx context.Context, tenant string, request *sandboxv1.CreateSandboxRequest) (*brokerv1.SandboxRecord, error) {
	expiry, err := s.expiry(request.GetLifetime())
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(sandboxlimit.Check(request.GetLimits()), driver.Command{Interpreter: []string{"sh"}, Env: request.GetEnv()}.Check()); err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	var from *sandboxv1.Snapshot
	if request.GetFrom() != "" {
		if request.GetImage() != "" {
			return nil, status.Error(codes.InvalidArgument, "a snapshot brings its own image; give image or from, not both")
		}
		found, err := s.runner.Snapshots.Resolve(ctx, tenant, request.GetFrom())
		if err != nil {
			return nil, err
		}
		from = found.Value.GetSnapshot()
	}
	provider := cmp.Or(request.GetProvider(), from.GetProvider(), s.runner.Node.Config.Sandboxes.Default)
	return &brokerv1.SandboxRecord{
		Tenant: tenant,
		Sandbox: &sandboxv1.Sandbox{
			Id: replica.Held(Prefix, s.runner.Node.Replica), Provider: provider, Labels: request.GetLabels(), Image: request.GetImage(),
			SnapshotId: from.GetId(), Limits: request.GetLimits(), Desktop: request.GetDesktop(), CreateTime: timestamppb.Now(), ExpireTime: expiry,
		},
		Spec: &brokerv1.Sandbox{
			Provider: provider, Env: request.GetEnv(), Limits: request.GetLimits(), Network: request.GetNetwork(), Secrets: request.GetSecrets(),
			From: from.GetId(), Image: request.GetImage(), Desktop: request.GetDesktop(), Used: true, NoCheckpoints: true, Direct: true,
		},
	}, nil
}

func idOf(record *brokerv1.SandboxRecord) driver.ID {
	return driver.ID{Tenant: record.GetTenant(), Name: record.GetSandbox().GetId()}
}

// Get returns a sandbox that has not expired, or a NOT_FOUND status.
func (s *Sandboxes) Get(ctx context.Context, id driver.ID) (*Record, error) {
	if topology.ValidName(id.Name) {
		if found, err := s.shelf.Last(ctx, topology.DirectSubject(id.Tenant, id.Name)); err != nil || found != nil && !expired(found.Value) {
			return found, err
		}
	}
	return nil, status.Errorf(codes.NotFound, "there is no sandbox %.128q; it may have been killed, or have reached the end of its lifetime", id.Name)
}

// Filter chooses sandboxes.
type Filter interface {
	GetProvider() string
	// GetLabels has each as KEY=VALUE.
	GetLabels() []string
}

// List yields a tenant's sandboxes from after a record's sequence. An error is its last value.
func (s *Sandboxes) List(ctx context.Context, tenant string, filter Filter, after uint64) iter.Seq2[*Record, error] {
	return func(yield func(*Record, error) bool) {
		if provider := filter.GetProvider(); provider != "" {
			if err := s.runner.CheckProvider(provider); err != nil {
				yield(nil, err)
				return
			}
		}
		for record, err := range s.shelf.After(ctx, topology.DirectSubject(tenant, "*"), after) {
			if (err != nil || !expired(record.Value) && matches(record.Value.GetSandbox(), filter)) && !yield(record, err) {
				return
			}
		}
	}
}

func matches(sandbox *sandboxv1.Sandbox, filter Filter) bool {
	for _, label := range filter.GetLabels() {
		key, wanted, _ := strings.Cut(label, "=")
		if value, has := sandbox.GetLabels()[key]; !has || value != wanted {
			return false
		}
	}
	return filter.GetProvider() == "" || filter.GetProvider() == sandbox.GetProvider()
}

// Kill ends a sandbox's processes, and deletes its files.
func (s *Sandboxes) Kill(ctx context.Context, id driver.ID) error {
	record, err := s.Get(ctx, id)
	if err != nil {
		return err
	}
	return s.remove(ctx, record.Value)
}

// KillAll kills those that match. Each provider's go at their own pace.
func (s *Sandboxes) KillAll(ctx context.Context, tenant string, filter Filter) (*sandboxv1.KillSandboxesResponse, error) {
	byProvider := map[string][]*brokerv1.SandboxRecord{}
	for record, err := range s.List(ctx, tenant, filter, 0) {
		if err != nil {
			return nil, err
		}
		provider := record.Value.GetSandbox().GetProvider()
		byProvider[provider] = append(byProvider[provider], record.Value)
	}
	outcome := &sandboxv1.KillSandboxesResponse{Failures: map[string]string{}}
	var mu sync.Mutex
	var killing sync.WaitGroup
	for _, doomed := range byProvider {
		killing.Go(func() {
			for _, record := range doomed {
				id, err := record.GetSandbox().GetId(), s.remove(ctx, record)
				if mu.Lock(); err != nil {
					outcome.Failures[id] = strings.ToValidUTF8(err.Error(), "")
				} else {
					outcome.Killed = append(outcome.Killed, id)
				}
				mu.Unlock()
			}
		})
	}
	killing.Wait()
	return outcome, nil
}

func (s *Sandboxes) remove(ctx context.Context, record *brokerv1.SandboxRecord) error {
	id := idOf(record)
	if err := s.shelf.Delete(ctx, topology.DirectSubject(id.Tenant, id.Name)); err != nil {
		return err
	}
	s.tellHolder(ctx, record)
	return s.destroy(ctx, record)
}

// destroy ends all that this broker has of a sandbox whose record is gone.
func (s *Sandboxes) destroy(ctx context.Context, record *brokerv1.SandboxRecord) error {
	id := idOf(record)
	s.mu.Lock()
	if timer := s.timers[id]; timer != nil {
		timer.Stop()
	}
	processes := s.tables[id]
	delete(s.timers, id)
	delete(s.tables, id)
	s.mu.Unlock()
	processes.killAll()
	return errors.Join(s.runner.Close(ctx, id, record.GetSpec().GetProvider()), s.checkpoints.Release(ctx, id.Tenant, id.Name))
}
