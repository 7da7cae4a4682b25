package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/internal/apijson"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/pkg/subscriber"
	"github.com/runmesh/runmesh/services/internal/meshtest"
)

// Each of the input's values is hidden by a rule of another kind, and all have the same start.
const (
	hiddenInput    = `{"card": "HIDDEN-1", "apiToken": "HIDDEN-2", "customer": {"email": "HIDDEN-3", "name": "shown"}, "ssn": "HIDDEN-4", "pin": "HIDDEN-5"}`
	hidingWorkflow = `
name: w
redact: {keys: [card], key_patterns: ["(?i)token$"], paths: [input.customer.email, steps.look.to], events: ["custom.billing.*"]}
tools:
  post: {http: {url: UPSTREAM}}
agents:
  clerk: {model: s/clerk, tools: [post], require_approval: [post]}
steps:
  - {id: note, metadata: {card: "${{ input.card }}", team: red}}
  - {id: bill, emit: {name: billing.paid, payload: "${{ input.card }}"}}
  - id: each
    map: [1, 2]
    do: [{id: both, parallel: [{id: look, set: {to: "${{ input.customer.email }}"}}]}]
  - {id: kid, workflow: kid}
  - {id: ask, agent: clerk, conversation: one, prompt: "Post ${{ {'card': input.card, 'ssn': input.ssn} }}"}
  - {id: print, run: 'printf "{\"ok\": 1, \"card\": \"%s\"}" "$CARD"', env: {CARD: "${{ input.card }}"}}
`
)

func TestEveryReadIsRedactedAndNoStepIs(t *testing.T) {
	u := newUser(t)
	posted := make(chan string, 2)
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		posted <- string(body)
		_, _ = w.Write(body)
	}))
	defer upstream.Close()
	u.script(`
clerk:
  - calls: [{tool: post, with: {card: "${{ fromJSON(prompt.substring(5)).card }}"}}]
  - text: 'It said ${{ results[0] }}'
`)
	u.write("runmesh.yaml", u.read("runmesh.yaml")+"egress: {allow_private: [127.0.0.1/32]}\nredact: {keys: [ssn]}\n")
	args, c := dev(u)
	web := reserve(t)
	server := u.start(append(args, "--http", web)...)
	server.await("is ready")
	defer server.terminate()
	for _, source := range []string{
		`{name: kid, redact: {keys: [pin]}, tools: {post: {http: {url: UPSTREAM}}}, steps: [{id: send, tool: post, with: {pin: "${{ input.pin }}", card: "${{ input.card }}"}}]}`,
		hidingWorkflow,
	} {
		_, err := c.Register(t.Context(), strings.ReplaceAll(source, "UPSTREAM", upstream.URL))
		require.NoError(t, err)
	}
	read := func(path string, want ...string) {
		t.Helper()
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+web+"/v1/"+path, http.NoBody)
		request.Header.Set("Authorization", "Bearer "+meshtest.Token)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		assert.NotContains(t, string(body), "HIDDEN", path)
		for _, text := range want {
			assert.Contains(t, string(body), text, path)
		}
	}

	run, err := c.Start(t.Context(), "w", client.StartOptions{Input: json.RawMessage(hiddenInput)})
	require.NoError(t, err)
	assert.NotContains(t, run.String(), "HIDDEN")
	own, child, streamed := "runs/"+run.GetId(), "", ""
	for e, err := range c.Watch(t.Context(), run.GetId(), client.WatchOptions{}) {
		require.NoError(t, err)
		assert.NotContains(t, e.String(), "HIDDEN")
		assert.Equal(t, []any{"operator", 32, 16}, []any{e.GetPrincipal(), len(e.GetTraceId()), len(e.GetSpanId())}, e.GetType())
		require.Empty(t, e.GetRunFailed().GetError().GetMessage())
		child += e.GetToolStarted().GetChildRunId()
		streamed += e.GetDeltaText().GetText() + e.GetDeltaToolInput().GetText() + string(e.GetDeltaStdout().GetData())
		if id := e.GetApprovalRequested().GetId(); id != "" {
			read("approvals", `{"card":"[redacted]"}`)
			read(own+"/approvals/"+id, `{"card":"[redacted]"}`)
			u.runmesh(0, "approvals", "approve", run.GetId(), id)
		}
	}
	assert.NotContains(t, streamed, "HIDDEN")
	assert.JSONEq(t, `{"pin": "HIDDEN-5", "card": "HIDDEN-1"}`, <-posted)
	assert.JSONEq(t, `{"card": "HIDDEN-1"}`, <-posted)

	read(own, "RUN_STATUS_COMPLETED", `"customer":{"email":"[redacted]","name":"shown"}`, `"each":[{"look":{"to":"[redacted]"}}`, `\"ok\": 1`)
	read("runs/"+child, "RUN_STATUS_COMPLETED")
	read("runs/"+child+"/events", "run.completed")
	read("runs?metadata=team%3Dred", `"metadata":{"card":"[redacted]","team":"red"}`)
	read("runs?metadata=card%3DHIDDEN-1", `"runs":[]`)
	read("runs?metadata=ssn%3D1", "is redacted")
	read(own+"/events", `"custom":{"name":"billing.paid","payload":"[redacted]"}`)
	read(own+"/events/1", `"redacted":true`)
	read(own+"/stream", "run.completed")
	read(own+":export", `"seal"`)
	read(own+"/agents", "clerk")
	read(own+"/agents/ask", "It said")
	read("workflows/w/agents/clerk/conversation?key=one", "It said")
	read("model-calls", `"prompt":{"digest":""`)

	credentials, err := c.NATSCredentials(t.Context(), "test")
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	require.NoError(t, subscriber.Run(ctx, credentials, subscriber.Options{}, func(_ context.Context, e *eventv1.Event) error {
		text, err := apijson.Marshal(e)
		assert.NotContains(t, string(text), "HIDDEN")
		if e.GetRunId() == run.GetId() && e.GetRunCompleted() != nil {
			stop()
		}
		return err
	}))
	stop()
}

