package machine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/internal/jsontext"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// agentStep is an `agent` step: turns, until the model calls no tool or the turns run out.
type agentStep struct {
	plainStep
	delegate *workflow.Delegate

	// model is empty until the agent has been spawned.
	model    string
	messages []*modelv1.Message
	// turn is the latest, and is nil before the first.
	turn        *turn
	toolCalls   []*toolCall
	attachments []*corev1.File
	// usage is this attempt's, where the step's own is that of all.
	usage usage
	// counted is nil unless the last answer came with a count of its prompt.
	counted *gatewayv1.Counted
}

func (a *agentStep) fold(s *State, e *eventv1.Event) bool {
	switch payload := e.GetPayload().(type) {
	case *eventv1.Event_AgentSpawned:
		a.model = payload.AgentSpawned.GetModel()
	case *eventv1.Event_AgentSettled:
	case *eventv1.Event_AgentTurnStarted:
		a.turn = &turn{index: payload.AgentTurnStarted.GetIndex()}
	case *eventv1.Event_AgentMessage:
		message := payload.AgentMessage.GetMessage()
		a.messages = append(a.messages, message)
		if a.turn != nil && message.GetRole() == modelv1.Role_ROLE_ASSISTANT {
			a.foldAnswer(message)
		}
	default:
		return a.turn != nil && a.foldTurn(s, e)
	}
	return true
}

// event returns an event about the agent, for the caller to give a payload.
func (a *agentStep) event() *eventv1.Event {
	return &eventv1.Event{Step: a.path, Agent: a.path}
}

func (a *agentStep) advance(t *transition) {
	if a.turn == nil {
		if !t.hasSlot() {
			return
		}
		if err := a.spawn(t); err != nil {
			t.failStep(a.step, t.expressionError(err))
			return
		}
		a.startTurn(t, 0)
	}
	if !a.advanceTurn(t) {
		return
	}
	switch reason := a.stopReason(); {
	case a.turn.failure != nil:
		a.stop(t, a.turn.failure)
		t.failStep(a.step, a.turn.failure)
	case reason != "":
		a.settle(t, reason, nil)
		t.completeStep(a.step, a.result(reason))
	case t.hasSlot():
		a.startTurn(t, a.turn.index+1)
	}
}

func (a *agentStep) spawn(t *transition) error {
	variables := a.list.variables()
	system, err := a.delegate.System.Text(variables)
	if err != nil {
		return fmt.Errorf("system: %w", err)
	}
	prompt, err := a.delegate.Prompt.Text(variables)
	if err != nil {
		return fmt.Errorf("prompt: %w", err)
	}
	var opening []*modelv1.Message
	if system = withAttachments(system, t.started.GetAttachments()); system != "" {
		opening = append(opening, textMessage(modelv1.Role_ROLE_SYSTEM, system))
	}
	opening = append(opening, textMessage(modelv1.Role_ROLE_USER, prompt))

	spawned := a.event()
	spawned.Payload = &eventv1.Event_AgentSpawned{AgentSpawned: &eventv1.AgentSpawned{
		Name: a.delegate.Agent.Name, Reason: "step", Model: cmp.Or(t.started.GetModel(), a.delegate.Agent.Model),
		TaskSeq: t.seq + 1 + int64(len(opening)),
	}}
	t.emit(spawned)
	for _, message := range opening {
		a.say(t, message)
	}
	return nil
}

// withAttachments adds each file's path to the system prompt. The paths are quoted, so that a
// file's name cannot pass for an instruction.
func withAttachments(system string, files []*corev1.File) string {
	if len(files) == 0 {
		return system
	}
	lines := []string{"These files are attached. In code, the variable RUNMESH_FILES holds their folder."}
	for _, file := range files {
		lines = append(lines, fmt.Sprintf("- %s (%s, %d bytes)", jsontext.Of("/mnt/files/"+file.GetName()), file.GetMimeType(), file.GetSize()))
	}
	return strings.TrimPrefix(system+"\n\n"+strings.Join(lines, "\n"), "\n\n")
}

func textMessage(role modelv1.Role, text string) *modelv1.Message {
	return &modelv1.Message{Role: role, Parts: []*modelv1.Part{{Content: &modelv1.Part_Text{Text: text}}}}
}

func (a *agentStep) say(t *transition, message *modelv1.Message) {
	e := a.event()
	e.Payload = &eventv1.Event_AgentMessage{AgentMessage: &eventv1.AgentMessage{Message: message}}
	t.emit(e)
}

// stopReason says why the agent stops after its latest turn. It is empty when it goes on.
func (a *agentStep) stopReason() string {
	switch {
	case len(a.turn.toolCalls) > 0 && a.turns() < a.delegate.Agent.MaxTurns:
		return ""
	case len(a.turn.toolCalls) > 0:
		return "max_turns"
	case a.turn.finishReason == modelv1.FinishReason_FINISH_REASON_LENGTH:
		return "max_tokens"
	case a.turn.finishReason == modelv1.FinishReason_FINISH_REASON_REFUSAL:
		return "refusal"
	default:
		return "text"
	}
}

func (a *agentStep) turns() int32 {
	return a.turn.index + 1
}

func (a *agentStep) stop(t *transition, err *corev1.Error) {
	if a.turn == nil {
		return
	}
	if a.endTurn(t); err.GetCode() == string(fault.Cancelled) {
		a.settle(t, "cancelled", nil)
	} else {
		a.settle(t, "error", a.own(err))
	}
}

func (a *agentStep) settle(t *transition, reason string, err *corev1.Error) {
	e := a.event()
	e.Payload = &eventv1.Event_AgentSettled{AgentSettled: &eventv1.AgentSettled{
		Name: a.delegate.Agent.Name, StopReason: reason, Turns: a.turns(), Usage: a.usage.proto(), Error: err,
	}}
	t.emit(e)
}

// result is the step's output.
func (a *agentStep) result(reason string) string {
	records := make([]toolCallRecord, len(a.toolCalls))
	for i, c := range a.toolCalls {
		records[i] = c.record()
	}
	return jsontext.Of(struct {
		Text        string           `json:"text"`
		JSON        any              `json:"json"`
		ToolCalls   []toolCallRecord `json:"tool_calls"`
		Turns       int32            `json:"turns"`
		Usage       usage            `json:"usage"`
		Attachments []attachment     `json:"attachments"`
		StopReason  string           `json:"stop_reason"`
	}{a.lastText(), nil, records, a.turns(), a.usage, attachmentsOf(a.attachments), reason})
}

// lastText is the final answer's text. An agent that ran out of turns has no final answer, and
// gives the last that it said.
func (a *agentStep) lastText() string {
	for _, v := range slices.Backward(a.messages) {
		if v.GetRole() != modelv1.Role_ROLE_ASSISTANT {
			continue
		}
		var text strings.Builder
		for _, part := range v.GetParts() {
			text.WriteString(part.GetText())
		}
		if text.Len() > 0 || len(a.turn.toolCalls) == 0 {
			return text.String()
		}
	}
	return ""
}

func (a *agentStep) tool(name string) *workflow.Tool {
	for _, tool := range a.delegate.Agent.Tools {
		if tool.Name == name {
			return tool
		}
	}
	return nil
}

func (a *agentStep) toolTimeout() time.Duration {
	return a.delegate.Agent.ToolTimeout
}
