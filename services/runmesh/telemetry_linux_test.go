package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	workerv1 "github.com/runmesh/runmesh/gen/go/runmesh/worker/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/otlptest"
)

const tracedChild = `
name: child
steps: [{id: nap, sleep: 1ms}]
`

// Every text that a person, a model or a tool wrote has "private" in it.
const tracedWorkflow = `
name: traced
tools:
  look: {http: {url: %q, method: GET}}
  check: {workflow: child}
  charge: {worker: billing}
agents:
  lead: {model: script/big, system: private rules, tools: [look, check], subagents: [scout]}
  scout: {model: script/small}
steps:
  - {id: plan, agent: lead, prompt: "${{ input.task }}"}
  - {id: each, map: "${{ [1, 2] }}", do: [{id: note, log: private note}]}
  - {id: gate, approval: {message: private question}}
  - {id: pay, tool: charge, with: {card: private card}}
  - {id: build, run: "echo private output >&2; exit 3", continue_on_error: true}
  - {id: twice, retry: {attempts: 2, delay: 1ms}, continue_on_error: true, sequence: [{id: stop, fail: private reason}]}
  - {id: sub, workflow: child}
`

const wholeTrace = `invoke_workflow traced @scheduler
  step build @scheduler !exit_status
    command @sandbox-broker !exit_status
  step each @scheduler
    step each.note @scheduler
    step each.note @scheduler
  step gate @scheduler
    wait approval @scheduler
  step pay @scheduler
    execute_tool charge @worker
      wait worker @scheduler
  step plan @scheduler
    invoke_agent lead @scheduler
      chat big @model-gateway
      chat big @model-gateway
      execute_tool check @scheduler
        invoke_workflow child @scheduler
          step nap @scheduler
            wait timer @scheduler
      execute_tool delegate @scheduler
        invoke_agent scout @scheduler
          chat small @model-gateway
      execute_tool look @sandbox-broker
  step sub @scheduler
    execute_tool child @scheduler
      invoke_workflow child @scheduler
        step nap @scheduler
          wait timer @scheduler
  step twice @scheduler !failed
    step twice.stop @scheduler !failed
    step twice.stop @scheduler !failed
    wait retry @scheduler
`

// outline draws a trace, and requires that all of its spans hang from one root. A crash may have had some sent twice.
func outline(t *testing.T, receiver *otlptest.Receiver, trace string) string {
	spans := map[string]otlptest.Span{}
	for _, s := range receiver.Spans() {
		if s.Trace == trace {
			spans[s.ID] = s
		}
	}
	var below func(parent otlptest.Span, indent string) string
	below = func(parent otlptest.Span, indent string) string {
		var drawn []string
		for _, s := range spans {
			if s.Parent != parent.ID {
				continue
			}
			if parent.Span != nil {
				assert.True(t, slices.IsSorted([]uint64{parent.GetStartTimeUnixNano(), s.GetStartTimeUnixNano(), s.GetEndTimeUnixNano(), parent.GetEndTimeUnixNano()}), s.GetName())
			}
			line := fmt.Sprintf("%s%s @%s !%s", indent, s.GetName(), strings.TrimPrefix(s.Values["service.name"], "runmesh-"), s.GetStatus().GetMessage())
			drawn = append(drawn, strings.TrimSuffix(line, " !")+"\n"+below(s, indent+"  "))
		}
		slices.Sort(drawn)
		return strings.Join(drawn, "")
	}
	drawn := below(otlptest.Span{}, "")
	require.Equal(t, len(spans), strings.Count(drawn, "\n"), "some spans have no parent in\n%s", drawn)
	return drawn
}

// workOnce answers one call as a worker, and returns it.
func workOnce(ctx context.Context, t *testing.T, address string) *workerv1.Call {
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	stream, err := workerv1.NewWorkerServiceClient(conn).Work(metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+meshtest.Token))
	require.NoError(t, err)
	require.NoError(t, stream.Send(&workerv1.WorkRequest{Message: &workerv1.WorkRequest_Hello{Hello: &workerv1.Hello{Queue: "billing", Id: "0123456789abcdef", Connection: 1, Capacity: 2}}}))
	for {
		message, err := stream.Recv()
		require.NoError(t, err)
		if call := message.GetCall(); call != nil {
			result := &workerv1.Result{Id: call.GetId(), Outcome: &workerv1.Result_Json{Json: []byte(`"private receipt"`)}}
			require.NoError(t, stream.Send(&workerv1.WorkRequest{Message: &workerv1.WorkRequest_Result{Result: result}}))
			return call
		}
	}
}

func scrape(t *testing.T, address, token string) (int, string) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address+"/metrics", nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(page)
}

// withoutOTel keeps the developer's own collector out of a test.
func (u *user) withoutOTel() {
	u.env = slices.DeleteFunc(u.env, func(variable string) bool { return strings.HasPrefix(variable, "OTEL_") })
}

