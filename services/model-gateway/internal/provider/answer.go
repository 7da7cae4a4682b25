package provider

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
)

// unnamed stands for the tool of a call that names none. No API takes an empty name back, and with
// this one the model is told that there is no such tool.
const unnamed = "unnamed"

// Answer puts a completion together from the pieces of a stream, by the same rules for every
// provider. All that it is given must be valid UTF-8, as whatever encoding/json decodes is.
type Answer struct {
	turn  int
	live  Live
	parts []*Part
	calls int
}

// Part is one part of an answer, while it grows.
type Part struct {
	// ID and Name are a tool call's.
	ID, Name string
	// Signature and Encrypted are thinking's.
	Signature, Encrypted string
	// Opaque is what the provider wants back with a part of any kind. It keeps an empty part in the answer.
	Opaque string

	kind    partKind
	index   int
	content strings.Builder
	live    func(piece string)
}

type partKind int

const (
	text partKind = iota
	thinking
	toolCall
)

// NewAnswer returns an empty answer to a request.
func NewAnswer(request Request, live Live) *Answer {
	return &Answer{turn: request.Turn(), live: live}
}

// AddText starts a part whose content is text.
func (a *Answer) AddText() *Part { return a.add(&Part{kind: text, live: a.live.Text}) }

// AddThinking starts a part whose content is reasoning.
func (a *Answer) AddThinking() *Part { return a.add(&Part{kind: thinking, live: a.live.Thinking}) }

// AddCall starts a part whose content is a tool call's arguments.
func (a *Answer) AddCall(id, name string) *Part {
	index := a.calls
	a.calls++
	return a.add(&Part{ID: id, Name: name, kind: toolCall, index: index, live: func(piece string) { a.live.ToolInput(index, piece) }})
}

func (a *Answer) add(part *Part) *Part {
	a.parts = append(a.parts, part)
	return part
}

// Append adds to the part's content.
func (p *Part) Append(piece string) {
	if piece != "" {
		p.content.WriteString(piece)
		p.live(piece)
	}
}

// Content returns what has been appended.
func (p *Part) Content() string { return p.content.String() }

// Complete returns the whole answer. Servers misreport whether there are tool calls, so the
// calls themselves settle that, and the reason given matters only when it is a limit or a refusal.
// Usage that counts nothing was not reported, and is left out.
func (a *Answer) Complete(reason modelv1.FinishReason, usage *corev1.Usage) *gatewayv1.Completion {
	cutOff := reason == modelv1.FinishReason_FINISH_REASON_LENGTH || reason == modelv1.FinishReason_FINISH_REASON_REFUSAL
	if !cutOff {
		reason = modelv1.FinishReason_FINISH_REASON_END
	}
	message := &modelv1.Message{Role: modelv1.Role_ROLE_ASSISTANT}
	for _, part := range a.parts {
		done := &modelv1.Part{Opaque: part.Opaque}
		switch content := part.Content(); {
		case part.kind == text && cmp.Or(content, part.Opaque) != "":
			done.Content = &modelv1.Part_Text{Text: content}
		case part.kind == thinking && cmp.Or(content, part.Signature, part.Encrypted, part.Opaque) != "":
			done.Content = &modelv1.Part_Thinking{Thinking: &modelv1.Thinking{Text: content, Signature: part.Signature, Encrypted: part.Encrypted}}
		case part.kind == toolCall && cutOff && part.index == a.calls-1 && strings.TrimSpace(content) == "":
			// Cut off before its arguments began, it would pass for a call that has none.
		case part.kind == toolCall:
			done.Content = &modelv1.Part_ToolCall{ToolCall: a.call(part)}
			reason = modelv1.FinishReason_FINISH_REASON_TOOL_CALLS
		}
		if done.Content != nil {
			message.Parts = append(message.Parts, done)
		}
	}
	if usage.GetInputTokens() == 0 && usage.GetOutputTokens() == 0 {
		usage = nil
	}
	return &gatewayv1.Completion{Message: message, FinishReason: reason, Usage: usage}
}

func (a *Answer) call(part *Part) *modelv1.ToolCall {
	call := &modelv1.ToolCall{
		Id:        cmp.Or(part.ID, fmt.Sprintf("call_%d_%d", a.turn, part.index)),
		Name:      cmp.Or(part.Name, unnamed),
		Arguments: &corev1.Json{Text: "{}"},
	}
	if arguments, err := jsontext.Compact(argumentsIn(part.Content())); err == nil && arguments[0] == '{' {
		call.Arguments.Text = arguments
	} else if strings.TrimSpace(part.Content()) != "" {
		call.MalformedArguments = part.Content()
	}
	return call
}

// argumentsIn allows for servers that say null for no arguments, or that open a call with {} and then
// send its real ones.
func argumentsIn(content string) string {
	rest := strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(content), "{}"))
	if rest == jsontext.Null {
		return "{}"
	}
	return cmp.Or(rest, content)
}
