package machine_test

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
)

// witness holds a run of a cast to its promises. It knows only the events and the effects.
type witness struct {
	t       *testing.T
	journal []*eventv1.Event
	// seen has what any run came to.
	seen map[string]bool

	// running has the agents that have not settled, calls the calls that have not ended, and
	// approvals those that are pending, each by its id.
	running, calls, approvals map[string]*eventv1.Event
	// approved has the arguments that a person has let each call have.
	approved map[string]string
	// tokens has those of each agent with its sub-agents, and under no id the run's.
	tokens map[string]int64
	// checked has the attempts that have been, by the numbers of their events.
	checked map[int64]bool
}

func newWitness(t *testing.T, seen map[string]bool) *witness {
	return &witness{
		t: t, seen: seen, running: map[string]*eventv1.Event{}, calls: map[string]*eventv1.Event{}, approvals: map[string]*eventv1.Event{},
		approved: map[string]string{}, tokens: map[string]int64{}, checked: map[int64]bool{},
	}
}

func (w *witness) observe(e *eventv1.Event) {
	w.journal = append(w.journal, e)
	for _, kind := range []string{
		e.GetType(), e.GetApprovalRequested().GetKind(), e.GetAgentSpawned().GetReason(), e.GetAgentTurnStarted().GetReason(),
		e.GetToolStarted().GetPurpose(), e.GetAgentCompacted().GetStrategy(),
	} {
		w.seen[kind] = true
	}
	id, failure := e.GetCall().GetId(), cmp.Or(e.GetToolFailed(), e.GetModelFailed())
	if e.GetInherited() {
		w.bill(e.GetAgent(), event.Usage(e).GetInputTokens())
	}
	switch {
	case e.GetRunForked() != nil:
		w.tokens[""] = 0
	case e.GetAgentSpawned().GetReason() == "fork":
		require.NotNil(w.t, w.running[e.GetAgent()], "an agent goes on that is not running")
	case e.GetAgentSpawned() != nil:
		w.spawned(e)
	case e.GetAgentSettled() != nil:
		w.settled(e)
	case e.GetApprovalRequested() != nil:
		w.approvals[e.GetApprovalRequested().GetId()] = e
	case e.GetApprovalResolved() != nil:
		w.resolved(id, e.GetApprovalResolved())
	case e.GetModelStarted() != nil, e.GetToolStarted() != nil, e.GetToolQueued() != nil:
		require.NotNil(w.t, w.running[e.GetAgent()], "a call of an agent that is not running")
		w.calls[id] = e
	case e.GetModelCompleted() != nil, e.GetToolCompleted() != nil, failure != nil && failure.GetRetryTime() == nil && !failure.GetAsking():
		delete(w.calls, id)
		delete(w.approved, id)
	case e.GetAgentTurnEnded() != nil:
		w.holdsNothing(e.GetAgent())
	}
}

func (w *witness) spawned(e *eventv1.Event) {
	require.Nil(w.t, w.running[e.GetAgent()], "an agent is spawned twice")
	if parent := e.GetAgentSpawned().GetParent(); parent != "" {
		require.NotNil(w.t, w.running[parent], "a sub-agent's parent is not running")
	}
	if w.running[e.GetAgent()] = e; e.GetAgentSpawned().GetReason() != "revision" {
		w.tokens[e.GetAgent()] = 0
	}
}

func (w *witness) settled(e *eventv1.Event) {
	require.NotNil(w.t, w.running[e.GetAgent()], "an agent settles that is not running")
	require.Equal(w.t, w.running[e.GetAgent()].GetAgentSpawned().GetParent(), e.GetAgentSettled().GetParent())
	require.Equal(w.t, w.tokens[e.GetAgent()], e.GetAgentSettled().GetUsage().GetInputTokens(), "the usage of %s", e.GetAgent())
	delete(w.running, e.GetAgent())
	w.holdsNothing(e.GetAgent())
}

