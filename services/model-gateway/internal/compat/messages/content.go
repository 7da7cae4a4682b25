package messages

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/model-gateway/internal/compat/dialect"
)

// malformedKey holds the arguments that a model did not write as a JSON object. This API's input
// is always an object, and an empty one would pass for a call that may be run.
const malformedKey = "INVALID_JSON"

type content = dialect.Either[[]block]

type message struct {
	Role    string  `json:"role"`
	Content content `json:"content"`
}

// block is a block of a message.
type block struct {
	Piece
	Signature string                  `json:"signature"`
	Data      string                  `json:"data"`
	ID        string                  `json:"id"`
	Name      string                  `json:"name"`
	Input     json.RawMessage         `json:"input"`
	ToolUseID string                  `json:"tool_use_id"`
	Content   dialect.Either[[]Piece] `json:"content"`
	IsError   bool                    `json:"is_error"`
}

// Piece is a block that a tool's result may hold as well.
type Piece struct {
	Type      string                 `json:"type"`
	Text      string                 `json:"text"`
	Title     string                 `json:"title"`
	Source    dialect.Either[source] `json:"source"`
	ToolName  string                 `json:"tool_name"`
	Citations json.RawMessage        `json:"citations"`
}

type source struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      string `json:"data"`
	URL       string `json:"url"`
}

func (m *message) addTo(conversation *dialect.Conversation) error {
	if err := conversation.Say(m.Role, dialect.Text(m.Content.Text)); err != nil {
		return err
	}
	for i := range m.Content.Value {
		if err := m.Content.Value[i].addTo(conversation, m.Role); err != nil {
			return err
		}
	}
	return nil
}

func (b *block) addTo(conversation *dialect.Conversation, role string) error {
	switch b.Type {
	case "thinking", "redacted_thinking", "tool_use":
		if role != "assistant" {
			return fmt.Errorf("a %s block belongs in an assistant's message", b.Type)
		}
		if b.Type == "tool_use" {
			conversation.Call(b.ID, b.Name, arguments(b.Input))
		} else {
			conversation.Envelope(cmp.Or(b.Signature, b.Data))
		}
		return nil
	case "tool_result":
		parts, err := dialect.Parts(b.Content, (*Piece).convert)
		if err != nil {
			return err
		}
		return conversation.Result(b.ToolUseID, b.IsError, parts)
	default:
		part, err := b.convert()
		if err != nil {
			return err
		}
		return conversation.Say(role, part)
	}
}

func (p *Piece) convert() (*modelv1.Part, error) {
	switch p.Type {
	case "text":
		return dialect.Text(p.Text), nil
	case "tool_reference":
		// Every tool is offered from the start, so there is nothing to load.
		return dialect.Text("The tool " + p.ToolName + " is available."), nil
	case "image":
		return p.Source.Value.convert(dialect.AnyImage, "")
	case "document":
		var citations struct{ Enabled bool }
		if json.Unmarshal(p.Citations, &citations) == nil && citations.Enabled {
			return nil, errors.New("citations are not supported; leave them out")
		}
		return p.Source.Value.convert(dialect.PDF, p.Title)
	default:
		return nil, dialect.UnknownType("a block", p.Type, "text, image, document, thinking, tool_use or tool_result")
	}
}

func (s *source) convert(assumedType, title string) (*modelv1.Part, error) {
	switch s.Type {
	case "base64":
		return dialect.Inline(s.Data, s.MediaType, title)
	case "url":
		return dialect.Linked(s.URL, assumedType, title)
	case "text":
		return dialect.Text(strings.TrimPrefix(title+"\n\n", "\n\n") + s.Data), nil
	case "file":
		return nil, dialect.ErrStoredFile
	default:
		return nil, dialect.UnknownType("a source", s.Type, "base64, url or text")
	}
}

// input returns a call's arguments as an object.
func input(call *modelv1.ToolCall) string {
	if malformed := call.GetMalformedArguments(); malformed != "" {
		return jsontext.Object(jsontext.Member{Key: malformedKey, Value: jsontext.Of(malformed)})
	}
	return dialect.Arguments(call)
}

// arguments is the reverse of input.
func arguments(input json.RawMessage) string {
	text := string(input)
	var wrapped map[string]string
	if strings.Contains(text, malformedKey) && json.Unmarshal(input, &wrapped) == nil && len(wrapped) == 1 {
		return cmp.Or(wrapped[malformedKey], text)
	}
	return text
}
