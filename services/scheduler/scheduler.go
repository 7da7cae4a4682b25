// Package scheduler is the service that decides what each run does next, and journals it.
package scheduler

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"

	"google.golang.org/grpc"

	agentv1 "github.com/runmesh/runmesh/gen/go/runmesh/agent/v1"
	approvalv1 "github.com/runmesh/runmesh/gen/go/runmesh/approval/v1"
	conversationv1 "github.com/runmesh/runmesh/gen/go/runmesh/conversation/v1"
	filev1 "github.com/runmesh/runmesh/gen/go/runmesh/file/v1"
	historyv1 "github.com/runmesh/runmesh/gen/go/runmesh/history/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	workflowv1 "github.com/runmesh/runmesh/gen/go/runmesh/workflow/v1"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/node"
	"github.com/runmesh/runmesh/services/internal/quota"
	"github.com/runmesh/runmesh/services/internal/replica"
	"github.com/runmesh/runmesh/services/internal/topology"
	"github.com/runmesh/runmesh/services/scheduler/internal/api"
	"github.com/runmesh/runmesh/services/scheduler/internal/catalog"
	"github.com/runmesh/runmesh/services/scheduler/internal/chore"
	"github.com/runmesh/runmesh/services/scheduler/internal/index"
	"github.com/runmesh/runmesh/services/scheduler/internal/launch"
)

// Config is what a scheduler runs with.
type Config struct {
	Node *node.Node
	// ModelGateway and SandboxBroker are those services' gRPC addresses.
	ModelGateway  string
	SandboxBroker string
	// Selective makes a scheduler that advances only the runs started through it and the one that
	// Resume names, with their children. The others may need another config, and are left for
	// another scheduler, as are triggers and retention.
	Selective bool
	Resume    string
}

// service is the parts of a running scheduler.
type service struct {
	Config

	// serving ends when the scheduler is told to stop, and draining once it has drained.
	serving, draining context.Context
	tasks             sync.WaitGroup
	// registrations add the gRPC services.
	registrations []func(*grpc.Server)

	gateway, broker *replica.Set
	journal         *journal.Journal
	catalog         *catalog.Catalog
	index           *index.Index
	launcher        *launch.Launcher
	chores          *chore.Doer
	runs            *api.Runs
	// admitted has the ids of the runs that a selective scheduler advances.
	admitted sync.Map
}

// Run serves until ctx ends, and then drains.
func Run(ctx context.Context, config Config) (err error) {
	s := &service{Config: config}
	if s.gateway, err = config.Node.Reach(node.ModelGateway, config.ModelGateway); err != nil {
		return err
	}
	defer s.gateway.Close()
	if s.broker, err = config.Node.Reach(node.SandboxBroker, config.SandboxBroker); err != nil {
		return err
	}
	defer s.broker.Close()
	// A stop that comes during the start is a clean one, so it does not cut the start short.
	starting := context.WithoutCancel(ctx)
	if err := s.openStores(starting); err != nil {
		return err
	}
	defer s.index.Close()

	var stop, drained context.CancelFunc
	s.serving, stop = context.WithCancel(ctx)
	defer stop()
	s.draining, drained = s.Node.Draining(s.serving)
	defer s.tasks.Wait()
	defer drained()

	drive, err := s.addRunner(starting)
	if err != nil {
		return err
	}
	for _, add := range []func(context.Context) error{s.addAPI, s.addWorkers, s.addTriggers, s.addRetention} {
		if err := add(starting); err != nil {
			stop()
			return err
		}
	}
	s.keepRunning(s.draining, "index", s.index.Follow)
	var driving sync.WaitGroup
	driving.Go(drive)
	defer driving.Wait()
	defer stop()
	return s.Node.Serve(s.serving, func(server *grpc.Server) {
		for _, register := range s.registrations {
			register(server)
		}
	})
}

func (s *service) openStores(ctx context.Context) (err error) {
	n := s.Node
	if err := topology.Mark(ctx, n.JetStream, topology.MeshKey, n.Keys.Signer().DID); err != nil {
		return fmt.Errorf("marking the journal: %w", err)
	}
	if s.journal, err = journal.Open(ctx, n.JetStream); err != nil {
		return err
	}
	s.journal.Seal = n.Keys.Signer().Seal
	if s.catalog, err = catalog.Open(ctx, n.JetStream, n.Config.Limits); err != nil {
		return err
	}
	if s.index, err = index.Open(ctx, filepath.Join(n.DataDir, "index.db"), s.journal); err != nil {
		return err
	}
	s.measure()
	s.launcher = &launch.Launcher{
		Journal: s.journal, Catalog: s.catalog, Limits: n.Config.Limits, Quotas: n.Gate().Quotas, Unfinished: s.index.Unfinished,
		Active:   quota.NewPool(n.Config.Capacity.ActiveRuns, "runs being worked on", "active_runs"),
		Identify: n.Keys.Signer().Identify, Redactor: n.Redactor(), Custody: brokerv1.NewCustodyServiceClient(s.broker), Token: n.Keys.ServiceToken(),
	}
	return nil
}

// keepRunning starts a background task that lasts as long as ctx.
func (s *service) keepRunning(ctx context.Context, name string, task func(context.Context) error) {
	s.tasks.Go(func() { s.Node.KeepRunning(ctx, name, task) })
}

func (s *service) addAPI(context.Context) error {
	n := s.Node
	s.runs = &api.Runs{
		Journal: s.journal, Launcher: s.launcher, Runner: s.chores.Runner, Index: s.index, Files: filev1.NewFileServiceClient(s.broker),
		Limits: n.Config.Limits, Redactor: n.Redactor(), Room: n.Room, Serving: s.serving, Starting: s.admit,
	}
	reader := &api.Reader{Journal: s.journal, Scanner: s.journal.Scanner(), Catalog: s.catalog, Limits: n.Config.Limits, Redactor: n.Redactor()}
	s.registrations = append(s.registrations, func(server *grpc.Server) {
		workflowv1.RegisterWorkflowServiceServer(server, &api.Workflows{Catalog: s.catalog, Room: n.Room})
		api.RegisterKeys(server, n.Gate(), s.journal)
		runv1.RegisterRunServiceServer(server, s.runs)
		agentv1.RegisterAgentServiceServer(server, &api.Agents{Reader: reader})
		historyv1.RegisterHistoryServiceServer(server, &api.History{Reader: reader, Launcher: s.launcher, Rules: n.Config.Redact.Rules()})
		conversationv1.RegisterConversationServiceServer(server, &api.Conversations{Chores: s.chores, Redactor: n.Redactor()})
		approvalv1.RegisterApprovalServiceServer(server, &api.Approvals{
			Journal: s.journal, Runner: s.chores.Runner, Index: s.index, Limits: n.Config.Limits, Redactor: n.Redactor(),
		})
	})
	return nil
}
