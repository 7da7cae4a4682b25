package spans

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/event"
)

const (
	// longestContent bounds one value or message, and longestInput the messages of one model call.
	longestContent = 16 << 10
	longestInput   = 64 << 10
)

// talk is what an agent's spans need of its conversation. Its messages are JSON, and empty without Content.
type talk struct {
	provider string
	// asked has the model's own ids for the tool calls of its last answer.
	asked []string
	// answering is the last model call, whose answer is the event with answerSeq, if that is a message.
	answering *Span
	answerSeq int64
	finish    string

	task, answer string
	// unanswered are the messages since the last answer. With the whole history in each call's span, a
	// trace would grow with the square of its turns.
	unanswered []string
}

// message and part are as the convention's schemas have them. An `any` is written even when it holds "", which they require.
type message struct {
	Role         string `json:"role"`
	Parts        []part `json:"parts"`
	FinishReason string `json:"finish_reason,omitempty"`
}

type part struct {
	Type      string `json:"type"`
	Content   any    `json:"content,omitempty"`
	ID        string `json:"id,omitempty"`
	Name      string `json:"name,omitempty"`
	MimeType  string `json:"mime_type,omitempty"`
	Arguments any    `json:"arguments,omitempty"`
	Response  any    `json:"response,omitempty"`
}

// quote is the way in for text that is not a message or an error's.
func (r *Run) quote(s *Span, name attribute.Key, text string) {
	if r.Content {
		s.set(name.String(cut(text, longestContent)))
	}
}

// talkOf returns one that nobody reads for an event of no open agent.
func (r *Run) talkOf(e *eventv1.Event) *talk {
	if t := r.talks[e.GetAgent()]; t != nil {
		return t
	}
	return &talk{}
}

// askedAs returns the model's id for an event's call, if a model asked for it.
func (t *talk) askedAs(e *eventv1.Event) string {
	_, place, _ := strings.Cut(strings.TrimPrefix(e.GetCall().GetId(), e.GetAgent()), "/tool/")
	if i, err := strconv.ParseUint(place, 10, 16); err == nil && int(i) < len(t.asked) {
		return t.asked[i]
	}
	return ""
}

func (r *Run) hear(e *eventv1.Event) {
	t, said := r.talkOf(e), e.GetAgentMessage().GetMessage()
	isAnswer := said.GetRole() == modelv1.Role_ROLE_ASSISTANT
	if isAnswer {
		t.asked = nil
		for _, p := range said.GetParts() {
			if call := p.GetToolCall(); call != nil {
				t.asked = append(t.asked, cut(call.GetId(), longestName))
			}
		}
	}
	if !r.Content {
		return
	}
	m := message{Role: event.Word(said.GetRole()), Parts: partsOf(said)}
	if !isAnswer {
		text := jsontext.Of(m)
		if t.add(text); said.GetRole() == modelv1.Role_ROLE_USER {
			t.task = cmp.Or(t.task, text)
		}
		return
	}
	m.FinishReason = cmp.Or(t.finish, "stop")
	if t.answer, t.unanswered = jsontext.Of(m), nil; e.GetSeq() == t.answerSeq && e.GetRemark() == 0 {
		t.answering.set(semconv.GenAIOutputMessagesKey.String(list(t.answer)))
	}
}

func (r *Run) hearResult(e *eventv1.Event, result string) {
	t := r.talkOf(e)
	if id := t.askedAs(e); id != "" && r.Content {
		t.add(jsontext.Of(message{Role: "tool", Parts: []part{{Type: "tool_call_response", ID: id, Response: inline(result, longestContent)}}}))
	}
}

// add lets go of the oldest messages when there are too many.
func (t *talk) add(text string) {
	size := len(text)
	for _, earlier := range t.unanswered {
		size += len(earlier)
	}
	for ; size > longestInput && len(t.unanswered) > 0; t.unanswered = t.unanswered[1:] {
		size -= len(t.unanswered[0])
	}
	t.unanswered = append(t.unanswered, text)
}

// partsOf gives a message's parts longestContent between them. Of a file it has the name and never the bytes.
func partsOf(said *modelv1.Message) []part {
	parts, left := []part{}, longestContent
	for _, p := range said.GetParts() {
		var next part
		switch content := p.GetContent().(type) {
		case *modelv1.Part_Text:
			next = part{Type: "text", Content: cut(content.Text, left)}
		case *modelv1.Part_Thinking:
			next = part{Type: "reasoning", Content: cut(content.Thinking.GetText(), left/2)}
		case *modelv1.Part_ToolCall:
			call := content.ToolCall
			next = part{Type: "tool_call", ID: cut(call.GetId(), longestName), Name: cut(call.GetName(), longestName), Arguments: inline(call.GetArguments().GetText(), left)}
		case *modelv1.Part_ToolResult:
			next = part{Type: "tool_call_response", ID: cut(content.ToolResult.GetCallId(), longestName), Response: cut(content.ToolResult.GetText(), left)}
		case *modelv1.Part_Media:
			next = part{Type: "attachment", Name: cut(content.Media.GetName(), longestName), MimeType: cut(content.Media.GetMimeType(), longestName)}
		default:
			continue
		}
		if parts, left = append(parts, next), left-len(jsontext.Of(next)); left <= 0 {
			break
		}
	}
	return parts
}

// inline returns JSON that fits as itself, and all else as a string.
func inline(text string, limit int) any {
	if len(text) <= limit && json.Valid([]byte(text)) {
		return json.RawMessage(text)
	}
	return cut(text, limit)
}

// list returns a JSON list of messages, or nothing if there are none.
func list(messages ...string) string {
	if joined := strings.Join(messages, ","); joined != "" {
		return "[" + joined + "]"
	}
	return ""
}
