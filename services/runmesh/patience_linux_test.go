package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/pkg/client"
)

const patientAgents = `
name: patient
tools:
  look: {http: {url: "%[1]s/look"}}
  pay: {http: {url: "%[1]s/pay"}}
agents:
  payer: {model: script/payer, tools: [look, pay], require_approval: [pay]}
  asker: {model: script/asker, tools: [ask_user]}
  hasty: {model: script/hasty, tools: [ask_user]}
  lead: {model: script/lead, subagents: [payer, asker]}
steps:
  - {id: ask, agent: "${{ input }}", prompt: Go., conversation: "${{ input }}"}
output: ${{ steps.ask.text }}
`

// killable is a server with agents that call their tools once, and then repeat all that they were told since.
type killable struct {
	*client.Client
	u      *user
	ctx    context.Context
	args   []string
	server *background

	mu sync.Mutex
	// requests has those of the models and the tools.
	requests []string
}

func newKillable(t *testing.T) *killable {
	// A new user waits for its turn among the parallel tests, which must not count against the deadline.
	u := newUser(t)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	k := &killable{u: u, ctx: ctx}
	tools := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		k.note(r.URL.Path + string(body))
		_, _ = io.WriteString(w, r.URL.Path[1:]+" done")
	}))
	t.Cleanup(tools.Close)
	k.u.write("runmesh.yaml", "egress: {allow_private: [127.0.0.1/32]}\n"+followScript(t, k.answer))
	k.args, k.Client = dev(k.u)
	k.start()
	_, err := k.Register(ctx, fmt.Sprintf(patientAgents, tools.URL))
	require.NoError(t, err)
	return k
}

func (k *killable) answer(c cue) map[string]any {
	if k.note(c.Model); c.last() == "Go." {
		return map[string]map[string]any{
			"payer": toolCalls("look", `{}`, "pay", `{"cents":9007199254740993}`),
			"asker": toolCalls("ask_user", `{"question":"How many?","type":"integer"}`),
			"hasty": toolCalls("ask_user", `{"question":"Which?","default":"any","timeout_seconds":2}`),
			"lead":  toolCalls("delegate", `{"agent":"payer","task":"Go."}`, "delegate", `{"agent":"asker","task":"Go."}`),
		}[c.Model]
	}
	var told []string
	for _, message := range c.Messages[2:] {
		told = append(told, message.Content)
	}
	return map[string]any{"content": strings.Join(told, ", ")}
}

func (k *killable) note(request string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.requests = append(k.requests, request)
}

func (k *killable) wasAsked(requests ...string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	assert.ElementsMatch(k.u.t, requests, k.requests)
}

func (k *killable) start() {
	k.server = k.u.start(k.args...)
	k.server.await("is ready")
}

// kill returns once the server is back, and the client has found it.
func (k *killable) kill(run string) {
	require.NoError(k.u.t, k.server.command.Process.Kill())
	assert.NotRegexp(k.u.t, "DATA RACE|level=ERROR", k.server.end(-1))
	k.start()
	k.await(run, "run.started", 1)
}

func (k *killable) run(agent string) string {
	run, err := k.Start(k.ctx, "patient", client.StartOptions{Input: &agent})
	require.NoError(k.u.t, err)
	return run.GetId()
}

// await returns a run's first events of a type.
func (k *killable) await(run, eventType string, count int) (events []*eventv1.Event) {
	for event, err := range k.Watch(k.ctx, run, client.WatchOptions{Types: []string{eventType}}) {
		require.NoError(k.u.t, err)
		if events = append(events, event); len(events) == count {
			break
		}
	}
	require.Len(k.u.t, events, count, eventType)
	return events
}

func (k *killable) text(run string) string {
	ended, err := k.Wait(k.ctx, run)
	require.NoError(k.u.t, err)
	require.Nil(k.u.t, ended.GetError())
	return ended.GetOutput().GetText()
}

func TestAGatedCallAndSteeringOutlastSIGKILL(t *testing.T) {
	k := newKillable(t)
	run := k.run("payer")
	gate := k.await(run, "approval.requested", 1)[0].GetApprovalRequested()
	k.await(run, "tool.completed", 1)
	_, err := k.Steer(k.ctx, run, "", "be brief")
	require.NoError(t, err)
	k.kill(run)

	k.wasAsked("payer", "/look{}")
	require.NoError(t, k.Approve(k.ctx, run, gate.GetId(), client.DecisionOptions{}))
	assert.Equal(t, `"look done, pay done, be brief"`, k.text(run))
	k.wasAsked("payer", "/look{}", `/pay{"cents":9007199254740993}`, "payer")
}

func TestSubagentsThatWaitForPeopleOutlastSIGKILL(t *testing.T) {
	k := newKillable(t)
	run := k.run("lead")
	approvals := map[string]string{}
	for _, event := range k.await(run, "approval.requested", 2) {
		approvals[event.GetAgent()] = event.GetApprovalRequested().GetId()
	}
	k.await(run, "tool.completed", 1)
	k.kill(run)

	question := approvals["ask/asker[1]"]
	require.ErrorContains(t, k.Approve(k.ctx, run, question, client.DecisionOptions{Comment: "many"}), `"many" is no integer`)
	require.NoError(t, k.Approve(k.ctx, run, question, client.DecisionOptions{Comment: "3"}))
	k.await(run, "agent.settled", 1)
	k.kill(run)

	require.NoError(t, k.Reject(k.ctx, run, approvals["ask/payer[0]"], client.DecisionOptions{Comment: "too much"}))
	assert.Regexp(t, `look done, .*rejected by .*too much.*answer\W+3`, k.text(run))
	k.wasAsked("lead", "payer", "asker", "/look{}", "asker", "payer", "lead")
}

func TestAQuestionsTimeOutAndAConversationsQueueOutlastSIGKILL(t *testing.T) {
	k := newKillable(t)
	first := k.run("asker")
	question := k.await(first, "approval.requested", 1)[0].GetApprovalRequested()
	second, hasty := k.run("asker"), k.run("hasty")
	k.await(second, "slot.requested", 1)
	k.await(hasty, "approval.requested", 1)
	k.kill(first)

	assert.Regexp(t, `answer\W+any\W+timed_out\W+true`, k.text(hasty))
	require.NoError(t, k.Approve(k.ctx, first, question.GetId(), client.DecisionOptions{Data: 3}))
	assert.Len(t, k.await(second, "agent.recalled", 1)[0].GetAgentRecalled().GetMessages(), 4, "the second run must read all of the first one's turn")
}
