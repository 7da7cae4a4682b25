package scheduler

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	workerv1 "github.com/runmesh/runmesh/gen/go/runmesh/worker/v1"
	"github.com/runmesh/runmesh/services/scheduler/internal/chore"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
	"github.com/runmesh/runmesh/services/scheduler/internal/workers"
)

func (s *service) addWorkers(ctx context.Context) error {
	n := s.Node
	hub, err := workers.Open(ctx, workers.Config{
		Broker: s.chores.Dispatcher.BrokerOf, Token: n.Keys.ServiceToken(), Signer: n.Keys.Signer(),
		JetStream: n.JetStream, Runs: callers{s.chores}, Serving: s.serving, Draining: s.draining, KeepRunning: n.KeepRunning, Log: n.Log,
		HeartbeatTimeout: time.Duration(n.Config.Workers.HeartbeatTimeout), ResultLimit: n.Config.Limits.StepOutput,
	})
	if err != nil {
		return err
	}
	hub.Measure(n.Metrics)
	s.chores.Enqueue, s.chores.Dispatcher.Workers, s.chores.Runner.Claim = hub.Enqueue, hub, hub.Claim
	s.registrations = append(s.registrations, func(server *grpc.Server) { workerv1.RegisterWorkerServiceServer(server, hub) })
	s.keepRunning(s.draining, "workers", hub.AnswerPeers)
	return nil
}

// callers is the workers.Runs of a scheduler.
type callers struct {
	*chore.Doer
}

func (c callers) InFlight(ctx context.Context, tenant, run string) ([]machine.Call, error) {
	var calls []machine.Call
	_, err := c.Runner.Apply(ctx, tenant, run, func(state *machine.State, _ time.Time) ([]*eventv1.Event, error) {
		calls = state.Pending().Calls
		return nil, nil
	})
	switch status.Code(err) {
	case codes.OK:
		return calls, nil
	case codes.NotFound:
		return nil, nil
	default:
		return nil, err
	}
}

func (c callers) Record(ctx context.Context, result machine.Result) error {
	_, err := c.Do(ctx, machine.Chore{Report: &result})
	return err
}