// meteredModel stands in for the models of tracedWorkflow, and returns their config. Each call costs a cent.
func meteredModel(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request cue
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&request))
		delta := map[string]any{"content": "private answer"}
		if request.last() == "private task" {
			delta = toolCalls("look", `{"q": "private"}`, "check", "{}", "delegate", `{"agent": "scout", "task": "private errand"}`)
		}
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = fmt.Fprintf(w, `data: {"choices":[{"delta":%s,"finish_reason":"stop"}],"usage":{"prompt_tokens":70,"completion_tokens":30}}`+"\n\ndata: [DONE]\n\n", jsontext.Of(delta))
	}))
	t.Cleanup(server.Close)
	return fmt.Sprintf("models: {providers: {script: {kind: openai, base_url: %q}}, prices: {script/*: {input: 100, output: 100}}}\n", server.URL)
}

func TestARunThatCrossesASIGKILLHasOneConnectedTrace(t *testing.T) {
	u := newUser(t)
	u.withoutOTel()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	receiver, metrics, headers := otlptest.New(t), reserve(t), make(chan string, 1)
	tool := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		headers <- r.Header.Get("traceparent")
		_, _ = io.WriteString(w, "private page")
	}))
	t.Cleanup(tool.Close)
	u.configure(meteredModel(t) + fmt.Sprintf("egress: {allow_private: [127.0.0.1/32]}\ntelemetry: {traces: {endpoint: %q}, metrics: {address: %q, token_env: SCRAPER}}\n", receiver.HTTP, metrics))
	u.env = append(u.env, "SCRAPER=scraper")
	args, c := dev(u)
	server := u.start(args...)
	server.await("is ready")
	for _, source := range []string{tracedChild, fmt.Sprintf(tracedWorkflow, tool.URL)} {
		_, err := c.Register(ctx, source)
		require.NoError(t, err)
	}
	run, err := c.Start(ctx, "traced", client.StartOptions{Input: map[string]string{"task": "private task"}})
	require.NoError(t, err)
	id := run.GetId()

	// The commit that ends the map also asks for the approval.
	receiver.Await(id, "step each")
	_, page := scrape(t, metrics, "scraper")
	assert.Contains(t, page, `runmesh_runs{service="scheduler",status="waiting",tenant="default"} 1`)
	assert.Contains(t, page, `runmesh_model_calls_total{model="script/big",outcome="succeeded",service="model-gateway",tenant="default"} 2`)
	assert.Contains(t, page, `runmesh_model_tokens_total{model="script/small",service="model-gateway",tenant="default",type="input"} 70`)
	assert.Contains(t, page, `runmesh_model_cost_usd_total{model="script/big",service="model-gateway",tenant="default"} 0.02`)
	killed := time.Now()
	require.NoError(t, server.command.Process.Kill())
	server.end(-1)
	server = u.start(args...)
	server.await("is ready")

	for approval, err := range c.Approvals(ctx, id) {
		require.NoError(t, err)
		require.NoError(t, c.Approve(ctx, id, approval.GetId(), client.DecisionOptions{Comment: "private comment"}))
	}
	waited := receiver.Await(id, "wait approval")
	assert.True(t, slices.IsSorted([]uint64{waited.GetStartTimeUnixNano(), uint64(killed.UnixNano()), waited.GetEndTimeUnixNano()}))
	call := workOnce(ctx, t, args[2])
	root := receiver.Await(id, "invoke_workflow traced")
	assert.Equal(t, wholeTrace, outline(t, receiver, root.Trace))
	assert.Equal(t, "00-"+root.Trace+"-"+receiver.Await(id, "execute_tool charge").ID+"-01", call.GetTraceparent())
	assert.Equal(t, "00-"+root.Trace+"-"+receiver.Await(id, "execute_tool look").ID+"-01", <-headers)
	assert.Subset(t, receiver.Await(id, "chat small").Values, map[string]string{
		"gen_ai.operation.name": "chat", "gen_ai.provider.name": "script", "gen_ai.request.model": "small", "gen_ai.response.model": "small", "gen_ai.response.finish_reasons": "[stop]",
		"gen_ai.usage.input_tokens": "70", "gen_ai.usage.output_tokens": "30", "runmesh.usage.cost_usd": "0.01",
	})
	assert.Equal(t, "0.03", root.Values["runmesh.usage.cost_usd"])
	assert.Equal(t, "call0", receiver.Await(id, "execute_tool look").Values["gen_ai.tool.call.id"])

	fork, err := c.Fork(ctx, id, "sub", client.ForkOptions{})
	require.NoError(t, err)
	forked := receiver.Await(fork.GetId(), "invoke_workflow traced")
	assert.Equal(t, "invoke_workflow traced @scheduler\n"+wholeTrace[strings.Index(wholeTrace, "  step sub"):strings.Index(wholeTrace, "  step twice")], outline(t, receiver, forked.Trace))
	require.Len(t, forked.GetLinks(), 1)
	assert.Equal(t, [][]byte{root.GetTraceId(), root.GetSpanId()}, [][]byte{forked.GetLinks()[0].GetTraceId(), forked.GetLinks()[0].GetSpanId()})
	assert.NotContains(t, fmt.Sprint(receiver.Spans()), "private")

	// The counts began again at the restart, and the fork's inherited events add nothing.
	_, page = scrape(t, metrics, "scraper")
	for _, series := range []string{
		`runmesh_runs_ended_total{outcome="completed",service="scheduler",tenant="default",workflow="traced"} 2`,
		`runmesh_steps_total{outcome="failed",service="scheduler",tenant="default",workflow="traced"} 4`,
		`runmesh_tool_calls_total{outcome="succeeded",service="scheduler",tenant="default",tool="charge"} 1`,
		`runmesh_commands_total{outcome="exit_status",service="scheduler",tenant="default"} 1`,
		`runmesh_approvals_total{outcome="approved",service="scheduler",tenant="default"} 1`,
		`runmesh_rpcs_total{code="OK",method="runmesh.private.broker.v1.`,
		`runmesh_queue_waiting_calls{queue="billing",service="scheduler",tenant="default"} 0`,
		`runmesh_rpcs_open{method="runmesh.worker.v1.WorkerService/Work",service="scheduler"}`,
		"runmesh_commit_duration_seconds_count", "runmesh_trace_backlog_commits", "runmesh_trace_spans_total", "go_goroutines",
	} {
		assert.Contains(t, page, series)
	}
	code, _ := scrape(t, metrics, meshtest.Token)
	assert.Equal(t, http.StatusUnauthorized, code)
}

