package machine

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/internal/units"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// toolCall is one call that a model asked for.
type toolCall struct {
	id        string
	asked     *modelv1.ToolCall
	startTime time.Time
	endTime   time.Time
	outcome   eventv1.Outcome
	// told is the result, or the error, as the model gets it.
	told string
}

func (a *agentStep) foldToolCall(s *State, c *toolCall, e *eventv1.Event) bool {
	switch payload := e.GetPayload().(type) {
	case *eventv1.Event_ToolQueued, *eventv1.Event_ToolStarted:
		if c.startTime.IsZero() {
			c.startTime = s.time
		}
	case *eventv1.Event_ToolCompleted:
		c.endTime, c.outcome = s.time, payload.ToolCompleted.GetOutcome()
		c.told = shorten(payload.ToolCompleted.GetResult().GetText(), units.Size(payload.ToolCompleted.GetModelLimit()))
		a.attachments = append(a.attachments, payload.ToolCompleted.GetAttachments()...)
	case *eventv1.Event_ToolFailed:
		if failure := lastFailureOf(e); failure != nil {
			c.endTime, c.outcome = s.time, failure.GetOutcome()
			c.told = fmt.Sprintf("The call to %s failed: %s", c.asked.GetName(), failure.GetError().GetMessage())
			// A model can mend its own mistakes, but not the mesh, and must not answer without it.
			if err := failure.GetError(); err.GetKind() == fault.KindEngine && err.GetCode() != string(fault.Interrupted) {
				a.turn.failure = err
			}
		}
	default:
		return false
	}
	return true
}

// startToolCall starts a call, and ends it at once if it cannot be made, so that the model is told why.
func (a *agentStep) startToolCall(t *transition, c *toolCall) {
	started := a.event()
	started.Call = t.nextAttempt(c.id)
	outcome, err := a.check(c.asked)
	if err == nil {
		t.startTool(started, a.tool(c.asked.GetName()), c.asked.GetArguments().GetText())
		return
	}
	started.Payload = &eventv1.Event_ToolStarted{ToolStarted: &eventv1.ToolStarted{Name: c.asked.GetName(), Arguments: c.asked.GetArguments()}}
	t.emit(started)
	t.failCall(a.call(c.id), &eventv1.CallFailed{Outcome: outcome, Error: fault.Workflow(fault.ToolFailed, "%v", err)})
}

func (a *agentStep) check(asked *modelv1.ToolCall) (eventv1.Outcome, error) {
	tool := a.tool(asked.GetName())
	if tool == nil {
		var names []string
		for _, tool := range a.delegate.Agent.Tools {
			names = append(names, tool.Name)
		}
		return eventv1.Outcome_OUTCOME_NOT_FOUND, fmt.Errorf("unknown tool %.100q; %s", asked.GetName(), yamldoc.Hint(asked.GetName(), names))
	}
	if malformed := asked.GetMalformedArguments(); malformed != "" {
		return eventv1.Outcome_OUTCOME_FAILED, fmt.Errorf("the arguments are not a whole JSON object: %.200s", malformed)
	}
	return eventv1.Outcome_OUTCOME_FAILED, checkArguments(tool, asked.GetArguments().GetText())
}

// shorten keeps both ends of a long result, since a program's errors come last.
func shorten(text string, limit units.Size) string {
	if units.Size(len(text)) <= limit {
		return text
	}
	note := fmt.Sprintf("\n[The middle is left out: the result has %d bytes, and the limit is %s.]\n", len(text), limit)
	half := max(int(limit)-len(note), 0) / 2
	return strings.ToValidUTF8(text[:half]+note+text[len(text)-half:], "")
}

func resultsMessage(calls []*toolCall) *modelv1.Message {
	message := &modelv1.Message{Role: modelv1.Role_ROLE_TOOL}
	for _, c := range calls {
		message.Parts = append(message.Parts, &modelv1.Part{Content: &modelv1.Part_ToolResult{ToolResult: &modelv1.ToolResult{
			CallId: c.asked.GetId(), Name: c.asked.GetName(), Text: c.told, IsError: c.outcome != eventv1.Outcome_OUTCOME_SUCCEEDED,
		}}})
	}
	return message
}

// toolCallRecord is an entry of an agent step's `tool_calls`.
type toolCallRecord struct {
	Name       string          `json:"name"`
	Arguments  json.RawMessage `json:"arguments"`
	Outcome    string          `json:"outcome"`
	StartTime  time.Time       `json:"start_time"`
	DurationMS int64           `json:"duration_ms"`
}

func (c *toolCall) record() toolCallRecord {
	outcome := strings.ToLower(strings.TrimPrefix(c.outcome.String(), "OUTCOME_"))
	return toolCallRecord{c.asked.GetName(), json.RawMessage(c.asked.GetArguments().GetText()), outcome, c.startTime, c.endTime.Sub(c.startTime).Milliseconds()}
}
