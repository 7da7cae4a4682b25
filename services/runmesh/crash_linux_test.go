package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/pkg/subscriber"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/runmesh/internal/mesh"
)

const markingAgent = `
name: marks
agents:
  marker: {model: held/m, tools: [run_code], max_turns: 20, tool_timeout: 5m}
steps:
  - {id: ask, agent: marker, prompt: Leave marks.}
  - {id: read, run: cat marks}
output: ${{ steps.read.stdout }}
`

// TestARunSurvivesSIGKILLOfEachService gives each of five processes a turn of one agent, in which it
// is killed twice: while the model answers, and while the model's code runs.
func TestARunSurvivesSIGKILLOfEachService(t *testing.T) {
	u := newUser(t)
	model := newHeldModel(t, func(turn int) map[string]any {
		switch {
		case turn == len(mesh.Services):
			return map[string]any{"content": " Done."}
		case mesh.Services[turn] == mesh.SandboxBroker:
			// Only its change time tells the restored file from the first.
			return runCode(fmt.Sprintf(`now=$(stat -c %%z marks); echo %d >>marks; [ "$now" != "$(cat stamp)" ] || { echo working; sleep 100; }`, turn))
		default:
			return runCode(fmt.Sprintf("echo %d >>marks; stat -c %%z marks >stamp; echo working; sleep 0.5", turn))
		}
	})
	processes := startProcesses(u, model.config())
	c, err := client.Dial(processes.addresses[mesh.APIGateway], meshtest.Token)
	require.NoError(t, err)
	defer c.Close()

	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	credentials, err := c.NATSCredentials(ctx, "audit")
	require.NoError(t, err)
	_, err = c.Register(ctx, markingAgent)
	require.NoError(t, err)
	run, err := c.Start(ctx, "marks", client.StartOptions{})
	require.NoError(t, err)

	watched, subscribed := newRecorder(ctx, t), newRecorder(ctx, t)
	go func() {
		for event, err := range c.Watch(ctx, run.GetId(), client.WatchOptions{}) {
			if assert.NoError(t, err) {
				_ = watched.add(ctx, event)
			}
		}
	}()
	subscribe := func(ctx context.Context) error {
		return subscriber.Run(ctx, credentials, subscriber.Options{}, subscribed.add)
	}
	unsubscribe := meshtest.Go(t, subscribe)

	for turn, service := range mesh.Services {
		model.awaitTurn(turn)
		watched.await(fmt.Sprintf("ask/turn/%d/model", turn), "delta.text")
		processes.killAndRestart(service)
		close(model.gate(turn))

		tool := fmt.Sprintf("ask/turn/%d/tool/0", turn)
		// A watcher that is still reconnecting may find the command already ended.
		watched.await(tool, "delta.stdout", "tool.completed")
		processes.killAndRestart(service)

		if turn == len(mesh.Services)/2 {
			subscribed.await(tool, "tool.started")
			unsubscribe()
			meshtest.Go(t, subscribe)
		}
	}
	close(model.gate(len(mesh.Services)))
	run, err = c.Wait(ctx, run.GetId())
	require.NoError(t, err)

	assert.Equal(t, `"0\n1\n2\n3\n4\n"`, run.GetOutput().GetText(), "each command must have left its mark once: %v", run.GetError())
	for turn, service := range mesh.Services {
		want := 1
		if service == mesh.ModelGateway {
			want = 2
		}
		assert.Equal(t, want, model.requestsFor(turn), "model calls in the turn that killed the %s", service)
	}

	watched.await("", "run.completed")
	subscribed.await("", "run.completed")
	events, copies := watched.numbered(), subscribed.numbered()
	require.Len(t, events, int(run.GetLastSeq()))
	require.Len(t, copies, len(events))
	var interrupted []string
	for i, event := range events {
		assert.Equal(t, int64(i+1), event.GetSeq())
		assert.True(t, proto.Equal(event, copies[i]), "the subscriber's event %d differs", i+1)
		if strings.HasSuffix(event.GetType(), ".failed") {
			interrupted = append(interrupted, event.GetCall().GetId())
		}
	}
	assert.Equal(t, []string{"ask/turn/1/tool/0", "ask/turn/2/model"}, interrupted, "only a call whose own service died is cut off")
}

// recorder keeps the events that a reader got.
type recorder struct {
	t     *testing.T
	ctx   context.Context
	added chan struct{}

	mu     sync.Mutex
	events []*eventv1.Event
}

func newRecorder(ctx context.Context, t *testing.T) *recorder {
	return &recorder{t: t, ctx: ctx, added: make(chan struct{}, 1)}
}

func (r *recorder) add(_ context.Context, event *eventv1.Event) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, event)
	select {
	case r.added <- struct{}{}:
	default:
	}
	return nil
}

func (r *recorder) filter(keep func(*eventv1.Event) bool) []*eventv1.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	var kept []*eventv1.Event
	for _, event := range r.events {
		if keep(event) {
			kept = append(kept, event)
		}
	}
	return kept
}

func (r *recorder) numbered() []*eventv1.Event {
	return r.filter(func(event *eventv1.Event) bool { return event.Seq != nil })
}

// await returns once there is an event of a call with any of these types.
func (r *recorder) await(call string, types ...string) {
	for r.filter(func(e *eventv1.Event) bool { return e.GetCall().GetId() == call && slices.Contains(types, e.GetType()) }) == nil {
		select {
		case <-r.added:
		case <-r.ctx.Done():
			require.FailNow(r.t, "an event never came", "%s %v among %v", call, types, r.numbered())
		}
	}
}
