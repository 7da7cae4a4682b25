package main

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/runmesh/internal/cluster"
	"github.com/runmesh/runmesh/services/runmesh/internal/mesh"
)

// Each workflow makes n+1 of its input's n. Both tools have the default of `on_interrupt`, which is to ask.
const tools = `
tools:
  pay: {http: {url: WORLD/tool}}
  work: {worker: chaos}
`

var workflows = map[string]string{
	"agent": `
agents: {clerk: {model: m/clerk, tools: [pay], tool_timeout: 10m}}
steps: [{id: ask, agent: clerk, prompt: "${{ string(input.n) }}"}]
output: ${{ int(steps.ask.text) }}`,
	"approval": `
steps:
  - {id: gate, approval: {message: Go}}
  - {id: after, tool: pay, with: {n: "${{ input.n }}", step: after}}
output: ${{ steps.after }}`,
	"timer": `
steps:
  - {id: before, tool: pay, with: {n: "${{ input.n }}", step: before}}
  - {id: nap, sleep: 3s}
  - {id: after, tool: pay, with: {n: "${{ input.n }}", step: after}}
output: ${{ steps.after }}`,
	"worker": `
concurrency: {key: "${{ string(input.n % 40) }}", limit: 2}
steps:
  - {id: before, tool: work, with: {n: "${{ input.n }}", step: before}}
  - {id: after, tool: work, with: {n: "${{ input.n }}", step: after}}
output: ${{ steps.after }}`,
	"sandbox": `
steps:
  - {id: first, run: 'echo "$N" >> sum', env: {N: "${{ string(input.n) }}"}}
  - {id: nap, sleep: 4s}
  - {id: second, run: 'echo "+ 1" >> sum; sleep 0.3'}
  - {id: third, run: 'echo $(($(cat sum)))'}
output: ${{ int(steps.third.stdout.trim()) }}`,
	"steady": `
steps: [{id: again, loop: {times: 100000}, do: [{id: beat, tool: pay, with: {n: "${{ input.n }}", step: beat}}]}]`,
}

var mix = []string{"agent", "approval", "timer", "worker", "agent", "approval", "timer", "worker", "sandbox"}

// load is the clients: they start runs, watch each, approve all that is asked, and work.
type load struct {
	*world
	clients []*client.Client
	runs    []*run
	ended   atomic.Int64
}

// run is what the clients saw of one.
type run struct {
	n        int
	workflow string
	// id is set once the start has been acknowledged.
	id      string
	watched []*eventv1.Event
}

func newLoad(ctx context.Context, c *cluster.Cluster, w *world) (*load, error) {
	l := &load{world: w}
	for _, gateway := range c.Of(mesh.APIGateway) {
		connection, err := client.Dial(gateway.Address(), c.Token)
		if err != nil {
			return nil, err
		}
		l.clients = append(l.clients, connection)
		go func() {
			options := client.WorkerOptions{Capacity: 50, Log: slog.New(slog.DiscardHandler)}
			if err := connection.Work(ctx, "chaos", options, client.Handle("work", w.work)); ctx.Err() == nil {
				log.Printf("a worker has stopped: %v", err)
			}
		}()
	}
	for name, body := range workflows {
		err := l.insist(ctx, 0, func(ctx context.Context, c *client.Client) error {
			_, err := c.Register(ctx, "name: "+name+strings.ReplaceAll(tools, "WORLD", w.url)+body)
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("registering %s: %w", name, err)
		}
	}
	return l, nil
}

// insist makes a call through each api-gateway in turn, until the mesh has an answer.
func (l *load) insist(ctx context.Context, turn int, call func(context.Context, *client.Client) error) error {
	for ; ; turn++ {
		trying, cancel := context.WithTimeout(ctx, 10*time.Second)
		err := call(trying, l.clients[turn%len(l.clients)])
		passing := slices.Contains([]codes.Code{codes.Unavailable, codes.ResourceExhausted, codes.DeadlineExceeded}, status.Code(err)) || err != nil && trying.Err() != nil
		if cancel(); !passing || !rest(ctx, 200*time.Millisecond) {
			return err
		}
	}
}

// drive starts runs at a steady pace, and returns once each has ended or ctx has.
func (l *load) drive(ctx context.Context, count int, span time.Duration) {
	var running sync.WaitGroup
	pace := time.NewTicker(span / time.Duration(count))
	defer pace.Stop()
	for n := range count {
		r := &run{n: n, workflow: mix[n%len(mix)]}
		l.runs = append(l.runs, r)
		running.Go(func() {
			if l.start(ctx, r) {
				l.watch(ctx, r)
			}
			l.ended.Add(1)
		})
		<-pace.C
	}
	running.Wait()
}

func (l *load) start(ctx context.Context, r *run) bool {
	err := l.insist(ctx, r.n, func(ctx context.Context, c *client.Client) error {
		started, err := c.Start(ctx, r.workflow, client.StartOptions{Input: map[string]int{"n": r.n}, IdempotencyKey: strconv.Itoa(r.n)})
		r.id = started.GetId()
		return err
	})
	if err != nil {
		log.Printf("run %d did not start: %v", r.n, err)
	}
	return err == nil
}

func (l *load) watch(ctx context.Context, r *run) {
	for e, err := range l.clients[r.n%len(l.clients)].Watch(ctx, r.id, client.WatchOptions{}) {
		if err != nil {
			if ctx.Err() == nil {
				log.Printf("%s: its watch ended: %v", r.id, err)
			}
			return
		}
		if e.Seq != nil {
			r.watched = append(r.watched, e)
		}
		if asked := e.GetApprovalRequested(); asked != nil {
			// A refusal means that an earlier try got through. If none did, the run is lost.
			go func() {
				_ = l.insist(ctx, r.n, func(ctx context.Context, c *client.Client) error {
					return c.Approve(ctx, r.id, asked.GetId(), client.DecisionOptions{})
				})
			}()
		}
	}
}
