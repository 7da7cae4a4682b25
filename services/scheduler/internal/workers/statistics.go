package workers

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	workerv1 "github.com/runmesh/runmesh/gen/go/runmesh/worker/v1"
	"github.com/runmesh/runmesh/services/internal/auth"
)

const defaultPage, largestPage = 100, 1000

// ListQueues lists the caller's queues that are in use, with the workers of this scheduler.
func (h *Hub) ListQueues(ctx context.Context, request *workerv1.ListQueuesRequest) (*workerv1.ListQueuesResponse, error) {
	tenant := auth.Caller(ctx).Tenant
	names, err := h.queues.names(ctx, tenant)
	if err != nil {
		return nil, err
	}
	workers := h.workersOf(tenant)
	names = slices.AppendSeq(names, maps.Keys(workers))
	slices.Sort(names)

	reply, size := &workerv1.ListQueuesResponse{}, min(cmp.Or(int(request.GetPageSize()), defaultPage), largestPage)
	for _, name := range slices.Compact(names) {
		if name <= request.GetPageToken() {
			continue
		}
		queue, err := h.queues.measure(ctx, tenant, name)
		if err != nil {
			return nil, err
		}
		if queue.Workers = workers[name]; queue.GetWaiting() == 0 && len(queue.GetWorkers()) == 0 {
			continue
		}
		if len(reply.GetQueues()) == size {
			reply.NextPageToken = reply.GetQueues()[size-1].GetName()
			break
		}
		for _, worker := range queue.GetWorkers() {
			queue.Running += worker.GetRunning()
		}
		reply.Queues = append(reply.Queues, queue)
	}
	return reply, nil
}

// workersOf returns a tenant's workers by queue.
func (h *Hub) workersOf(tenant string) map[string][]*workerv1.Worker {
	h.mu.Lock()
	sessions := slices.Collect(maps.Values(h.sessions))
	h.mu.Unlock()
	slices.SortFunc(sessions, func(a, b *session) int {
		return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.worker.ID, b.worker.ID))
	})
	workers := map[string][]*workerv1.Worker{}
	for _, s := range sessions {
		if s.worker.Tenant == tenant {
			workers[s.queue] = append(workers[s.queue], s.describe())
		}
	}
	return workers
}

func (s *session) describe() *workerv1.Worker {
	s.mu.Lock()
	defer s.mu.Unlock()
	return &workerv1.Worker{
		Id: s.worker.ID, Name: s.name, Queue: s.queue, Capacity: int32(s.capacity), Running: int32(s.busy),
		HeartbeatTime: timestamppb.New(s.heard), Connected: s.ctx.Err() == nil, Draining: s.draining,
	}
}
