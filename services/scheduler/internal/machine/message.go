package machine

import (
	"encoding/json"
	"fmt"
	"strings"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
)

// writtenMessage is a message as workflows read and write it.
type writtenMessage struct {
	// Index is the place of a message that the conversation has.
	Index     *int          `json:"index,omitempty"`
	Role      string        `json:"role"`
	Content   string        `json:"content"`
	ToolCalls []writtenCall `json:"tool_calls,omitempty"`
}

var (
	roles     = map[string]modelv1.Role{"user": modelv1.Role_ROLE_USER, "assistant": modelv1.Role_ROLE_ASSISTANT}
	roleNames = map[modelv1.Role]string{modelv1.Role_ROLE_USER: "user", modelv1.Role_ROLE_ASSISTANT: "assistant"}
)

// readMessages reads a list in which a message may stand for one of a conversation's, by being the
// same or by having nothing but its index. Only those keep their Index.
func readMessages(list string, conversation []*modelv1.Message) ([]writtenMessage, error) {
	messages, err := decode[[]writtenMessage](list)
	if err != nil || len(messages) == 0 {
		return nil, fmt.Errorf(`expected a list like [{role: user, content: "…"}], found %.80s`, list)
	}
	for i := range messages {
		message := &messages[i]
		var old *modelv1.Message
		if at := message.Index; at != nil && *at >= 0 && *at < len(conversation) {
			old = conversation[*at]
		}
		if message.Role == "" && message.Content == "" {
			message.Role, message.Content = roleNames[old.GetRole()], textOf(old)
		}
		if _, known := roles[message.Role]; !known {
			return nil, fmt.Errorf("the role of the message %d is %s, and must be user or assistant", i, jsontext.Of(message.Role))
		}
		if old.GetRole() != roles[message.Role] || textOf(old) != message.Content {
			message.Index = nil
		}
	}
	return messages, nil
}

func (m writtenMessage) proto() *modelv1.Message {
	return textMessage(roles[m.Role], m.Content)
}

// writtenOf returns a conversation without its system prompt, and with each result beside its call.
func writtenOf(messages []*modelv1.Message) []writtenMessage {
	written := []writtenMessage{}
	for i, message := range messages {
		role, spoken := roleNames[message.GetRole()]
		if !spoken {
			continue
		}
		next := writtenMessage{Index: &i, Role: role, Content: textOf(message)}
		for _, part := range message.GetParts() {
			if asked := part.GetToolCall(); asked != nil && i+1 < len(messages) {
				told := messages[i+1].GetParts()[len(next.ToolCalls)].GetToolResult().GetText()
				next.ToolCalls = append(next.ToolCalls, writtenCall{
					Name: asked.GetName(), Args: json.RawMessage(asked.GetArguments().GetText()), Result: json.RawMessage(jsontext.Of(told)),
				})
			}
		}
		written = append(written, next)
	}
	return written
}

func textMessage(role modelv1.Role, text string) *modelv1.Message {
	return &modelv1.Message{Role: role, Parts: []*modelv1.Part{textPart(text)}}
}

func textPart(text string) *modelv1.Part {
	return &modelv1.Part{Content: &modelv1.Part_Text{Text: text}}
}

func textOf(message *modelv1.Message) string {
	var text strings.Builder
	for _, part := range message.GetParts() {
		text.WriteString(part.GetText())
	}
	return text.String()
}