func TestARuleThatCouldHideNothingIsRefused(t *testing.T) {
	u := newUser(t)
	u.write("w.yaml", `name: w
redact:
  keys: ["*_token", ""]
  key_patterns: ["(token"]
  paths: [customer.email, steps.lok.to, "input.to[0]"]
  events: [tool.complete, billing]
steps: [{id: look, set: 1}]
`)
	assert.Regexp(t, `(?s)3:10: .*key_patterns.*3:21: .*not empty.*4:18: .*missing closing \).*5:11: .*must start with input.*`+
		`5:27: .*did you mean "look".*5:41: .*through lists.*6:12: .*did you mean "tool.completed".*6:27: .*not an event type`,
		u.runmesh(2, "validate", "w.yaml").stderr)
}

// record runs a workflow that ends with an exit code, and returns its export, once that is found to have nothing hidden.
func (u *user) record(code int, source string) string {
	u.t.Helper()
	u.write("w.yaml", source)
	ran := u.runmesh(code, "run", "w.yaml")
	lines, _ := u.exported(anyRunID.FindString(ran.stderr))
	record := strings.Join(lines, "")
	assert.NotContains(u.t, ran.stdout+ran.stderr+record, "HIDDEN", source)
	return record
}

func TestTheCopiesOfAHiddenOutputAreHidden(t *testing.T) {
	u := newUser(t)
	u.script("a: [{text: HIDDEN}]")
	for _, rules := range []string{
		"keys: [text, stdout]", "paths: [steps.ask, steps.print.stdout]", "paths: [output]",
	} {
		assert.Contains(t, u.record(1, `
name: w
redact: {`+rules+`}
agents: {a: {model: s/a}}
steps:
  - {id: ask, agent: a, prompt: shown}
  - {id: both, parallel: [{id: print, run: "echo HIDDEN; exit 1", retry: {attempts: 2}}]}
`), "shown")
	}
}

