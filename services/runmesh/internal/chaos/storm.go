package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/runmesh/runmesh/services/internal/topology"
	"github.com/runmesh/runmesh/services/runmesh/internal/cluster"
	"github.com/runmesh/runmesh/services/runmesh/internal/mesh"
)

// storm makes the faults. They overlap, but each process has one at a time, and so has NATS as a whole,
// which needs two of its three servers.
type storm struct {
	*cluster.Cluster
	random *rand.Rand
	js     jetstream.JetStream
	// turns has a lock for each service's replica by its name, and one for NATS.
	turns map[string]*sync.Mutex
}

func newStorm(c *cluster.Cluster, random *rand.Rand) (*storm, error) {
	s := &storm{Cluster: c, random: random, turns: map[string]*sync.Mutex{}}
	for _, p := range c.Processes {
		s.turns[turnOf(p)] = &sync.Mutex{}
	}
	conn, err := nats.Connect(c.NATSURL, nats.MaxReconnects(-1), nats.PingInterval(time.Second), nats.ReconnectWait(100*time.Millisecond),
		// The default would print, perhaps after the verdict.
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	if err == nil {
		s.js, err = jetstream.New(conn)
	}
	return s, err
}

func turnOf(p *cluster.Process) string {
	if p.Kind == cluster.NATS {
		return p.Kind
	}
	return p.Name
}

// blow is one fault.
type blow struct {
	number int
	kind   string
	target *cluster.Process
	// leader has it fall on whichever NATS server leads the journal by then.
	leader bool
	length time.Duration
	// others are those that a partition cuts it off from.
	others []*cluster.Process
}

// plan draws the faults from the seed alone. Halfway, a quarter of them restart the processes one by one.
func (s *storm) plan(count int) []blow {
	faults := make([]blow, count)
	rolling := s.random.Perm(len(s.Processes))[:min(len(s.Processes), (count+2)/4)]
	for i := range faults {
		f := blow{number: i + 1, length: time.Second + time.Duration(s.random.IntN(50))*100*time.Millisecond}
		if turn := i - count/2; turn >= 0 && turn < len(rolling) {
			f.kind, f.target, f.length = "restart", s.Processes[rolling[turn]], 0
			faults[i] = f
			continue
		}
		victims := s.Of([]string{
			cluster.NATS, cluster.NATS, cluster.NATS, mesh.Scheduler, mesh.Scheduler, mesh.Scheduler,
			mesh.SandboxBroker, mesh.SandboxBroker, mesh.ModelGateway, mesh.EventFanout, mesh.APIGateway,
		}[s.random.IntN(11)])
		f.kind, f.target = []string{"kill", "freeze", "partition"}[i%3], victims[s.random.IntN(len(victims))]
		f.leader = f.target.Kind == cluster.NATS && s.random.IntN(3) > 0
		// Every seed has brokers that come back with an empty disk, and faults that outlast cluster.failover_after.
		if i%12 == 2 {
			f.kind, f.target, f.leader = "replace", s.Of(mesh.SandboxBroker)[s.random.IntN(2)], false
		} else if s.random.IntN(4) == 0 {
			f.length += 12 * time.Second
		}
		all := s.random.IntN(2) == 0
		f.others = slices.DeleteFunc(slices.Clone(s.Processes), func(*cluster.Process) bool { return !all && s.random.IntN(2) == 0 })
		faults[i] = f
	}
	return faults
}

// rage returns once every fault has been made and mended.
func (s *storm) rage(ctx context.Context, count int, pace time.Duration) error {
	calm, stop := context.WithCancel(ctx)
	defer stop()
	go s.supervise(calm)
	faults, ctx := errgroup.WithContext(ctx)
	for _, f := range s.plan(count) {
		if rest(ctx, pace) {
			faults.Go(func() error { return s.inflict(ctx, f) })
		}
	}
	if err := faults.Wait(); err != nil {
		return err
	}
	return s.Start(calm)
}

// supervise starts a process that has ended by itself, as one does that starts while it cannot reach NATS.
func (s *storm) supervise(ctx context.Context) {
	for rest(ctx, time.Second) {
		for _, p := range s.Processes {
			if turn := s.turns[turnOf(p)]; turn.TryLock() {
				if !p.Running() {
					log.Printf("%s has ended by itself, and is started again", p.Name)
					_ = p.Start()
				}
				turn.Unlock()
			}
		}
	}
}

func (s *storm) inflict(ctx context.Context, f blow) error {
	turn := s.turns[turnOf(f.target)]
	turn.Lock()
	defer turn.Unlock()
	p, note := f.target, ""
	if p.Kind == cluster.NATS {
		if leader := s.awaitNATS(ctx); leader != nil && (f.leader || leader == p) {
			p, note = leader, ", the journal's leader"
		}
	}
	others := slices.DeleteFunc(f.others, func(other *cluster.Process) bool { return other == p })
	if f.kind == "partition" {
		note += fmt.Sprintf(", from %d others", len(others))
	}
	log.Printf("fault %d: %s %s%s, for %s", f.number, f.kind, p.Name, note, f.length)
	switch f.kind {
	case "freeze":
		p.Signal(syscall.SIGSTOP)
		rest(ctx, f.length)
		p.Signal(syscall.SIGCONT)
		return nil
	case "partition":
		err := sever(ctx, "add", f.number, p, others)
		rest(ctx, f.length)
		return cmp.Or(err, sever(ctx, "delete", f.number, p, others))
	case "restart":
		p.Stop(syscall.SIGTERM)
	default:
		p.Stop(syscall.SIGKILL)
	}
	if rest(ctx, f.length); f.kind == "replace" {
		if err := os.RemoveAll(filepath.Join(p.Dir, p.Kind)); err != nil {
			return err
		}
	}
	return p.Start()
}

// awaitNATS returns the journal's leader once all its replicas have caught up, or nil if they are slow to.
func (s *storm) awaitNATS(ctx context.Context) *cluster.Process {
	for range 30 {
		asking, cancel := context.WithTimeout(ctx, 800*time.Millisecond)
		stream, err := s.js.Stream(asking, topology.JournalStream)
		cancel()
		if err == nil {
			group := stream.CachedInfo().Cluster
			whole := !slices.ContainsFunc(group.Replicas, func(peer *jetstream.PeerInfo) bool {
				return peer.Offline || peer.Lag > 100 || peer.Active > 2*time.Second
			})
			if i := slices.IndexFunc(s.Processes, func(p *cluster.Process) bool { return p.Name == group.Leader }); whole && i >= 0 {
				return s.Processes[i]
			}
		}
		rest(ctx, 200*time.Millisecond)
	}
	return nil
}
