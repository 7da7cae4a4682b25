package machine

import (
	"fmt"
	"slices"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
)

// The reasons for a turn, other than the task and tools' results.
const (
	forSteering  = "steering"
	forRevision  = "revision"
	forIteration = "iteration"
	forReport    = "report"
	forRepair    = "repair"
)

// turn is one model call and the tool calls that it asks for, which run together.
type turn struct {
	index  int32
	reason string
	// stopReason is set in a repair.
	stopReason string
	errands    map[string]*errand
	// prepared is nil until `prepare` has spoken.
	prepared *eventv1.AgentPrepared
	// compacted is set once the context has been seen to, and unsummarized when its summary failed.
	compacted, unsummarized bool

	// asked is set once the model has been called, and answerSeq is where its answer is.
	asked        bool
	answerSeq    int64
	finishReason modelv1.FinishReason
	text         string
	toolCalls    []*toolCall
	// A runtime's turn has the calls that it told of, its report for `iterate`, and whether it reached `max_turns`.
	observed  []*toolCall
	status    string
	exhausted bool
	// failure ends the agent.
	failure *corev1.Error
	ended   bool
}

func (a *agent) foldTurnStarted(started *eventv1.AgentTurn) {
	a.previous, a.turn = a.turn, &turn{index: started.GetIndex(), reason: started.GetReason(), stopReason: started.GetStopReason()}
	if a.round.count(started.GetReason()); started.GetReason() == forCheckpoint {
		a.round.turns += started.GetIndex()
	}
}

func (a *agent) foldTurn(s *State, e *eventv1.Event) bool {
	switch payload := e.GetPayload().(type) {
	case *eventv1.Event_AgentPrepared:
		a.turn.prepared = payload.AgentPrepared
	case *eventv1.Event_AgentCompacted:
		return a.foldCompacted(payload.AgentCompacted)
	case *eventv1.Event_ModelStarted, *eventv1.Event_ModelCompleted, *eventv1.Event_ModelFailed:
		a.foldModelCall(e)
	case *eventv1.Event_AgentTurnEnded:
		a.turn.ended = true
		a.foldResults(payload.AgentTurnEnded.GetCutShort())
	default:
		if c := a.toolCall(e.GetCall().GetId()); c != nil {
			return a.foldToolCall(s, c, e)
		}
		return a.foldErrand(s, e)
	}
	return true
}

func (a *agent) foldModelCall(e *eventv1.Event) {
	switch completed := e.GetModelCompleted(); {
	case e.GetCall().GetId() == a.callID(summaryCall):
		a.turn.unsummarized = lastFailureOf(e) != nil
	case completed != nil:
		a.turn.finishReason, a.turn.answerSeq, a.counted = completed.GetFinishReason(), e.GetSeq()+1, a.countOf(completed)
	case !a.turn.asked:
		a.pin(a.messages[len(a.messages)-len(a.steering):]...)
		a.turn.asked, a.steering = true, nil
	default:
		a.turn.failure = lastFailureOf(e).GetError()
	}
}

// foldAnswer keys the answer's tool calls by turn and position, because providers repeat their ids.
func (a *agent) foldAnswer(answer *modelv1.Message) {
	if a.turn.text = textOf(answer); a.turn.text != "" {
		a.said = a.turn.text
	}
	for _, part := range answer.GetParts() {
		if asked := part.GetToolCall(); asked != nil {
			id := a.callID(fmt.Sprintf("tool/%d", len(a.turn.toolCalls)))
			a.turn.toolCalls = append(a.turn.toolCalls, &toolCall{id: id, asked: asked, arguments: asked.GetArguments().GetText()})
		}
	}
	switch {
	case a.turn.reason == forReport:
	case len(a.turn.toolCalls) == 0:
		a.round.answer = a.turn.text
	default:
		a.round.answer = ""
	}
}

// callID returns the id of one of the latest turn's calls.
func (a *agent) callID(name string) string {
	return fmt.Sprintf("%s/turn/%d/%s", a.id, a.turn.index, name)
}

func (a *agent) startTurn(t *transition, started *eventv1.AgentTurn) {
	started.Index = max(started.GetIndex(), a.turns())
	e := a.event()
	e.Payload = &eventv1.Event_AgentTurnStarted{AgentTurnStarted: started}
	t.emit(e)
}

// advanceTurn takes the latest turn to its end, unless it waits or the agent must fail.
func (a *agent) advanceTurn(t *transition) (waits bool, err *corev1.Error) {
	if !a.turn.asked {
		for _, stage := range []func(*transition) (bool, *corev1.Error){a.listTools, a.prepare, a.fitContext} {
			if waits, err := stage(t); waits || err != nil {
				return waits, err
			}
		}
		a.askModel(t)
		return true, nil
	}
	for i, c := range a.turn.toolCalls {
		if a.turn.failure == nil && !a.advanceToolCall(t, c, i) {
			waits = true
		}
	}
	if a.turn.failure != nil {
		// Calls in flight may be changing the world, so their results are waited for.
		if a.closeOpen(t, a.turn.failure, (*call).executing); slices.ContainsFunc(a.step.calls, func(c *call) bool { return c.start.GetAgent() == a.id }) {
			return true, nil
		}
		return false, a.turn.failure
	}
	if waits || a.turn.answerSeq == 0 {
		return true, nil
	}
	a.endTurn(t, false)
	return false, nil
}

func (a *agent) askModel(t *transition) {
	if !t.hasSlot() {
		return
	}
	for _, text := range a.steering {
		a.say(t, textMessage(modelv1.Role_ROLE_USER, text))
	}
	if a.definition.Runtime != nil {
		a.callRuntime(t)
		return
	}
	a.callModel(t, "model", &eventv1.ModelStarted{Model: a.model(t.State)})
}

func (a *agent) callModel(t *transition, name string, started *eventv1.ModelStarted) {
	e := a.event()
	e.Call, e.Payload = t.nextAttempt(a.callID(name)), &eventv1.Event_ModelStarted{ModelStarted: started}
	t.emit(e)
}

func (a *agent) endTurn(t *transition, cutShort bool) {
	e := a.event()
	e.Payload = &eventv1.Event_AgentTurnEnded{AgentTurnEnded: &eventv1.AgentTurn{Index: a.turn.index, CutShort: cutShort}}
	t.emit(e)
}

// answered emits the end of a model call, and the event that holds the answer.
func (a *agent) answered(t *transition, c *call, result Result) {
	completion, record, completed := result.Completion, result.Record, c.event()
	completed.Payload = &eventv1.Event_ModelCompleted{ModelCompleted: &eventv1.ModelCompleted{
		Model: completion.GetMessage().GetModel(), FinishReason: completion.GetFinishReason(),
		Usage: result.consumed(), Duration: t.since(c.start.GetTime().AsTime()),
		Provider: record.GetProvider(), Route: record.GetRoute(),
		Prompt: located(record.GetPrompt(), c.start.GetSeq()), Completion: located(record.GetCompletion(), t.seq+2),
	}}
	t.emit(completed)
	if cut := int(c.start.GetModelStarted().GetSummarizes()); cut > 0 {
		a.compact(t, cut, textOf(completion.GetMessage()))
	} else {
		a.say(t, completion.GetMessage())
	}
}

// located returns a reference with the number of the event that has its content. Nil stays nil.
func located(reference *modelv1.ContentReference, seq int64) *modelv1.ContentReference {
	if reference == nil {
		return nil
	}
	return &modelv1.ContentReference{Digest: reference.GetDigest(), Size: reference.GetSize(), Seq: seq}
}
