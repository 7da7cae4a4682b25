package adapt

import (
	"encoding/json"
	"slices"
	"strings"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/services/internal/config"
)

const (
	askForObject = "Give your final answer as one JSON object, with no other text and no code fence."
	askForSchema = "Give your final answer as one JSON value, with no other text and no code fence. It must fit this JSON Schema:\n"
)

// fitOutput holds the model to as much of the asked format as it can be held to, and asks for the rest.
func (f *Fitted) fitOutput() {
	options := f.Prompt.GetOptions()
	schema := options.GetJsonOutput().GetSchema().GetText()
	switch {
	case options.GetJsonOutput() == nil, schema != "" && f.can[config.JSONSchema]:
		return
	case schema == "":
		// Even a model that is held to JSON must be told: OpenAI and DeepSeek refuse the request otherwise.
		f.instruct(askForObject)
	default:
		f.instruct(askForSchema + schema)
	}
	options.JsonOutput.Schema = nil
	if !f.can[config.JSONOutput] || schema != "" && !describesObject(schema) {
		options.JsonOutput, f.bareJSON = nil, true
	}
}

func describesObject(schema string) bool {
	var root struct {
		Type string `json:"type"`
	}
	return json.Unmarshal([]byte(schema), &root) == nil && root.Type == "object"
}

// instruct adds to the system prompt.
func (f *Fitted) instruct(instruction string) {
	if messages := f.Prompt.GetMessages(); len(messages) > 0 && messages[0].GetRole() == modelv1.Role_ROLE_SYSTEM {
		messages[0].Parts = append(messages[0].Parts, textPart("\n\n"+instruction))
		return
	}
	system := &modelv1.Message{Role: modelv1.Role_ROLE_SYSTEM, Parts: []*modelv1.Part{textPart(instruction)}}
	f.Prompt.Messages = slices.Insert(f.Prompt.Messages, 0, system)
}

// unfenced returns the JSON in a text that is nothing but a Markdown block of it, and any other text as it is.
func unfenced(text string) string {
	inner, opened := strings.CutPrefix(strings.TrimSpace(text), "```")
	inner, closed := strings.CutSuffix(strings.TrimPrefix(inner, "json"), "```")
	if opened && closed && json.Valid([]byte(inner)) {
		return strings.TrimSpace(inner)
	}
	return text
}

func textPart(text string) *modelv1.Part {
	return &modelv1.Part{Content: &modelv1.Part_Text{Text: text}}
}
