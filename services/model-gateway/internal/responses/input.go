package responses

import (
	"encoding/json"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/services/model-gateway/internal/openai/dialect"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

type message struct {
	Type string `json:"type"`
	Role string `json:"role"`
	label
	Status string `json:"status,omitempty"`
	// Content is a string or a list of parts.
	Content any `json:"content"`
}

type contentPart struct {
	Type        string `json:"type"`
	Text        string `json:"text,omitempty"`
	Annotations []any  `json:"annotations,omitzero"`
	ImageURL    string `json:"image_url,omitempty"`
	Detail      string `json:"detail,omitempty"`
	Filename    string `json:"filename,omitempty"`
	FileData    string `json:"file_data,omitempty"`
	FileURL     string `json:"file_url,omitempty"`
}

type reasoning struct {
	Type string `json:"type"`
	thought
	Encrypted string `json:"encrypted_content,omitempty"`
}

type call struct {
	Type      string `json:"type"`
	ID        string `json:"id,omitempty"`
	CallID    string `json:"call_id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

type callOutput struct {
	Type   string `json:"type"`
	CallID string `json:"call_id"`
	// Output is a string or a list of parts.
	Output any `json:"output"`
}

// input is a conversation as items.
type input struct {
	items []any
	ids   map[string]bool
}

// newInput keeps the system prompt among the items, since some models put the instructions field
// after them, outside the cached start of the prompt.
func newInput(conversation []*modelv1.Message) []any {
	in := input{items: []any{}, ids: map[string]bool{}}
	for _, m := range conversation {
		switch m.GetRole() {
		case modelv1.Role_ROLE_SYSTEM:
			in.items = append(in.items, message{Type: messageItem, Role: "system", Content: provider.Text(m)})
		case modelv1.Role_ROLE_ASSISTANT:
			in.addTurn(m.GetParts())
		case modelv1.Role_ROLE_TOOL:
			for _, part := range m.GetParts() {
				if result := part.GetToolResult(); result != nil {
					in.items = append(in.items, callOutput{"function_call_output", result.GetCallId(), dialect.ResultContent(result, newPart)})
				}
			}
		default:
			in.items = append(in.items, message{Type: messageItem, Role: "user", Content: dialect.Content(m, newPart)})
		}
	}
	return in.items
}

// addTurn keeps the API's pairing of items: reasoning is refused without the item that followed it,
// and that item's id is refused without the reasoning.
func (in *input) addTurn(parts []*modelv1.Part) {
	for len(parts) > 0 && parts[len(parts)-1].GetText() == "" && parts[len(parts)-1].GetToolCall() == nil {
		parts = parts[:len(parts)-1]
	}
	reasoned := false
	for _, part := range parts {
		var l label
		if _ = json.Unmarshal([]byte(part.GetOpaque()), &l); !reasoned {
			l.ID = ""
		}
		l.ID = in.unique(l.ID)
		switch c, text := part.GetToolCall(), part.GetText(); {
		case part.GetThinking() != nil:
			reasoned = in.addReasoning(part.GetThinking())
		case c != nil:
			in.items = append(in.items, call{callItem, l.ID, c.GetId(), c.GetName(), c.GetArguments().GetText()})
		case text != "" && l.ID != "":
			in.items = append(in.items, message{messageItem, "assistant", l, "completed", []contentPart{{Type: "output_text", Text: text, Annotations: []any{}}}})
		case text != "":
			in.items = append(in.items, message{Type: messageItem, Role: "assistant", label: l, Content: text})
		}
	}
}

// addReasoning leaves out an item that has only an id, which the server would look for in its store.
func (in *input) addReasoning(thinking *modelv1.Thinking) bool {
	item := reasoning{Type: reasoningItem, Encrypted: thinking.GetEncrypted()}
	_ = json.Unmarshal([]byte(thinking.GetSignature()), &item.thought)
	if item.Encrypted == "" && len(item.Content) == 0 {
		return false
	}
	if item.Summary == nil {
		item.Summary = []passage{}
	}
	item.ID = in.unique(item.ID)
	in.items = append(in.items, item)
	return true
}

// unique returns an id the first time, and after that "".
func (in *input) unique(id string) string {
	if in.ids[id] {
		return ""
	}
	in.ids[id] = true
	return id
}

func newPart(text string, media *modelv1.Media) contentPart {
	switch {
	case media == nil:
		return contentPart{Type: "input_text", Text: text}
	case dialect.IsImage(media):
		return contentPart{Type: "input_image", ImageURL: dialect.URL(media), Detail: "auto"}
	case media.GetUrl() != "":
		return contentPart{Type: "input_file", FileURL: media.GetUrl()}
	default:
		return contentPart{Type: "input_file", Filename: dialect.Filename(media), FileData: dialect.URL(media)}
	}
}
