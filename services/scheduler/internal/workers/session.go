package workers

import (
	"context"
	"sync"
	"time"

	workerv1 "github.com/runmesh/runmesh/gen/go/runmesh/worker/v1"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
)

// session is what a scheduler knows of a worker from one stream.
type session struct {
	worker      workerKey
	name, queue string
	// number is the stream's among its worker's.
	number   int64
	capacity int

	// ctx ends with the stream, and taking ends once the session is to get no more calls.
	ctx, taking context.Context
	end         context.CancelCauseFunc
	stopTaking  context.CancelFunc
	// freed, posted and settled each wake one goroutine: when a place is free, when the outbox has a
	// message, and when no attempt is needed any more.
	freed, posted, settled signal

	mu       sync.Mutex
	heard    time.Time
	draining bool
	// caughtUp is set while no call is known to wait in its queue.
	caughtUp bool
	attempts map[string]*attempt
	// busy counts the attempts that take a place, and needed those that were not released.
	busy, needed int
	outbox       []*workerv1.WorkResponse
}

// attempt is one that a worker holds, or has a place kept for.
type attempt struct {
	// reserved is set until the call is sent.
	reserved bool
	// ended is set once it takes no place, and released once its run has no more use for it.
	ended, released bool
	// done is closed when it has its result or is released, whichever is first.
	done   chan struct{}
	result machine.Result
}

type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func newSession(ctx context.Context, tenant string, hello *workerv1.Hello) *session {
	s := &session{
		worker: workerKey{tenant, hello.GetId()}, name: hello.GetName(), queue: hello.GetQueue(),
		number: hello.GetConnection(), capacity: int(hello.GetCapacity()),
		freed: make(signal, 1), posted: make(signal, 1), settled: make(signal, 1),
		heard: time.Now(), attempts: map[string]*attempt{},
	}
	s.ctx, s.end = context.WithCancelCause(ctx)
	s.taking, s.stopTaking = context.WithCancel(s.ctx)
	for _, id := range hello.GetRunning() {
		s.add(id)
	}
	for _, id := range hello.GetFinished() {
		s.vacate(id, s.add(id))
	}
	if hello.GetDraining() {
		s.drain()
	}
	return s
}

// add needs the lock, as do vacate, dismiss and post.
func (s *session) add(id string) *attempt {
	if s.attempts[id] == nil {
		s.attempts[id] = &attempt{done: make(chan struct{})}
		s.busy++
		s.needed++
	}
	return s.attempts[id]
}

func (s *session) vacate(id string, a *attempt) {
	if !a.ended {
		a.ended = true
		s.busy--
		s.freed.raise()
	}
	if a.released {
		delete(s.attempts, id)
	}
}

func (s *session) dismiss(id string, a *attempt) {
	if a.released {
		return
	}
	a.released = true
	a.settle(machine.Result{})
	if s.needed--; s.needed == 0 {
		s.settled.raise()
	}
	if !a.reserved {
		s.post(&workerv1.WorkResponse{Message: &workerv1.WorkResponse_Release{Release: &workerv1.Release{Id: id}}})
	}
	// A call that still runs keeps its place until the worker says that it has stopped.
	if a.reserved || a.ended {
		s.vacate(id, a)
	}
}

func (s *session) post(message *workerv1.WorkResponse) {
	s.outbox = append(s.outbox, message)
	s.posted.raise()
}

func (a *attempt) settle(result machine.Result) {
	select {
	case <-a.done:
	default:
		a.result = result
		close(a.done)
	}
}

func (s *session) takeOutbox() []*workerv1.WorkResponse {
	s.mu.Lock()
	defer s.mu.Unlock()
	messages := s.outbox
	s.outbox = nil
	return messages
}

func (s *session) freePlaces() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.capacity - s.busy
}

// reserve keeps a place for an attempt, unless the session has it already or takes no more.
func (s *session) reserve(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.taking.Err() != nil || s.attempts[id] != nil || s.busy >= s.capacity {
		return false
	}
	s.add(id).reserved = true
	return true
}

// handOver sends a call for which a place is kept, unless the stream has ended.
func (s *session) handOver(call *workerv1.Call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if a := s.attempts[call.GetId()]; a != nil && a.reserved && s.ctx.Err() == nil {
		a.reserved = false
		s.post(&workerv1.WorkResponse{Message: &workerv1.WorkResponse_Call{Call: call}})
	}
}

// unreserve gives up the place of a call that was not sent, so that it never will be.
func (s *session) unreserve(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if a := s.attempts[id]; a != nil && a.reserved {
		s.dismiss(id, a)
	}
}

// held returns an attempt that the worker was sent or has reported, or nil.
func (s *session) held(id string) *attempt {
	s.mu.Lock()
	defer s.mu.Unlock()
	if a := s.attempts[id]; a != nil && !a.reserved {
		return a
	}
	return nil
}

func (s *session) running(a *attempt) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !a.ended
}

// finish takes a result, or drops it if the attempt is not the worker's or is no longer needed.
func (s *session) finish(id string, result machine.Result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if a := s.attempts[id]; a != nil && !a.reserved {
		a.settle(result)
		s.vacate(id, a)
	}
}

// release reports whether the session had the attempt.
func (s *session) release(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := s.attempts[id]
	if a != nil {
		s.dismiss(id, a)
	}
	return a != nil
}

func (s *session) hear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.heard = time.Now()
}

func (s *session) lastHeard() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.heard
}

func (s *session) drain() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.draining = true
	s.stopTaking()
}

// idle reports whether no attempt is needed, and whether the worker has asked to stop.
func (s *session) idle() (idle, draining bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.needed == 0, s.draining
}
