package roster

import (
	"cmp"
	"encoding/json"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	agentv1 "github.com/runmesh/runmesh/gen/go/runmesh/agent/v1"
	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// agent is an agent as the events so far leave it, but for the state and the uptime.
type agent struct {
	*agentv1.Agent

	spawned, failed bool
	// closed is set once no event can be about it. A step's own agent outlasts its end, for a review.
	closed bool
	// calls has the state that each of its open calls puts it in, by id.
	calls map[string]agentv1.AgentState
}

// begunBy returns the agent that begins with an event, or nil.
func begunBy(e *eventv1.Event) *agent {
	var given struct {
		Agent string `json:"agent"`
	}
	switch started, spawned := e.GetStepStarted(), e.GetAgentSpawned(); {
	case spawned.GetParent() != "" && spawned.GetReason() != "fork":
		given.Agent = spawned.GetName()
	// A step whose expressions failed has no input, and starts no agent.
	case started.GetKind() != "agent" || json.Unmarshal([]byte(started.GetInput().GetText()), &given) != nil:
		return nil
	}
	return &agent{calls: map[string]agentv1.AgentState{}, Agent: &agentv1.Agent{
		Id: subjectOf(e), RunId: e.GetRunId(), Name: given.Agent, Parent: e.GetAgentSpawned().GetParent(), Step: e.GetStep(),
		StartSeq: e.GetSeq(), CreateTime: e.GetTime(), Health: &agentv1.Health{Usage: &corev1.Usage{}},
	}}
}

func (a *agent) fold(e *eventv1.Event) {
	a.UpdateTime = e.GetTime()
	switch payload := e.GetPayload().(type) {
	case *eventv1.Event_AgentSpawned:
		a.spawned, a.Model, a.StopReason = true, payload.AgentSpawned.GetModel(), ""
		a.Did, a.Scopes, a.DelegateScopes = payload.AgentSpawned.GetDid(), payload.AgentSpawned.GetScopes(), payload.AgentSpawned.GetDelegateScopes()
	case *eventv1.Event_AgentTurnStarted:
		a.Health.Turns++
	case *eventv1.Event_AgentSettled:
		a.StopReason, a.EndTime, a.closed = payload.AgentSettled.GetStopReason(), e.GetTime(), a.GetParent() != ""
		err := payload.AgentSettled.GetError()
		if a.failed = err != nil; a.failed && !proto.Equal(err, a.Health.GetLastError()) {
			a.suffer(err)
		}
	case *eventv1.Event_ApprovalRequested:
		if payload.ApprovalRequested.GetKind() == "review" {
			a.EndTime = nil
		} else if _, open := a.calls[e.GetCall().GetId()]; open {
			a.calls[e.GetCall().GetId()] = agentv1.AgentState_AGENT_STATE_READY
		}
	case *eventv1.Event_StepCompleted, *eventv1.Event_StepFailed, *eventv1.Event_StepCancelled, *eventv1.Event_StepRetrying:
		a.closed, a.EndTime = true, cmp.Or(a.EndTime, e.GetTime())
	default:
		a.foldCall(e)
	}
}

func (a *agent) foldCall(e *eventv1.Event) {
	id := e.GetCall().GetId()
	_, open := a.calls[id]
	switch model, tool, completed, failure := e.GetModelStarted(), event.Tool(e), e.GetToolCompleted(), event.Failure(e); {
	case model != nil:
		if a.calls[id] = agentv1.AgentState_AGENT_STATE_RUNNING; !open {
			a.Health.ModelCalls++
		}
		if model.GetSummarizes() == 0 {
			a.Model = model.GetModel()
		}
	case e.GetSandboxCommandStarted() != nil:
		a.calls[id] = agentv1.AgentState_AGENT_STATE_RUNNING
	case tool != nil:
		if a.calls[id] = stateDuring(tool); !open && tool.GetPurpose() == "" {
			a.Health.ToolCalls++
		}
	case completed.GetOutcome() == eventv1.Outcome_OUTCOME_TOOL_ERROR:
		err := fault.Workflow(fault.ToolFailed, "the tool %s failed: %.2000s", completed.GetName(), completed.GetResult().GetText())
		err.Step = e.GetStep()
		a.suffer(err)
	case failure != nil && !failure.GetDeferred() && failure.GetOutcome() != eventv1.Outcome_OUTCOME_CANCELLED:
		a.suffer(failure.GetError())
	}
	if event.EndsCall(e) {
		delete(a.calls, id)
	}
}

func stateDuring(tool *eventv1.ToolStarted) agentv1.AgentState {
	switch name := tool.GetName(); {
	case tool.GetPurpose() == "list":
		return agentv1.AgentState_AGENT_STATE_INITIALIZING
	// These end at once, unless they wait for mail or for room in a mailbox.
	case name == workflow.ReadMessages || name == workflow.SendMessage:
		return agentv1.AgentState_AGENT_STATE_READY
	default:
		return agentv1.AgentState_AGENT_STATE_RUNNING
	}
}

func (a *agent) suffer(err *corev1.Error) {
	a.Health.Errors++
	a.Health.LastError = err
}

func (a *agent) consume(more *corev1.Usage) {
	a.Health.Usage = event.Sum(a.Health.GetUsage(), more)
}

func (a *agent) report(run Run) *agentv1.Agent {
	until := run.Now
	if a.EndTime != nil {
		until = a.EndTime.AsTime()
	}
	a.State, a.Health.Uptime = a.state(run.Paused), durationpb.New(max(until.Sub(a.CreateTime.AsTime()), 0))
	return a.Agent
}

func (a *agent) state(paused bool) agentv1.AgentState {
	switch {
	case a.failed:
		return agentv1.AgentState_AGENT_STATE_ERROR
	case a.EndTime != nil:
		return agentv1.AgentState_AGENT_STATE_TERMINATED
	case paused:
		return agentv1.AgentState_AGENT_STATE_PAUSED
	case !a.spawned:
		return agentv1.AgentState_AGENT_STATE_INITIALIZING
	}
	for _, during := range a.calls {
		if during != agentv1.AgentState_AGENT_STATE_READY {
			return during
		}
	}
	return agentv1.AgentState_AGENT_STATE_READY
}
