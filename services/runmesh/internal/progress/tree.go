package progress

import (
	"slices"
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

// node is a run, a step, a turn, a call, or a remark between turns. Its labels are already safe for a terminal.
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
	// preludes are the errands and the summary that come before a turn's model call.
	preludes []*node

	// call is the id of a tool call. A quiet one streams nothing, and shows its result only if it fails.
	call  string
	quiet bool
	// asked is set on a turn once its model has been called.
	asked bool
	// outside is set on the turn of a runtime, whose texts are among its children. told is how much of text they hold.
	outside bool
	told    int

	// kept is set on what a fork or a retry has from its source.
	kept bool

	isStep bool
	kind   string
	// fan is set for a map or a loop, and ended counts its children that are still to be pruned.
	fan   *fan
	ended int
}

// note is what a `log` step wrote, how an approval was decided, or a remark on an agent.
type note struct {
	text, level string
}

func (n *node) finish(state state, at time.Time) {
	n.state, n.end, n.activity, n.wait = state, at, "", ""
	for _, child := range slices.Concat(n.preludes, n.children) {
		if child.state == running {
			child.finish(state, at)
		}
	}
}

func (n *node) note(text string) {
	if text != "" {
		n.notes = lastFew(n.notes, note{text: text})
	}
}

// blame says how a node ended badly. A rejection is both a decision and an error, and is told once.
func (n *node) blame(trouble string) {
	n.trouble = trouble
	n.notes = slices.DeleteFunc(n.notes, func(n note) bool { return strings.HasSuffix(trouble, n.text) })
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
	// inheriting is set while the events are those of the run's source.
	inheriting bool
	// steps are by path, agents and their turns by agent, and calls by id. An agent's node is its step
	// or its `delegate` call, a model call's is its turn, and a command's is its step.
	steps, agents, turns, calls map[string]*node
	fans                        fans
	narrator                    narrator
}

func newTree() *tree {
	return &tree{
		steps: map[string]*node{}, agents: map[string]*node{}, turns: map[string]*node{}, calls: map[string]*node{},
		fans: fans{}, narrator: narrator{},
	}
}

// find returns a spare node for an event whose start was never seen, so that it shows nowhere.
func find(nodes map[string]*node, key string) *node {
	if found := nodes[key]; found != nil {
		return found
	}
	return &node{}
}

func newNode(title, detail string, event *eventv1.Event) *node {
	return &node{title: terminal.Line(title), detail: detail, start: event.GetTime().AsTime()}
}

func (n *node) add(title, detail string, event *eventv1.Event) *node {
	child := newNode(title, detail, event)
	n.children = append(n.children, child)
	return child
}

func (t *tree) apply(event *eventv1.Event) {
	t.fans.apply(event)
	t.inheriting = event.GetInherited()
	t.applyFork(event)
	t.applyRun(event)
	t.applyStep(event)
	t.applyApproval(event)
	t.applyAgent(event)
	t.applyCall(event)
	t.applyDelta(event)
	t.applyUsage(event)
}

// applyUsage counts what an attempt consumed toward its turn, the agents above, its step, the steps
// around and the run.
func (t *tree) applyUsage(event *eventv1.Event) {
	used := consumed(event)
	if used == nil || event.GetInherited() {
		return
	}
	nodes := []*node{&t.run, find(t.turns, event.GetAgent())}
	for agent := event.GetAgent(); parentOf(agent) != ""; agent = parentOf(agent) {
		nodes = append(nodes, find(t.agents, agent), find(t.turns, parentOf(agent)))
	}
	for path := event.GetStep(); path != ""; path, _ = ownerOf(path) {
		nodes = append(nodes, find(t.steps, path))
	}
	for _, n := range nodes {
		n.usage.InputTokens += used.GetInputTokens()
		n.usage.OutputTokens += used.GetOutputTokens()
		n.usage.CostUsd += used.GetCostUsd()
	}
}

func (t *tree) applyDelta(event *eventv1.Event) {
	call := find(t.calls, event.GetCall().GetId())
	if call.quiet || call.state != running {
		return
	}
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
