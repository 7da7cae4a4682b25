package scheduler

import (
	"context"
	"time"

	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/services/scheduler/internal/chore"
	"github.com/runmesh/runmesh/services/scheduler/internal/conversation"
	"github.com/runmesh/runmesh/services/scheduler/internal/dispatch"
	"github.com/runmesh/runmesh/services/scheduler/internal/runner"
	"github.com/runmesh/runmesh/services/scheduler/internal/slots"
	"github.com/runmesh/runmesh/services/scheduler/internal/wake"
)

// takeover is how long the runs of a scheduler that has died wait for another.
const takeover = 2500 * time.Millisecond

// addRunner returns the function that advances runs until the scheduler is told to stop, and then
// commits the results of the calls in flight.
func (s *service) addRunner(ctx context.Context) (drive func(), err error) {
	n := s.Node
	wakes := wake.NewSource(n.JetStream, wake.Options{Patience: takeover, Ownership: takeover})
	s.chores = &chore.Doer{Launcher: s.launcher, Dispatcher: &dispatch.Dispatcher{
		Gateways: s.gateway, Brokers: s.broker, Cluster: n.Config.Cluster, Token: n.Keys.ServiceToken(), Signer: n.Keys.Signer(),
		Traces: n.Config.Telemetry.Traces,
	}}
	if s.chores.Slots, err = slots.Open(ctx, n.JetStream, s.chores.Grant); err != nil {
		return nil, err
	}
	if s.chores.Conversations, err = conversation.Open(ctx, n.JetStream); err != nil {
		return nil, err
	}
	r := runner.New(s.draining, runner.Config{
		Journal: s.journal, Dispatcher: s.chores.Dispatcher, Definition: s.catalog.ForRun, Chore: s.chores.Do,
		Advances: s.advances, Identify: n.Keys.Signer().Identify, Redactor: n.Redactor(), Place: s.chores.Dispatcher.Place,
		Active: s.launcher.Active, Timers: wakes, Limits: n.Config.Limits, Log: n.Log,
	})
	s.chores.Runner = r
	s.admit(s.Resume)
	s.tasks.Go(func() { wakes.KeepAlive(s.draining) })
	return func() {
		n.KeepRunning(s.serving, "wakes", func(ctx context.Context) error {
			return wakes.Deliver(ctx, func(w *wake.Wake) { r.Wake(w.Tenant, w.Run, w.Commit, w) })
		})
		r.Drain()
	}, nil
}

func (s *service) admit(run string) {
	if s.Selective && run != "" {
		s.admitted.Store(run, true)
	}
}

func (s *service) advances(run *runv1.Run) bool {
	_, itself := s.admitted.Load(run.GetId())
	_, root := s.admitted.Load(run.GetRootRunId())
	return !s.Selective || itself || root
}
