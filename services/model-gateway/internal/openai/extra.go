package openai

import (
	"encoding/json"
	"strings"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

// unsigned is what Gemini takes for the signature of a call that another model made.
const unsigned = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`

// extra is the extra_content of a message or a call, in which Gemini sends the signatures that it
// wants back. It is empty unless it says something.
type extra string

func (e *extra) UnmarshalJSON(data []byte) error {
	var content any
	if json.Unmarshal(data, &content) == nil && saysSomething(content) {
		*e = extra(strings.ToValidUTF8(string(data), "\ufffd"))
	}
	return nil
}

// saysSomething tells a signature from the nulls that later fragments have in its place, and from
// the flag that marks a thought.
func saysSomething(content any) bool {
	if fields, ok := content.(map[string]any); ok {
		for _, value := range fields {
			if saysSomething(value) {
				return true
			}
		}
	}
	text, _ := content.(string)
	return text != ""
}

func (e extra) attachTo(part *provider.Part) {
	if e != "" {
		part.Opaque = string(e)
	}
}

func extraOf(part *modelv1.Part) json.RawMessage {
	if content := []byte(part.GetOpaque()); len(content) > 0 && json.Valid(content) {
		return content
	}
	return nil
}
