package machine

import (
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// agentStep is an `agent` step: its own agent, and those that it delegates to.
type agentStep struct {
	plainStep
	delegate *workflow.Delegate

	lead *agent
	// agents has the lead and the sub-agents that have not settled, by id.
	agents map[string]*agent
	// conversation is nil unless the step continues one.
	conversation *conversation
	delegations  int
	// read has the mail that its agents have taken, by address.
	read map[string][]letter
}

// assignment is what an agent step's expressions give before its agent starts.
type assignment struct {
	Agent        string `json:"agent"`
	Conversation string `json:"conversation,omitempty"`
}

func (st *agentStep) prepare(t *transition, variables expr.Variables) (string, *corev1.Error) {
	name, err := st.delegate.Agent.Text(variables)
	if err != nil {
		return "", t.expressionError(fmt.Errorf("agent: %w", err))
	}
	if t.definition.Agent(name) == nil {
		return "", fault.Workflow(fault.Expression, "unknown agent %.80q; %s", name, yamldoc.Hint(name, t.definition.AgentNames()))
	}
	key, err := st.delegate.Conversation.Text(variables)
	if st.delegate.Conversation != nil && err == nil && (key == "" || key == jsontext.Null || len(key) > longestKey) {
		err = fmt.Errorf("a key must have 1 to %d bytes and not be null, and this is %.80q", longestKey, key)
	}
	if err != nil {
		return "", t.expressionError(fmt.Errorf("conversation: %w", err))
	}
	wanted := t.inFull(t.conversationID(name, key))
	if slices.ContainsFunc(t.started.GetParent().GetConversations(), func(held *eventv1.Slot) bool { return proto.Equal(held, wanted) }) {
		return "", fault.Workflow(fault.Failed, "an agent that waits for this run has the conversation %.80q, so its turn would never come; use another key", key)
	}
	return jsontext.Of(assignment{name, key}), nil
}

func (st *agentStep) begin(s *State, input string) {
	given := decoded[assignment](input)
	st.lead = &agent{step: st, id: st.path, name: given.Agent, definition: s.definition.Agent(given.Agent), steering: slices.Clone(st.steered)}
	st.agents = map[string]*agent{st.path: st.lead}
	if given.Conversation != "" {
		st.conversation = s.conversationOf(s.conversationID(given.Agent, given.Conversation))
	}
}

func (st *agentStep) fold(s *State, e *eventv1.Event) bool {
	if spawned := e.GetAgentSpawned(); spawned.GetParent() != "" && spawned.GetReason() != forFork && !st.foldSubagent(e.GetAgent(), spawned) {
		return false
	}
	a := st.agents[e.GetAgent()]
	return a != nil && a.definition != nil && a.fold(s, e)
}

func (st *agentStep) advance(t *transition) {
	if !st.hasHistory(t) || st.lead.spawned == nil && t.holding {
		return
	}
	if st.lead.spawned == nil {
		if err := st.lead.spawn(t); err != nil {
			t.failStep(st.step, err)
			return
		}
	}
	if !st.lead.advance(t) {
		return
	}
	if err := st.lead.settled.GetError(); err != nil {
		t.failStep(st.step, err)
	} else {
		t.completeStep(st.step, st.lead.result())
	}
}

func (st *agentStep) stop(t *transition, err *corev1.Error) {
	if st.lead != nil && st.lead.spawned != nil {
		st.lead.halt(t, err)
	}
}

// leave gives the next attempt, if there is one, the mail that this one took.
func (st *agentStep) leave(s *State, retried bool) {
	if st.lead != nil {
		s.retire(st.lead.sandbox)
	}
	if st.leaveConversation(s, retried); retried {
		for address, letters := range st.read {
			put(&s.mail, address, slices.Concat(letters, s.mail[address]))
		}
	}
}

func (st *agentStep) toolOf(s *State, e *eventv1.Event) *workflow.Tool {
	a := st.agents[e.GetAgent()]
	switch started := event.Tool(e); {
	case a == nil:
		return nil
	case started.GetPurpose() != "":
		return a.errandTool(started)
	default:
		return a.tool(s, started.GetName())
	}
}

func (st *agentStep) toolTimeout(c *call) time.Duration {
	if purpose := event.Tool(c.start).GetPurpose(); purpose == forList || purpose == forSave {
		// These are not the author's calls, and the first may have to start a server.
		return max(st.agentOf(c).definition.ToolTimeout, time.Minute)
	}
	return st.agentOf(c).definition.ToolTimeout
}

func (st *agentStep) agentOf(c *call) *agent {
	return st.agents[c.start.GetAgent()]
}

func (st *agentStep) request(s *State, c *call) Call {
	if c.talks() {
		return st.agentOf(c).runtimeRequest(s, c)
	}
	return st.agentOf(c).request(s, c)
}

func (st *agentStep) succeed(t *transition, c *call, result Result) {
	if !c.talks() {
		st.agentOf(c).answered(t, c, result)
		return
	}
	st.agentOf(c).dropObserved(t)
	t.endDialogue(c, result, "the runtime exited without a line of the type `done`")
}

// agentStep returns the step's kind if that is an agent's, even while it is being reviewed.
func (s *step) agentStep() *agentStep {
	kind := s.kind
	if reviewed, ok := kind.(*reviewStep); ok {
		kind = reviewed.done
	}
	agents, _ := kind.(*agentStep)
	return agents
}

// agents returns those that the step has at work, by id.
func (s *step) agents() map[string]*agent {
	if agents := s.agentStep(); agents != nil {
		return agents.agents
	}
	return nil
}
