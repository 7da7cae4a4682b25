package workers

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/runmesh/runmesh/services/internal/topology"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
)

// adopt sees to the attempts that a worker brings from an earlier stream, until they are released
// or the stream ends. It cannot leave them to their runs, which may have ended meanwhile, or be
// driven by another scheduler.
func (h *Hub) adopt(s *session, ids []string) {
	byRun := map[string][]string{}
	for _, id := range ids {
		if run, _, _ := strings.Cut(id, "."); topology.ValidName(run) {
			byRun[run] = append(byRun[run], id)
		} else {
			s.release(id)
		}
	}
	var runs sync.WaitGroup
	for run, ids := range byRun {
		runs.Go(func() { h.adoptRun(s, run, ids) })
	}
	runs.Wait()
}

func (h *Hub) adoptRun(s *session, run string, ids []string) {
	wanted := map[string]machine.Call{}
	looked := persist(s.ctx, func() error {
		calls, err := h.Runs.InFlight(s.ctx, s.worker.Tenant, run)
		for _, call := range calls {
			if call.Worker != nil && assignmentOf(call).Worker == s.worker {
				wanted[attemptID(call.Ticket)] = call
			}
		}
		return err
	})
	if !looked {
		return
	}
	var attempts sync.WaitGroup
	for _, id := range ids {
		if call, found := wanted[id]; found {
			attempts.Go(func() { h.record(s, id, call) })
		} else {
			s.release(id)
		}
	}
	attempts.Wait()
}

// record commits an attempt's result and releases it, unless its run's driver does so first.
func (h *Hub) record(s *session, id string, call machine.Call) {
	a := s.held(id)
	if a == nil {
		return
	}
	result, ended := s.await(s.ctx, a, time.Now().Add(call.Worker.Timeout))
	if !ended || result.Value == nil && result.Failure == nil {
		return
	}
	if persist(s.ctx, func() error { return h.Runs.Record(s.ctx, withTicket(result, call)) }) {
		s.release(id)
	}
}

// persist reports whether a task succeeded before ctx ended. The runner logs why one fails.
func persist(ctx context.Context, task func() error) bool {
	for task() != nil {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(retryPause):
		}
	}
	return true
}
