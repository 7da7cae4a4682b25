package replica

import (
	"context"
	"fmt"
	"net"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
)

const (
	tick = 100 * time.Millisecond
	// A replica is probed every probeEvery, or every tick while it is down.
	probeEvery   = 500 * time.Millisecond
	probeTimeout = 2 * time.Second
	// hung is how many probes in a row must time out before the calls to a replica are cut off.
	hung         = 3
	resolveEvery = 2 * time.Second
	// afterlife is how long a silent address is kept once its name no longer has it. A replica that drains
	// fails its probes, and its calls in flight must outlast that.
	afterlife = 5 * time.Minute
)

// Dial connects to one address.
type Dial func(address string) (*grpc.ClientConn, error)

// Open watches the replicas at some addresses, as HOST:PORT with commas between them. A host that is
// a name stands for all its addresses, and is looked up again as they change.
func Open(addresses string, dial Dial) (*Set, error) {
	ctx, stop := context.WithCancel(context.Background())
	s := &Set{stop: stop, replicas: map[string]*Replica{}, heard: map[string]time.Duration{}, changed: make(chan struct{})}
	var targets [][2]string
	for address := range strings.SplitSeq(addresses, ",") {
		host, port, err := net.SplitHostPort(strings.TrimSpace(address))
		if err != nil || host == "" || port == "" {
			stop()
			return nil, fmt.Errorf("%q is not an address; write HOST:PORT, with commas between several", address)
		}
		targets = append(targets, [2]string{host, port})
	}
	s.watching.Go(func() { s.keepTime(ctx) })
	for _, target := range targets {
		s.watching.Go(func() { s.resolve(ctx, target[0], target[1], dial) })
	}
	return s, nil
}

func (s *Set) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	close(s.changed)
	s.changed = make(chan struct{})
}

func rest(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}

func (s *Set) keepTime(ctx context.Context) {
	for rest(ctx, tick) {
		s.update(func() {
			if s.pick("") != nil {
				s.clock += tick
			}
		})
	}
}

// resolve keeps a prober for each of a host's addresses.
func (s *Set) resolve(ctx context.Context, host, port string, dial Dial) {
	for pause := time.Duration(0); rest(ctx, pause); pause = resolveEvery {
		found, _ := net.DefaultResolver.LookupHost(ctx, host)
		until := time.Now().Add(afterlife)
		for _, ip := range found {
			address := net.JoinHostPort(ip, port)
			s.update(func() {
				if s.replicas[address] == nil {
					conn, err := dial(address)
					if err != nil {
						return
					}
					s.replicas[address] = &Replica{conn: conn}
					s.watching.Go(func() { s.probe(ctx, address, dial) })
				}
				s.replicas[address].named = until
			})
		}
	}
}

// probe is all that replaces the replica at an address, or removes it.
func (s *Set) probe(ctx context.Context, address string, dial Dial) {
	for pause, timeouts, wanted := time.Duration(0), 0, true; wanted && rest(ctx, pause); {
		s.mu.Lock()
		r := s.replicas[address]
		s.mu.Unlock()
		id, timedOut := r.check(ctx)
		if timeouts++; !timedOut {
			timeouts = 0
		}
		s.update(func() {
			switch r.probed, r.up, pause = true, id != "" && id == r.id, tick; {
			case id != "":
				s.heard[id], pause = s.clock, probeEvery
				if id != r.id {
					s.replicas[address] = &Replica{conn: r.conn, id: id, up: true, probed: true, named: r.named}
				}
			case time.Now().After(r.named):
				delete(s.replicas, address)
				_, wanted = r.conn.Close(), false
			case timeouts >= hung:
				if conn, err := dial(address); err == nil {
					s.replicas[address], timeouts = &Replica{conn: conn, id: r.id, probed: true, named: r.named}, 0
					_ = r.conn.Close()
				}
			}
		})
	}
}

// check returns the id of a replica that is serving.
func (r *Replica) check(ctx context.Context) (id string, timedOut bool) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var header metadata.MD
	reply, err := grpc_health_v1.NewHealthClient(r.conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{}, grpc.Header(&header))
	if err != nil || reply.GetStatus() != grpc_health_v1.HealthCheckResponse_SERVING {
		return "", ctx.Err() != nil
	}
	return strings.Join(header.Get(Header), ""), false
}
