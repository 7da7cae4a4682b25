package progress

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

type state int

const (
	running state = iota
	succeeded
	failed
	cancelled
	skipped
)

// node is a run, a step, a turn or a tool call. Its labels are already safe for a terminal.
type node struct {
	title, detail string
	state         state
	start, end    time.Time
	usage         corev1.Usage
	// activity says what a model is doing while it has no text to show, and wait what the node
	// stands still for.
	activity, wait string
	// setbacks are the attempts that failed, and trouble is how the node itself ended badly.
	setbacks []string
	trouble  string

	text     strings.Builder
	code     string
	output   tail
	notes    []note
	children []*node

	isStep bool
	kind   string
	// fan is set for a map or a loop, and ended counts its children that are still to be pruned.
	fan   *fan
	ended int
}

// note is what a `log` step wrote, or how an approval was decided.
type note struct {
	text, level string
}

func (n *node) finish(state state, at time.Time) {
	n.state, n.end, n.activity, n.wait = state, at, "", ""
	for _, child := range n.children {
		if child.state == running {
			child.finish(state, at)
		}
	}
}

// forget drops what an attempt streamed.
func (n *node) forget() {
	n.text.Reset()
	n.output, n.activity = tail{}, ""
}

// tree folds a run's events into nodes. The run's children are its steps.
type tree struct {
	run node
	// standing says what holds the whole run up, if anything does.
	standing string
	// steps are by path, turns by agent and calls by id. A model call's node is its turn, and a
	// command's is its step.
	steps, turns, calls map[string]*node
	fans                fans
}

func newTree() *tree {
	return &tree{steps: map[string]*node{}, turns: map[string]*node{}, calls: map[string]*node{}, fans: fans{}}
}

// find returns a spare node for an event whose start was never seen, so that it shows nowhere.
func find(nodes map[string]*node, key string) *node {
	if found := nodes[key]; found != nil {
		return found
	}
	return &node{}
}

func (n *node) add(title, detail string, event *eventv1.Event) *node {
	child := &node{title: terminal.Line(title), detail: detail, start: event.GetTime().AsTime()}
	n.children = append(n.children, child)
	return child
}

func (t *tree) apply(event *eventv1.Event) {
	t.fans.apply(event)
	t.applyRun(event)
	t.applyStep(event)
	t.applyAgent(event)
	t.applyCall(event)
	t.applyDelta(event)
	t.applyUsage(event)
}

// applyUsage counts what an attempt consumed toward its turn, its step, those around and the run.
func (t *tree) applyUsage(event *eventv1.Event) {
	used := consumed(event)
	if used == nil {
		return
	}
	nodes := []*node{&t.run, find(t.turns, event.GetAgent())}
	for path := event.GetStep(); path != ""; path, _ = ownerOf(path) {
		nodes = append(nodes, find(t.steps, path))
	}
	for _, n := range nodes {
		n.usage.InputTokens += used.GetInputTokens()
		n.usage.OutputTokens += used.GetOutputTokens()
		n.usage.CostUsd += used.GetCostUsd()
	}
}

func (t *tree) applyAgent(event *eventv1.Event) {
	step, turn := find(t.steps, event.GetStep()), find(t.turns, event.GetAgent())
	switch payload := event.GetPayload().(type) {
	case *eventv1.Event_AgentSpawned:
		step.detail = terminal.Line(payload.AgentSpawned.GetName() + " on " + payload.AgentSpawned.GetModel())
	case *eventv1.Event_AgentTurnStarted:
		t.turns[event.GetAgent()] = step.add(fmt.Sprintf("turn %d", payload.AgentTurnStarted.GetIndex()+1), "", event)
	case *eventv1.Event_ModelCompleted:
		for _, fallback := range fallbacks(payload.ModelCompleted) {
			turn.setbacks = lastFew(turn.setbacks, fallback)
		}
	case *eventv1.Event_AgentMessage:
		if text, ok := answer(event); ok {
			turn.forget()
			turn.text.WriteString(text)
		}
	case *eventv1.Event_AgentTurnEnded:
		if turn.state == running {
			turn.finish(succeeded, event.GetTime().AsTime())
		}
	case *eventv1.Event_AgentSettled:
		step.trouble = earlyStop(payload.AgentSettled)
		delete(t.turns, event.GetAgent())
	}
}

