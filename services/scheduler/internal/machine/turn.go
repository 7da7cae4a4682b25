package machine

import (
	"fmt"
	"slices"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
)

// turn is one model call and the tool calls that it asks for, which run together.
type turn struct {
	index        int32
	finishReason modelv1.FinishReason
	// failure is why the model call failed for good.
	failure   *corev1.Error
	toolCalls []*toolCall
	ended     bool
}

func (a *agentStep) foldTurn(s *State, e *eventv1.Event) bool {
	switch payload := e.GetPayload().(type) {
	case *eventv1.Event_ModelStarted:
	case *eventv1.Event_ModelCompleted:
		a.turn.finishReason = payload.ModelCompleted.GetFinishReason()
		addUsage(a.usage, payload.ModelCompleted.GetUsage())
		addUsage(s.usage, payload.ModelCompleted.GetUsage())
	case *eventv1.Event_ModelFailed:
		a.turn.failure = lastFailureOf(e).GetError()
	case *eventv1.Event_AgentTurnEnded:
		a.turn.ended = true
		if len(a.turn.toolCalls) > 0 {
			a.messages = append(a.messages, resultsMessage(a.turn.toolCalls))
		}
	default:
		i := slices.IndexFunc(a.turn.toolCalls, func(c *toolCall) bool { return c.id == e.GetCall().GetId() })
		return i >= 0 && a.foldToolCall(s, a.turn.toolCalls[i], e)
	}
	return true
}

// foldAnswer keys the answer's tool calls by turn and position, because providers repeat their ids.
func (a *agentStep) foldAnswer(answer *modelv1.Message) {
	for _, part := range answer.GetParts() {
		if asked := part.GetToolCall(); asked != nil {
			id := fmt.Sprintf("%s/turn/%d/tool/%d", a.path, a.turn.index, len(a.turn.toolCalls))
			a.turn.toolCalls = append(a.turn.toolCalls, &toolCall{id: id, asked: asked})
		}
	}
	a.toolCalls = append(a.toolCalls, a.turn.toolCalls...)
}

func (a *agentStep) startTurn(t *transition, index int32) {
	started := a.event()
	started.Payload = &eventv1.Event_AgentTurnStarted{AgentTurnStarted: &eventv1.AgentTurn{Index: index}}
	t.emit(started)

	asked := a.event()
	asked.Call = t.nextAttempt(fmt.Sprintf("%s/turn/%d/model", a.path, index))
	asked.Payload = &eventv1.Event_ModelStarted{ModelStarted: &eventv1.ModelStarted{Model: a.model}}
	t.emit(asked)
}

// advanceTurn reports whether the latest turn has ended.
func (a *agentStep) advanceTurn(t *transition) bool {
	for _, c := range a.turn.toolCalls {
		if c.startTime.IsZero() {
			if !t.hasSlot() {
				return false
			}
			a.startToolCall(t, c)
		}
	}
	if len(a.calls) > 0 {
		return false
	}
	a.endTurn(t)
	return true
}

func (a *agentStep) endTurn(t *transition) {
	if !a.turn.ended {
		e := a.event()
		e.Payload = &eventv1.Event_AgentTurnEnded{AgentTurnEnded: &eventv1.AgentTurn{Index: a.turn.index}}
		t.emit(e)
	}
}

func (a *agentStep) request(*State, *call) Call {
	agent := a.delegate.Agent
	prompt := &gatewayv1.Prompt{
		Messages: slices.Clip(a.messages),
		Options:  &gatewayv1.Options{MaxOutputTokens: agent.Options.MaxOutputTokens, Temperature: agent.Options.Temperature},
	}
	for _, tool := range agent.Tools {
		input := `{"type":"object"}`
		if tool.Input != nil {
			input = tool.Input.JSON
		}
		prompt.Tools = append(prompt.Tools, &gatewayv1.Tool{Name: tool.Name, Description: tool.Description, InputSchema: &corev1.Json{Text: input}})
	}
	return Call{Model: &gatewayv1.GenerateRequest{Model: a.model, Prompt: prompt}}
}

func (a *agentStep) succeed(t *transition, c *call, result Result) {
	completion, completed := result.Completion, c.event()
	completed.Payload = &eventv1.Event_ModelCompleted{ModelCompleted: &eventv1.ModelCompleted{
		Model: completion.GetMessage().GetModel(), FinishReason: completion.GetFinishReason(),
		Usage: completion.GetUsage(), Duration: t.since(c.start.GetTime().AsTime()),
	}}
	t.emit(completed)
	a.say(t, completion.GetMessage())
}
