package runner_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/services/internal/effect"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/replica"
	"github.com/runmesh/runmesh/services/scheduler/internal/chore"
	"github.com/runmesh/runmesh/services/scheduler/internal/dispatch"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
	"github.com/runmesh/runmesh/services/scheduler/internal/runner"
	"github.com/runmesh/runmesh/services/scheduler/internal/wake"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

const (
	tenant = "acme"
	source = `
name: test
agents:
  helper: {model: m/m, tools: [run_code]}
steps:
  - {id: before, run: first}
  - {id: ask, agent: helper, prompt: "${{ steps.before.stdout }}"}
  - {id: after, run: last}
output: ${{ [steps.ask.text, steps.ask.turns, steps.ask.usage.outputTokens, steps.after.stdout] }}
`
	wantOutput = `["ran first, ran left, ran right",2,2,"ran last"]`
)

var wantCalls = []string{"before/command", "ask/turn/0/model", "ask/turn/0/tool/0", "ask/turn/0/tool/1", "ask/turn/1/model", "after/command"}

// rig is a real journal, and a real effect ledger behind real gRPC, in front of a model and a
// sandbox that only count what they are asked.
type rig struct {
	*meshtest.Mesh
	t          *testing.T
	journal    *journal.Journal
	definition *workflow.Workflow
	world      *world
	dispatcher *dispatch.Dispatcher
}

func newRig(t *testing.T) *rig {
	r := &rig{Mesh: meshtest.New(t), t: t, world: &world{ledger: effect.NewLedger[machine.Result](), done: map[string][]string{}}}
	t.Cleanup(r.world.ledger.Close)
	var err error
	r.journal, err = journal.Open(t.Context(), r.JetStream)
	require.NoError(t, err)
	r.definition, err = workflow.Parse(source, r.Config.Limits, nil)
	require.NoError(t, err)

	n := r.Node()
	meshtest.Go(t, func(ctx context.Context) error {
		return n.Serve(ctx, func(server *grpc.Server) {
			gatewayv1.RegisterModelServiceServer(server, r.world)
			brokerv1.RegisterCommandServiceServer(server, r.world)
			effectv1.RegisterEffectServiceServer(server, r.world.ledger)
		})
	})
	conn := meshtest.Dial(t, n.Listener)
	r.dispatcher = &dispatch.Dispatcher{Gateways: replica.One(conn), Brokers: replica.One(conn), Token: r.Keys.ServiceToken(), Signer: r.Keys.Signer()}
	return r
}

func (r *rig) config(wakes *wake.Source) runner.Config {
	return runner.Config{
		Journal: r.journal, Dispatcher: r.dispatcher, Timers: wakes, Limits: r.Config.Limits, Log: r.Log,
		Definition: func(context.Context, string, string, *eventv1.RunStarted) (*workflow.Workflow, error) {
			return r.definition, nil
		},
		Chore: (&chore.Doer{Dispatcher: r.dispatcher}).Do,
	}
}

func (r *rig) start(id string) *journal.Commit {
	state := machine.New(r.definition, r.Config.Limits)
	events := state.Start(tenant, id, &eventv1.RunStarted{Input: &corev1.Json{Text: "{}"}}, time.Now())
	commit, err := r.journal.Append(r.t.Context(), nil, state.Summary(), events)
	require.NoError(r.t, err)
	return commit
}

// awaitEnds returns once these runs, all started after a stream sequence, have ended.
func (r *rig) awaitEnds(after uint64, count int) {
	ctx, cancel := context.WithTimeout(r.t.Context(), 2*time.Minute)
	defer cancel()
	unfinished := map[string]*runv1.Run{}
	_ = r.journal.Follow(ctx, after, func(commit *journal.Commit) error {
		if unfinished[commit.RunID()] = commit.GetRun(); event.Final(commit.GetRun().GetStatus()) {
			delete(unfinished, commit.RunID())
			if count--; count == 0 {
				cancel()
			}
		}
		return nil
	})
	require.Zero(r.t, count, "runs that never ended: %v", unfinished)
}

