package machine

import (
	"fmt"
	"slices"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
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
		a.turn.finishReason, a.counted = payload.ModelCompleted.GetFinishReason(), a.countOf(payload.ModelCompleted)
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

func (a *agentStep) succeed(t *transition, c *call, result Result) {
	completion, record, completed := result.Completion, result.Record, c.event()
	completed.Payload = &eventv1.Event_ModelCompleted{ModelCompleted: &eventv1.ModelCompleted{
		Model: completion.GetMessage().GetModel(), FinishReason: completion.GetFinishReason(),
		Usage: result.consumed(), Duration: t.since(c.start.GetTime().AsTime()),
		Provider: record.GetProvider(), Route: record.GetRoute(),
		// The answer is in the event after this one.
		Prompt: located(record.GetPrompt(), c.start.GetSeq()), Completion: located(record.GetCompletion(), t.seq+2),
	}}
	t.emit(completed)
	a.say(t, completion.GetMessage())
}

// located returns a reference with the number of the event that has its content. Nil stays nil.
func located(reference *modelv1.ContentReference, seq int64) *modelv1.ContentReference {
	if reference == nil {
		return nil
	}
	return &modelv1.ContentReference{Digest: reference.GetDigest(), Size: reference.GetSize(), Seq: seq}
}
