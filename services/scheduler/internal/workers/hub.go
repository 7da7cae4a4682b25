// Package workers hands the calls of workers' tools to the processes that serve their queues.
//
// A call that finds no free worker waits as a ticket in a JetStream work queue, until a worker's stream
// has a place and takes it. Either way the journal records that this stream has the call, before it is
// sent. So whatever is lost afterwards, the worker's next stream settles whether the call arrived.
package workers

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	workerv1 "github.com/runmesh/runmesh/gen/go/runmesh/worker/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/filestore"
	"github.com/runmesh/runmesh/services/internal/replica"
	"github.com/runmesh/runmesh/services/internal/signer"
	"github.com/runmesh/runmesh/services/internal/topology"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
)

// beatsInTimeout is how many heartbeats a worker must miss to count as gone.
const beatsInTimeout = 5

// Runs is what a hub needs of the runs that make calls.
type Runs interface {
	// Assign journals that a stream has an attempt, and reports whether that was still waiting. If
	// so, the hub is about to be asked to perform it.
	Assign(ctx context.Context, ticket *effectv1.Ticket, worker string) (bool, error)
	// InFlight returns the attempts that a run waits for, as the journal has it now.
	InFlight(ctx context.Context, tenant, run string) ([]machine.Call, error)
	// Record commits a result, unless its run has moved past the attempt.
	Record(ctx context.Context, result machine.Result) error
}

// Config is what a hub works with.
type Config struct {
	JetStream        jetstream.JetStream
	Runs             Runs
	HeartbeatTimeout time.Duration
	// Broker waits for the one that has a sandbox. That is called with Token, the services' own.
	Broker func(context.Context, *machine.Home) (*replica.Replica, error)
	Token  string
	// Signer gives a capability to each visit.
	Signer *signer.Signer
	// ResultLimit bounds the JSON text of a result.
	ResultLimit units.Size
	// Serving ends when the scheduler is told to stop, and Draining once it has drained.
	Serving, Draining context.Context
	// KeepRunning repeats a task that fails, until ctx ends.
	KeepRunning func(ctx context.Context, name string, task func(context.Context) error)
	Log         *slog.Logger
}

// Hub serves the workers that are connected to one scheduler.
type Hub struct {
	workerv1.UnimplementedWorkerServiceServer
	Config

	queues *queues
	files  *filestore.Reader
	nats   *nats.Conn

	mu sync.Mutex
	// sessions has each worker's latest, until the worker has left or its heartbeat has timed out.
	sessions map[workerKey]*session
	// serving has the same by their queues.
	serving map[queueKey][]*session
	// joined is closed and replaced whenever a session begins.
	joined chan struct{}
}

type workerKey struct {
	Tenant, ID string
}

type queueKey struct {
	tenant, name string
}

// Open returns a hub with no workers.
func Open(ctx context.Context, config Config) (*Hub, error) {
	stream, err := config.JetStream.Stream(ctx, topology.QueuesStream)
	if err != nil {
		return nil, fmt.Errorf("opening the workers' queues: %w", err)
	}
	files, err := filestore.Open(ctx, config.JetStream)
	if err != nil {
		return nil, err
	}
	return &Hub{
		Config: config, queues: &queues{js: config.JetStream, stream: stream}, files: files, nats: config.JetStream.Conn(),
		sessions: map[workerKey]*session{}, serving: map[queueKey][]*session{}, joined: make(chan struct{}),
	}, nil
}

func (h *Hub) heartbeatInterval() time.Duration {
	return h.HeartbeatTimeout / beatsInTimeout
}

// find returns a worker's latest session or nil, and a channel that is closed when that may change.
func (h *Hub) find(worker workerKey) (*session, <-chan struct{}) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.sessions[worker], h.joined
}

// join makes a session its worker's latest, unless it was overtaken by one that began later.
func (h *Hub) join(s *session) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if earlier := h.sessions[s.worker]; earlier != nil {
		if earlier.number >= s.number {
			return false
		}
		earlier.end(errReplaced)
		h.remove(earlier)
	}
	queue := queueKey{s.worker.Tenant, s.queue}
	h.sessions[s.worker], h.serving[queue] = s, append(h.serving[queue], s)
	close(h.joined)
	h.joined = make(chan struct{})
	return true
}

func (h *Hub) forget(s *session) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.sessions[s.worker] == s {
		h.remove(s)
	}
}

// remove needs the lock.
func (h *Hub) remove(s *session) {
	delete(h.sessions, s.worker)
	queue := queueKey{s.worker.Tenant, s.queue}
	if h.serving[queue] = slices.DeleteFunc(h.serving[queue], func(other *session) bool { return other == s }); len(h.serving[queue]) == 0 {
		delete(h.serving, queue)
	}
}

// attemptID names an attempt to workers and in its queue, as its run's id, a dot and a digest.
func attemptID(ticket *effectv1.Ticket) string {
	sum := sha256.Sum256([]byte(strconv.Itoa(int(ticket.GetCall().GetAttempt())) + " " + ticket.GetCall().GetId()))
	return ticket.GetRunId() + "." + hex.EncodeToString(sum[:16])
}

// assignment is an attempt and the stream that the journal gives it to.
type assignment struct {
	Worker     workerKey
	Connection int64
	Attempt    string
}

func assignmentOf(call machine.Call) assignment {
	id, number, _ := strings.Cut(call.Worker.Worker, "/")
	connection, _ := strconv.ParseInt(number, 10, 64)
	return assignment{workerKey{call.Ticket.GetTenant(), id}, connection, attemptID(call.Ticket)}
}
