package workers

import (
	"context"
	"maps"
	"slices"
	"strings"

	workerv1 "github.com/runmesh/runmesh/gen/go/runmesh/worker/v1"
	"github.com/runmesh/runmesh/services/internal/metrics"
)

// Measure adds the gauges of the mesh's queues, and of this scheduler's workers.
func (h *Hub) Measure(r *metrics.Registry) {
	r.Gauge("queue_waiting_calls", "Calls in the whole mesh that wait for a worker.", h.queues.reportWaiting, "tenant", "queue")
	r.Gauge("workers", "Workers that are connected.", h.sumOfWorkers(func(*workerv1.Worker) int32 { return 1 }), "tenant", "queue")
	r.Gauge("worker_capacity", "Calls that the connected workers can run at once.", h.sumOfWorkers((*workerv1.Worker).GetCapacity), "tenant", "queue")
	r.Gauge("worker_running_calls", "Calls that the connected workers are running.", h.sumOfWorkers((*workerv1.Worker).GetRunning), "tenant", "queue")
}

func (h *Hub) sumOfWorkers(amount func(*workerv1.Worker) int32) func(context.Context, metrics.Report) error {
	return func(_ context.Context, report metrics.Report) error {
		h.mu.Lock()
		sessions := slices.Collect(maps.Values(h.sessions))
		h.mu.Unlock()
		for _, s := range sessions {
			if worker := s.describe(); worker.GetConnected() {
				report(float64(amount(worker)), s.worker.Tenant, s.queue)
			}
		}
		return nil
	}
}

func (q *queues) reportWaiting(ctx context.Context, report metrics.Report) error {
	consumers := q.stream.ListConsumers(ctx)
	for info := range consumers.Info() {
		// The filter ends in TENANT.QUEUE.>
		if tokens := strings.Split(info.Config.FilterSubject, "."); len(tokens) > 3 {
			report(float64(info.NumPending)+float64(info.NumAckPending), tokens[len(tokens)-3], tokens[len(tokens)-2])
		}
	}
	return consumers.Err()
}
