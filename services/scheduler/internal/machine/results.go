package machine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

const (
	// longestPreview is how much a model is shown of a result that it can read in a file.
	longestPreview = 8 * units.KiB
	// longestReplacement bounds an error, and what a hook puts in its place.
	longestReplacement = 64 * units.KiB
)

// foldResults ends a turn with the message that answers each of its calls, however far they got.
func (a *agent) foldResults(cutShort bool) {
	if len(a.turn.toolCalls) == 0 {
		return
	}
	message, stopping := &modelv1.Message{Role: modelv1.Role_ROLE_TOOL}, a.stoppingCall()
	for _, c := range a.turn.toolCalls {
		// Only a ruling is in the journal, so a result that no hook has ruled on may not have been seen by all.
		if cutShort && len(a.definition.AfterTool) > 0 && c.ran() && c.after.ruling != workflow.Allow && !c.after.approved {
			c.after = gate{ruling: workflow.Deny, reason: "the turn was cut short"}
		}
		result := &modelv1.ToolResult{CallId: c.asked.GetId(), Name: c.asked.GetName(), Text: c.told(), IsError: !c.succeeded()}
		if c.after.ruling != workflow.Deny && !c.after.changed && c.asked.GetName() != workflow.DelegateTask {
			result.Media = mediaOf(c.attachments)
		}
		if c.savedPath != "" {
			a.saved = append(a.saved, c.savedPath)
		}
		// What is only read is no product of the step.
		if c.asked.GetName() != workflow.ReadFile && c.after.ruling != workflow.Deny {
			a.attachments = append(a.attachments, c.attachments...)
		}
		message.Parts = append(message.Parts, &modelv1.Part{Content: &modelv1.Part_ToolResult{ToolResult: result}})
		a.records = append(a.records, c.record(c == stopping))
	}
	a.messages = append(a.messages, message)
}

// told is what the model is told of the call.
func (c *toolCall) told() string {
	name, text := c.asked.GetName(), ""
	switch {
	case c.endTime.IsZero():
		return fmt.Sprintf("The call to %s was not made: the turn was cut short.", name)
	case c.outcome == eventv1.Outcome_OUTCOME_CANCELLED:
		text = fmt.Sprintf("The call to %s was cut short, and may have taken effect.", name)
	case c.after.ruling == workflow.Deny:
		text = fmt.Sprintf("The call to %s was made, and its result is withheld: %s", name, c.after.reason)
	case c.result == "":
		text = fmt.Sprintf("The call to %s failed: %s", name, shorten(c.failure, longestReplacement, ""))
	case c.savedPath != "":
		text = shorten(plain(c.result), min(c.limit, longestPreview), fmt.Sprintf(" All of it is in %s, which %s can read.", c.savedPath, workflow.ReadFile))
	default:
		text = shorten(plain(c.result), cmp.Or(c.limit, longestReplacement), "")
	}
	// A hook may add what the model is not to see, so only a person's change is told.
	if c.before.edited {
		text += "\n[A person approved the call with these arguments: " + shorten(c.arguments, longestPreview, "") + "]"
	}
	return text
}

// plain returns a JSON string's text, and any other value as it is.
func plain(value string) string {
	if text, err := decode[string](value); err == nil && value != jsontext.Null {
		return text
	}
	return value
}

// shorten keeps both ends of a long text, since a program's errors come last.
func shorten(text string, limit units.Size, hint string) string {
	if units.Size(len(text)) <= limit {
		return text
	}
	note := fmt.Sprintf("\n[The middle is left out of these %d bytes.%s]\n", len(text), hint)
	half := max(int(limit)-len(note), 0) / 2
	return strings.ToValidUTF8(text[:half]+note+text[len(text)-half:], "")
}

// save stores a result that is too large to be shown, and reports whether that is over. If it
// fails, the model makes do with the result's two ends.
func (a *agent) save(t *transition, c *toolCall) bool {
	if c.limit == 0 || units.Size(len(c.result)) <= c.limit || c.after.ruling == workflow.Deny || units.Size(len(plain(c.result))) <= c.limit {
		return true
	}
	return a.errand(t, c.id+"/"+forSave, forSave, workflow.Builtin(workflow.SaveResult), jsontext.Object()) != nil
}

// saving returns the call whose result an errand of an id saves, or nil.
func (a *agent) saving(id string) *toolCall {
	for _, c := range a.turn.toolCalls {
		if id == c.id+"/"+forSave {
			return c
		}
	}
	return nil
}

func (a *agent) saveCall(errand *call) *brokerv1.ToolCall_Save {
	result, extension := a.saving(errand.id()).result, "json"
	if strings.HasPrefix(result, `"`) {
		extension = "txt"
	}
	return &brokerv1.ToolCall_Save{Save: &brokerv1.Save{Name: fmt.Sprintf("result-%d.%s", errand.start.GetSeq(), extension), Data: []byte(plain(result))}}
}

func (a *agent) foldSaved(s *State, id string, files []*corev1.File) {
	if c := a.saving(id); c != nil && len(files) == 1 {
		file := s.named(files[0], nil)
		s.addFiles([]*corev1.File{file})
		c.savedPath = filesFolder + file.GetName()
	}
}

// toolCallRecord is an entry of an agent step's `tool_calls`.
type toolCallRecord struct {
	Name       string          `json:"name"`
	Arguments  json.RawMessage `json:"arguments"`
	Outcome    string          `json:"outcome"`
	StartTime  time.Time       `json:"start_time"`
	DurationMS int64           `json:"duration_ms"`
	// Result is set only for the call that stopped the agent. The events have the others.
	Result json.RawMessage `json:"result,omitempty"`
}

func (c *toolCall) record(withResult bool) toolCallRecord {
	record := toolCallRecord{c.asked.GetName(), json.RawMessage(c.arguments), c.outcomeName(), c.startTime, c.endTime.Sub(c.startTime).Milliseconds(), nil}
	if withResult {
		record.Result = json.RawMessage(c.result)
	}
	return record
}

func (c *toolCall) outcomeName() string {
	switch {
	case c.endTime.IsZero():
		return ""
	case c.after.ruling == workflow.Deny:
		return "denied"
	default:
		return strings.ToLower(strings.TrimPrefix(c.outcome.String(), "OUTCOME_"))
	}
}

func (c *toolCall) written() writtenCall {
	written := writtenCall{Name: c.asked.GetName(), Args: json.RawMessage(c.arguments), Outcome: c.outcomeName()}
	switch {
	case c.after.ruling == workflow.Deny:
	case c.result == "":
		written.Error = c.failure
	default:
		written.Result = json.RawMessage(c.result)
	}
	return written
}

func (s *State) toolError(completed *eventv1.ToolCompleted) *corev1.Error {
	said := completed.GetResult().GetText()
	quoted := shorten(said, 2*units.KiB, "")
	if quoted != said && s.redactor().KeyBefore(said, len(said)) {
		return fault.Workflow(fault.ToolFailed, "the tool %s failed", completed.GetName())
	}
	return fault.Workflow(fault.ToolFailed, "the tool %s failed: %s", completed.GetName(), quoted)
}