func TestACaughtErrorIsHiddenInEveryOutput(t *testing.T) {
	u := newUser(t)
	for _, rules := range []string{"keys: [stdout]", "paths: [steps.print.stdout]"} {
		assert.Contains(t, u.record(0, `
name: w
redact: {`+rules+`}
steps:
  - {id: own, parallel: [{id: print, run: &fail "echo HIDDEN; exit 1", continue_on_error: true}]}
  - {id: outer, parallel: [{id: print, run: *fail}], continue_on_error: true}
  - {id: settled, parallel: [{id: print, run: *fail}], strategy: all_settled}
  - {id: each, map: [1], tolerate: 1, do: [{id: print, run: *fail}, {id: last, set: 1}]}
`), "exit_status")
	}
}

func TestAnErrorQuotesNoValueWhoseKeyItCutsOff(t *testing.T) {
	u := newUser(t)
	u.write("runmesh.yaml", "redact: {keys: [ssn]}")
	u.record(1, `
name: w
redact: {keys: [card]}
tools:
  long: {run: 'printf "%03000d {\"card\": [\"%03000d\", \"HIDDEN\"]}" 1 1; exit 1'}
steps:
  - {id: own, continue_on_error: true, run: 'printf "{\"card\": [\"%03000d\", \"HIDDEN\"]}" 1 >&2; exit 1'}
  - {id: server, continue_on_error: true, run: 'printf "{\"ssn\": [\"%03000d\", \"HIDDEN\"]}" 1 >&2; exit 1'}
  - {id: tool, tool: long}
`)
}

func TestARecalledConversationKeepsItsRules(t *testing.T) {
	u := newUser(t)
	u.script(`a: [{text: '{"card": "HIDDEN"}'}, {text: "{}"}]`)
	for i, rules := range []string{"keys: [card]", "keys: [text]", "paths: [steps.first]", "events: [agent.message, step.completed, run.completed]"} {
		const source = "{name: w, redact: {%s}, agents: {a: {model: s/a}}, steps: [{id: %s, agent: a, conversation: key%d, prompt: Go.}]}"
		u.record(0, fmt.Sprintf(source, rules, "first", i))
		assert.Contains(t, u.record(0, fmt.Sprintf(source, "", "second", i)), "agent.recalled")
	}
}

func TestPathsCrossAWorkflowStep(t *testing.T) {
	u := newUser(t)
	args, c := dev(u)
	server := u.start(args...)
	server.await("is ready")
	defer server.terminate()
	for _, source := range []string{
		`{name: open, steps: [{id: a, set: {ssn: HIDDEN, name: shown}}]}`,
		`{name: shy, redact: {paths: [input.email, output.ssn]}, steps: [{id: a, set: 1}], output: {ssn: HIDDEN, name: shown}}`,
		`{name: failing, redact: {paths: [steps.a.stdout]}, steps: [{id: a, run: "echo HIDDEN; exit 1"}], output: 1}`,
		`{name: between, steps: [{id: b, workflow: open}, {id: c, workflow: shy}]}`,
		`{name: top, redact: {paths: [steps.down.b.a.ssn]}, steps: [{id: down, workflow: between},
  {id: up, workflow: shy, with: {email: HIDDEN}}, {id: fail, workflow: failing, with: {}, continue_on_error: true}]}`,
	} {
		_, err := c.Register(t.Context(), source)
		require.NoError(t, err)
	}
	run, err := c.Start(t.Context(), "top", client.StartOptions{Input: json.RawMessage(`{"email": "HIDDEN"}`)})
	require.NoError(t, err)
	runs, all := []string{run.GetId()}, ""
	for i := 0; i < len(runs); i++ {
		for e, err := range c.Watch(t.Context(), runs[i], client.WatchOptions{}) {
			require.NoError(t, err)
			assert.NotContains(t, e.String(), "HIDDEN")
			all += e.String()
			if child := e.GetToolStarted().GetChildRunId(); child != "" {
				runs = append(runs, child)
			}
		}
	}
	assert.Len(t, runs, 6)
	assert.Contains(t, all, "shown")
}
