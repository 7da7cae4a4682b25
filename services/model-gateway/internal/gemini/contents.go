package gemini

import (
	"cmp"
	"encoding/json"
	"mime"
	"path"
	"strings"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
)

const (
	// unsigned is "skip_thought_signature_validator" in base64. Gemini 3 refuses a turn whose first
	// call has no signature, and takes this for a call that it did not write.
	unsigned = "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I="
	// nothing stands in for a user's message that is empty, which the API refuses.
	nothing = "(empty)"
)

type content struct {
	Role  string `json:"role,omitempty"`
	Parts []part `json:"parts"`
}

// part is a part of any kind.
type part struct {
	// Text is a pointer because a signature may come on text that is empty.
	Text       *string           `json:"text,omitempty"`
	Thought    bool              `json:"thought,omitempty"`
	InlineData *blob             `json:"inlineData,omitempty"`
	FileData   *blob             `json:"fileData,omitempty"`
	Call       *functionCall     `json:"functionCall,omitempty"`
	Response   *functionResponse `json:"functionResponse,omitempty"`
	Signature  string            `json:"thoughtSignature,omitempty"`
}

type blob struct {
	MimeType string `json:"mimeType,omitempty"`
	Data     []byte `json:"data,omitempty"`
	URI      string `json:"fileUri,omitempty"`
}

type functionCall struct {
	ID   string          `json:"id,omitempty"`
	Name string          `json:"name"`
	Args json.RawMessage `json:"args,omitempty"`
}

type functionResponse struct {
	ID       string            `json:"id,omitempty"`
	Name     string            `json:"name"`
	Response map[string]string `json:"response"`
	Parts    []part            `json:"parts,omitempty"`
}

// contents joins messages in a row from the model or from tools, because the API wants a turn's
// calls in one content and all their results in the next.
func (m model) contents(messages []*modelv1.Message) (system content, contents []content) {
	var previous modelv1.Role
	names := map[string]string{}
	for _, message := range messages {
		role, parts := message.GetRole(), m.parts(message, names)
		switch fromModel := role == modelv1.Role_ROLE_ASSISTANT; {
		case parts == nil && (fromModel || role == modelv1.Role_ROLE_SYSTEM):
			continue
		case role == modelv1.Role_ROLE_SYSTEM && m.version > 0:
			system.Parts = append(system.Parts, parts...)
			continue
		case role == previous && (fromModel || role == modelv1.Role_ROLE_TOOL):
			last := &contents[len(contents)-1]
			last.Parts = append(last.Parts, parts...)
		case fromModel:
			contents = append(contents, content{"model", parts})
		case parts == nil:
			contents = append(contents, content{"user", []part{{Text: new(nothing)}}})
		default:
			contents = append(contents, content{"user", parts})
		}
		previous = role
	}
	return system, contents
}

// parts leaves out summaries of thought that have no signature. It keeps in names the tool of each
// call, by which the API matches a result to it.
func (m model) parts(message *modelv1.Message, names map[string]string) []part {
	var parts, linked []part
	firstCall := true
	for _, p := range message.GetParts() {
		switch call, result, signature := p.GetToolCall(), p.GetToolResult(), p.GetOpaque(); {
		case call != nil:
			if firstCall && m.version >= 3 {
				signature = cmp.Or(signature, unsigned)
			}
			firstCall, names[call.GetId()] = false, call.GetName()
			parts = append(parts, part{Call: &functionCall{m.id(call.GetId()), call.GetName(), []byte(call.GetArguments().GetText())}, Signature: signature})
		case result != nil:
			response, links := m.response(result, cmp.Or(names[result.GetCallId()], result.GetName()))
			parts, linked = append(parts, part{Response: response}), append(linked, links...)
		case p.GetMedia() != nil:
			parts = append(parts, mediaPart(p.GetMedia()))
		case p.GetText() != "" || signature != "":
			parts = append(parts, part{Text: new(p.GetText() + p.GetThinking().GetText()), Thought: p.GetThinking() != nil, Signature: signature})
		}
	}
	return append(parts, linked...)
}

// response returns a result, and apart from it the media that are links, which it cannot hold.
func (m model) response(result *modelv1.ToolResult, name string) (response *functionResponse, links []part) {
	key := "output"
	if result.GetIsError() {
		key = "error"
	}
	response = &functionResponse{ID: m.id(result.GetCallId()), Name: name, Response: map[string]string{key: result.GetText()}}
	for _, media := range result.GetMedia() {
		if media.GetUrl() == "" {
			response.Parts = append(response.Parts, mediaPart(media))
		} else {
			links = append(links, mediaPart(media))
		}
	}
	return response, links
}

// id leaves out a call's id for the models that refuse one.
func (m model) id(id string) string {
	if m.version < 3 {
		return ""
	}
	return id
}

func mediaPart(media *modelv1.Media) part {
	kind := media.GetMimeType()
	if media.GetUrl() == "" {
		return part{InlineData: &blob{MimeType: kind, Data: media.GetData()}}
	}
	if strings.HasSuffix(kind, "*") {
		address, _, _ := strings.Cut(media.GetUrl(), "?")
		if kind = mime.TypeByExtension(path.Ext(address)); !strings.HasPrefix(kind, "image/") {
			kind = ""
		}
	}
	return part{FileData: &blob{MimeType: kind, URI: media.GetUrl()}}
}