func (t *tree) applyCall(event *eventv1.Event) {
	id := event.GetCall().GetId()
	switch event.GetPayload().(type) {
	case *eventv1.Event_ModelStarted:
		t.calls[id] = find(t.turns, event.GetAgent())
	case *eventv1.Event_SandboxCommandStarted:
		t.calls[id] = find(t.steps, event.GetStep())
	case *eventv1.Event_ToolQueued, *eventv1.Event_ToolStarted:
		t.startTool(event)
	case *eventv1.Event_ToolCompleted:
		t.completeTool(event)
	case *eventv1.Event_ModelCompleted, *eventv1.Event_SandboxCommandCompleted:
		delete(t.calls, id)
	case *eventv1.Event_ModelFailed, *eventv1.Event_ToolFailed, *eventv1.Event_SandboxCommandFailed:
		t.failCall(event)
	}
}

// tool returns a tool call's node, which a later attempt shares and a refused call has to add. The
// call of a `tool` or `workflow` step is the step.
func (t *tree) tool(event *eventv1.Event, name string) *node {
	id := event.GetCall().GetId()
	if event.GetAgent() == "" {
		t.calls[id] = find(t.steps, event.GetStep())
	} else if t.calls[id] == nil {
		t.calls[id] = find(t.turns, event.GetAgent()).add(name, "", event)
	}
	return t.calls[id]
}

func (t *tree) startTool(event *eventv1.Event) {
	tool := cmp.Or(event.GetToolQueued(), event.GetToolStarted())
	call := t.tool(event, tool.GetName())
	call.detail, call.code = toolInput(tool)
	if call.isStep {
		call.detail = terminal.Line(tool.GetName()) + " " + call.detail
	}
	call.wait = queued(event)
}

func (t *tree) completeTool(event *eventv1.Event) {
	tool := event.GetToolCompleted()
	call, result := t.tool(event, tool.GetName()), toolResult(tool)
	call.output.settle(result)
	delete(t.calls, event.GetCall().GetId())
	if call.isStep {
		return
	}
	how := succeeded
	if call.trouble = toolTrouble(tool, result); call.trouble != "" {
		how = failed
	}
	call.finish(how, event.GetTime().AsTime())
}

func (t *tree) failCall(event *eventv1.Event) {
	id, failure := event.GetCall().GetId(), callFailure(event)
	call, tool := find(t.calls, id), event.GetToolFailed()
	if tool != nil {
		call = t.tool(event, tool.GetName())
	}
	if failure.GetRetryTime() != nil || failure.GetAsking() {
		call.forget()
		call.setbacks = lastFew(call.setbacks, setback(event))
		return
	}
	delete(t.calls, id)
	// Only an agent goes on after a call's last attempt. Any other failure is its step's to tell.
	switch at := event.GetTime().AsTime(); {
	case call.isStep:
	case failure.GetOutcome() == eventv1.Outcome_OUTCOME_CANCELLED:
		call.finish(cancelled, at)
	case tool != nil:
		call.trouble = setback(event)
		fallthrough
	default:
		call.finish(failed, at)
	}
}

func (t *tree) applyDelta(event *eventv1.Event) {
	call := find(t.calls, event.GetCall().GetId())
	switch payload := event.GetPayload().(type) {
	case *eventv1.Event_DeltaText:
		// Text with a hole in it would mislead, and agent.message brings it whole.
		if payload.DeltaText.GetOffset() == int64(call.text.Len()) {
			call.text.WriteString(payload.DeltaText.GetText())
		}
		call.activity = ""
	case *eventv1.Event_DeltaThinking:
		call.activity = "thinking"
	case *eventv1.Event_DeltaToolInput:
		call.activity = "writing a tool call"
	case *eventv1.Event_DeltaStdout:
		call.output.add(string(payload.DeltaStdout.GetData()))
	case *eventv1.Event_DeltaStderr:
		call.output.add(string(payload.DeltaStderr.GetData()))
	case *eventv1.Event_DeltaReset:
		call.forget()
	}
}