func (r *rig) events(id string) []*eventv1.Event {
	tail, err := r.journal.Tail(r.t.Context(), tenant, id)
	require.NoError(r.t, err)
	var events []*eventv1.Event
	for event, err := range r.journal.Read(r.t.Context(), tail, 0) {
		require.NoError(r.t, err)
		events = append(events, event)
	}
	return events
}

func (r *rig) output(id string) string {
	events := r.events(id)
	return events[len(events)-1].GetRunCompleted().GetOutput().GetText()
}

type world struct {
	gatewayv1.UnimplementedModelServiceServer
	brokerv1.UnimplementedCommandServiceServer

	ledger *effect.Ledger[machine.Result]
	// intercept, when set, may hold a call up, and may fail it.
	intercept func(context.Context, *effectv1.Ticket) *effectv1.Failure

	mu sync.Mutex
	// done has the calls that were carried out, by run.
	done map[string][]string
}

func (w *world) do(ctx context.Context, ticket *effectv1.Ticket, result func() machine.Result) (machine.Result, error) {
	return w.ledger.Do(ctx, ticket, func(ctx context.Context) (machine.Result, error) {
		if w.intercept != nil {
			if failure := w.intercept(ctx, ticket); failure != nil {
				return machine.Result{Failure: failure}, nil
			}
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		w.done[ticket.GetRunId()] = append(w.done[ticket.GetRunId()], ticket.GetCall().GetId())
		return result(), nil
	})
}

func (w *world) calls(run string) []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.done[run]
}

// Generate calls its tool twice, and then repeats the prompt and what that gave.
func (w *world) Generate(ctx context.Context, request *gatewayv1.GenerateRequest) (*gatewayv1.GenerateResponse, error) {
	result, err := w.do(ctx, request.GetTicket(), func() machine.Result {
		answer := &modelv1.Message{Role: modelv1.Role_ROLE_ASSISTANT}
		if messages := request.GetPrompt().GetMessages(); len(messages) == 1 {
			for _, code := range []string{"left", "right"} {
				tool := request.GetPrompt().GetTools()[0].GetName()
				form := map[string]string{"run_code": `{"language":"bash","code":%q}`, "delegate": `{"agent":"helper","task":%q}`}[tool]
				arguments := &corev1.Json{Text: fmt.Sprintf(form, code)}
				answer.Parts = append(answer.Parts, &modelv1.Part{Content: &modelv1.Part_ToolCall{ToolCall: &modelv1.ToolCall{Name: tool, Arguments: arguments}}})
			}
		} else {
			said := []string{messages[0].GetParts()[0].GetText()}
			for _, part := range messages[2].GetParts() {
				said = append(said, strings.Split(part.GetToolResult().GetText(), `"`)[3])
			}
			answer.Parts = []*modelv1.Part{{Content: &modelv1.Part_Text{Text: strings.Join(said, ", ")}}}
		}
		return machine.Result{Completion: &gatewayv1.Completion{Message: answer, Usage: &corev1.Usage{OutputTokens: 1}}}
	})
	if result.Failure != nil {
		return &gatewayv1.GenerateResponse{Result: &gatewayv1.GenerateResponse_Failure{Failure: result.Failure}}, err
	}
	return &gatewayv1.GenerateResponse{Result: &gatewayv1.GenerateResponse_Completion{Completion: result.Completion}}, err
}

func (w *world) RunCommand(ctx context.Context, request *brokerv1.RunCommandRequest) (*brokerv1.RunCommandResponse, error) {
	result, err := w.do(ctx, request.GetTicket(), func() machine.Result {
		return machine.Result{Exit: &brokerv1.Exit{Stdout: []byte("ran " + request.GetCommand().GetScript())}}
	})
	return &brokerv1.RunCommandResponse{Result: &brokerv1.RunCommandResponse_Exit{Exit: result.Exit}}, err
}

func (w *world) ParkSandbox(context.Context, *brokerv1.ParkSandboxRequest) (*brokerv1.ParkSandboxResponse, error) {
	return &brokerv1.ParkSandboxResponse{}, nil
}

func (w *world) CloseSandbox(context.Context, *brokerv1.CloseSandboxRequest) (*brokerv1.CloseSandboxResponse, error) {
	return &brokerv1.CloseSandboxResponse{}, nil
}
