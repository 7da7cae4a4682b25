package provider

import (
	"encoding/json"
	"strings"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
)

// AskForJSON returns the words for the system prompt of a model that its API cannot hold to JSON.
// The schema may be empty.
func AskForJSON(schema string) string {
	if schema == "" {
		return "Give your final answer as one JSON object, with no other text and no code fence."
	}
	return "Give your final answer as one JSON value, with no other text and no code fence. It must fit this JSON Schema:\n" + schema
}

// Unfence removes the code fence that models put around JSON all the same.
func Unfence(message *modelv1.Message) {
	for _, part := range message.GetParts() {
		inside, opens := strings.CutPrefix(strings.TrimSpace(part.GetText()), "```")
		inside, closes := strings.CutSuffix(inside, "```")
		if inside = strings.TrimSpace(strings.TrimPrefix(inside, "json")); opens && closes && json.Valid([]byte(inside)) {
			part.Content = &modelv1.Part_Text{Text: inside}
		}
	}
}
