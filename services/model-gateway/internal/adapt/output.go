package adapt

import (
	"slices"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

// fitOutput holds the model to as much of the asked format as it can be held to, and asks for the rest.
func (f *Fitted) fitOutput() {
	output := f.Prompt.GetOptions().GetJsonOutput()
	schema := output.GetSchema().GetText()
	if output == nil || schema != "" && f.can[config.JSONSchema] {
		return
	}
	// Even a model that is held to JSON must be told: OpenAI and DeepSeek refuse the request otherwise.
	f.Prompt.Messages, output.Schema = AskForJSON(f.Prompt.GetMessages(), schema), nil
	if root := provider.KeywordsOf(schema); !f.can[config.JSONOutput] || schema != "" && !root.Is("object") {
		f.Prompt.Options.JsonOutput, f.bareJSON = nil, true
	}
}

// AskForJSON returns a conversation whose system prompt asks for JSON that fits a schema, or with
// no schema for any object.
func AskForJSON(messages []*modelv1.Message, schema string) []*modelv1.Message {
	instruction := provider.AskForJSON(schema)
	system := &modelv1.Message{Role: modelv1.Role_ROLE_SYSTEM}
	if len(messages) > 0 && messages[0].GetRole() == modelv1.Role_ROLE_SYSTEM {
		system.Parts, messages, instruction = slices.Clip(messages[0].GetParts()), messages[1:], "\n\n"+instruction
	}
	system.Parts = append(system.Parts, textPart(instruction))
	return append([]*modelv1.Message{system}, messages...)
}

func textPart(text string) *modelv1.Part {
	return &modelv1.Part{Content: &modelv1.Part_Text{Text: text}}
}