// holdsNothing checks an agent whose turn has ended, and forgets what it was allowed in that.
func (w *witness) holdsNothing(agent string) {
	for _, open := range []map[string]*eventv1.Event{w.calls, w.approvals} {
		for id, e := range open {
			require.NotEqual(w.t, agent, e.GetAgent(), "%s outlasts its turn", id)
		}
	}
	for id, e := range w.running {
		require.NotEqual(w.t, agent, e.GetAgentSpawned().GetParent(), "%s outlasts its parent's turn", id)
	}
	maps.DeleteFunc(w.approved, func(id, _ string) bool { return strings.HasPrefix(id, agent+"/turn/") })
}

func (w *witness) resolved(call string, decision *eventv1.ApprovalResolved) {
	asked, data := w.approvals[decision.GetId()].GetApprovalRequested(), decision.GetData().GetText()
	require.NotNil(w.t, asked, "an approval is resolved that is not pending")
	delete(w.approvals, decision.GetId())
	if how := decision.GetDecision(); asked.GetKind() == "tool" && (how == eventv1.Decision_DECISION_APPROVED || how == eventv1.Decision_DECISION_REVISED && data != "") {
		w.approved[call] = cmp.Or(data, asked.GetPayload().GetText())
	}
}

// bill counts tokens toward an agent, those above it and the run.
func (w *witness) bill(agent string, tokens int64) {
	for w.tokens[""] += tokens; agent != ""; agent = w.running[agent].GetAgentSpawned().GetParent() {
		w.tokens[agent] += tokens
	}
}

func (w *witness) checkCall(call machine.Call) {
	if w.checked[call.Ticket.GetStartedSeq()] {
		return
	}
	w.checked[call.Ticket.GetStartedSeq()] = true
	switch name, arguments := toolIn(call); {
	case call.Model != nil:
		messages := call.Model.GetPrompt().GetMessages()
		if messages[0].GetRole() == modelv1.Role_ROLE_SYSTEM {
			require.NotContains(w.t, briefMessage(messages[0]), secret)
			messages = messages[1:]
		}
		w.checkMessages(messages)
		require.NotEqual(w.t, modelv1.Role_ROLE_ASSISTANT, messages[len(messages)-1].GetRole(), "a model is asked to answer itself")
	case name == "pay":
		w.seen["paid"] = true
		require.Equal(w.t, w.approved[call.Ticket.GetCall().GetId()], arguments, "the approved arguments of %s", call.Ticket.GetCall().GetId())
	case call.Tool.GetSave() != nil:
		require.NotContains(w.t, string(call.Tool.GetSave().GetData()), secret)
	case name == "plan":
		require.NotContains(w.t, arguments, secret)
	}
}

// checkMessages checks a conversation without its system prompt.
func (w *witness) checkMessages(messages []*modelv1.Message) {
	require.Equal(w.t, modelv1.Role_ROLE_USER, messages[0].GetRole(), "the user speaks first")
	var unanswered []string
	for _, message := range messages {
		require.NotEqual(w.t, modelv1.Role_ROLE_SYSTEM, message.GetRole(), "a system prompt comes first, or not at all")
		require.NotContains(w.t, briefMessage(message), secret)
		var calls, results []string
		for _, part := range message.GetParts() {
			if call := part.GetToolCall(); call != nil {
				calls = append(calls, call.GetId()+call.GetName())
			} else if result := part.GetToolResult(); result != nil {
				results = append(results, result.GetCallId()+result.GetName())
			}
		}
		require.True(w.t, slices.Equal(unanswered, results), "the calls %v are followed by the results %v", unanswered, results)
		unanswered = calls
	}
	require.Empty(w.t, unanswered, "calls without results")
}

func (w *witness) ended(run *runv1.Run) {
	require.Zero(w.t, len(w.running)+len(w.calls)+len(w.approvals), "an ended run has nothing open")
	require.Equal(w.t, w.tokens[""], run.GetUsage().GetInputTokens())
}

// transcript returns the journal's end, for a failure's report.
func (w *witness) transcript() string {
	p := &player{}
	for _, e := range w.journal[max(len(w.journal)-40, 0):] {
		p.showEvent(e)
	}
	return p.out.String()
}