func TestAnEmbeddedMeshFlushesItsTracesWithRedactedContent(t *testing.T) {
	u := newUser(t)
	u.withoutOTel()
	receiver := otlptest.New(t)
	u.env = append(u.env, "OTEL_EXPORTER_OTLP_PROTOCOL=grpc", "OTEL_EXPORTER_OTLP_ENDPOINT="+receiver.GRPC,
		"OTEL_EXPORTER_OTLP_HEADERS=authorization=key", "OTEL_SERVICE_NAME=shop", "OTEL_RESOURCE_ATTRIBUTES=team=billing")
	models := followScript(t, func(c cue) map[string]any {
		if len(c.Messages) == 1 {
			return toolCalls("missing", `{"card": "card-number"}`)
		}
		return map[string]any{"content": "Paid."}
	})
	u.write("workflow.yaml", `
name: pays
redact: {keys: [card]}
agents: {clerk: {model: script/m}}
steps:
  - {id: pay, agent: clerk, prompt: 'Pay {"card": "card-number"}'}
  - {id: stop, fail: 'declined {"card": "card-number"}'}
`)
	// What runs while traces are off is not sent then, nor later.
	for _, telemetry := range []string{"{traces: {content: true}}", "{}", "{traces: {content: true}}"} {
		u.configure(models + "telemetry: " + telemetry + "\n")
		u.runmesh(1, "run", "workflow.yaml")
	}

	spans := receiver.Spans()
	require.Len(t, spans, 2*7)
	assert.NotContains(t, fmt.Sprint(spans), "card-number")
	run := spans[0].Values["runmesh.run.id"]
	assert.Subset(t, receiver.Await(run, "invoke_agent clerk").Values, map[string]string{
		"service.name": "shop-scheduler", "team": "billing", "authorization": "[key]",
		"gen_ai.input.messages":  `[{"role":"user","parts":[{"type":"text","content":"Pay {\"card\": \"[redacted]\"}"}]}]`,
		"gen_ai.output.messages": `[{"role":"assistant","parts":[{"type":"text","content":"Paid."}],"finish_reason":"stop"}]`,
	})
	assert.JSONEq(t, `[{"role": "assistant", "finish_reason": "tool_call", "parts": [{"type": "tool_call", "id": "call0", "name": "missing", "arguments": {"card": "[redacted]"}}]}]`,
		receiver.Await(run, "chat m").Values["gen_ai.output.messages"])
	assert.True(t, slices.ContainsFunc(spans, func(s otlptest.Span) bool {
		return strings.HasPrefix(s.Values["gen_ai.input.messages"], `[{"role":"tool","parts":[{"type":"tool_call_response","id":"call0"`)
	}))
	assert.JSONEq(t, `{"card": "[redacted]"}`, receiver.Await(run, "execute_tool missing").Values["gen_ai.tool.call.arguments"])
	assert.Equal(t, `declined {"card": "[redacted]"}`, receiver.Await(run, "step stop").GetStatus().GetMessage())
}
