package machine

import (
	"encoding/json"
	"fmt"
	"slices"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// mostDelegations bounds those of one step. Depth alone would not: each sub-agent has turns of its own.
const mostDelegations = 1000

// delegateTask serves a `delegate` call: it runs a sub-agent, and answers with what that ends with.
func (a *agent) delegateTask(t *transition, c *toolCall, open *call) {
	if c.delegate == nil {
		if err := a.spawnSubagent(t, c); err != nil {
			failure := &eventv1.CallFailed{Error: err}
			if err.GetCode() == string(fault.Denied) {
				failure.Outcome = eventv1.Outcome_OUTCOME_DENIED
			}
			t.failCall(open, failure)
			return
		}
	}
	sub := c.delegate
	if !sub.advance(t) {
		return
	}
	if err := sub.settled.GetError(); err.GetKind() == fault.KindEngine {
		t.failCall(open, &eventv1.CallFailed{Error: err})
		return
	} else if err != nil {
		t.refuseCall(open, eventv1.Outcome_OUTCOME_TOOL_ERROR, "the agent %s failed: %s", sub.name, err.GetMessage())
		return
	}
	// The caller will find them in /mnt/files.
	var files []*corev1.File
	for _, file := range sub.attachments {
		files = append(files, t.named(file, files))
	}
	report := struct {
		Text       string          `json:"text,omitempty"`
		JSON       json.RawMessage `json:"json,omitempty"`
		Report     json.RawMessage `json:"report,omitempty"`
		Files      []string        `json:"files,omitempty"`
		StopReason string          `json:"stop_reason"`
	}{sub.text(), nil, json.RawMessage(sub.round.last), nil, sub.settled.GetStopReason()}
	if value, _ := sub.json(); value != jsontext.Null {
		report.Text, report.JSON = "", json.RawMessage(value)
	}
	for _, file := range files {
		report.Files = append(report.Files, filesFolder+file.GetName())
	}
	t.answerCall(open, jsontext.Of(report), files...)
}

func (a *agent) spawnSubagent(t *transition, c *toolCall) *corev1.Error {
	arguments := decoded[fields](c.arguments)
	definition := a.subagent(arguments.text("agent"))
	depth := int(t.started.GetParent().GetDepth())
	for above := a; above != nil; above = above.parent {
		depth++
	}
	switch {
	case definition == nil:
		return fault.Workflow(fault.ToolFailed, "there is no sub-agent %.80q", arguments.text("agent"))
	case a.step.delegations >= mostDelegations:
		return fault.Workflow(fault.ToolFailed, "one step may delegate %d times, so do the task yourself", mostDelegations)
	case depth > t.limits.Depth:
		return fault.Workflow(fault.ToolFailed, "a sub-agent here would be deeper than the limit of %d (limits.depth)", t.limits.Depth)
	}
	files := a.step.lead.files
	system, err := a.system(t.State, definition, definition.Name, files)
	if err != nil {
		return fault.Workflow(fault.ToolFailed, "the system prompt of %s: %v", definition.Name, err)
	}
	task := textMessage(modelv1.Role_ROLE_USER, arguments.text("task"))
	show(task, files)

	// This one only speaks the first events, whose fold makes the real one.
	herald := &agent{step: a.step, parent: a, id: fmt.Sprintf("%s/%s[%d]", a.id, definition.Name, a.delegations), name: definition.Name, definition: definition}
	spawned := &eventv1.AgentSpawned{Parent: a.id, Reason: workflow.DelegateTask, CallId: c.id}
	if err := herald.admit(t, spawned); err != nil {
		return err
	}
	herald.open(t, spawned, system, task)
	herald.startTurn(t, &eventv1.AgentTurn{})
	return nil
}

func (a *agent) subagent(name string) *workflow.Agent {
	if i := slices.IndexFunc(a.definition.Subagents, func(sub *workflow.Agent) bool { return sub.Name == name }); i >= 0 {
		return a.definition.Subagents[i]
	}
	return nil
}

// foldSubagent reports whether the event fits.
func (st *agentStep) foldSubagent(id string, spawned *eventv1.AgentSpawned) bool {
	parent := st.agents[spawned.GetParent()]
	c := parent.toolCall(spawned.GetCallId())
	if c == nil {
		return false
	}
	c.delegate = &agent{step: st, parent: parent, id: id, name: spawned.GetName(), definition: parent.subagent(spawned.GetName())}
	st.agents[id] = c.delegate
	parent.delegations++
	st.delegations++
	return true
}

// toolCall returns the latest turn's call of an id, or nil. The agent may be nil.
func (a *agent) toolCall(id string) *toolCall {
	if a == nil || a.turn == nil {
		return nil
	}
	calls := a.turn.toolCalls
	if a.definition.Runtime != nil {
		calls = a.turn.observed
	}
	if i := slices.IndexFunc(calls, func(c *toolCall) bool { return c.id == id }); i >= 0 {
		return calls[i]
	}
	return nil
}

// budgets returns those of the agent and of the agents above it, from the nearest outward, before
// some that are further out.
func (a *agent) budgets(run string, outer []*corev1.Budget) []*corev1.Budget {
	if a.parent != nil {
		outer = a.parent.budgets(run, outer)
	}
	own := &corev1.Budget{RunId: run, Agent: a.id}
	if set := a.definition.Budget; set != nil {
		own.Usd, own.Tokens = set.USD, set.Tokens
	}
	if share := a.definition.BudgetShare; share > 0 && len(outer) > 0 {
		own.Usd, own.Tokens = tighter(own.Usd, outer[0].Usd, share), tighter(own.Tokens, outer[0].Tokens, share)
	}
	if own.Usd == nil && own.Tokens == nil {
		return outer
	}
	return append([]*corev1.Budget{own}, outer...)
}

// tighter returns the lower of a cap and a share of another. Nil is no cap.
func tighter[N int64 | float64](own, whole *N, share float64) *N {
	if whole == nil {
		return own
	}
	if part := N(float64(*whole) * share); own == nil || part < *own {
		return &part
	}
	return own
}
