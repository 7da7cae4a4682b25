package responses

import (
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/model-gateway/internal/openai/dialect"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

type body struct {
	Model string `json:"model"`
	Input []any  `json:"input"`
	Tools []tool `json:"tools,omitempty"`
	// ToolChoice is a word, or an object that names a tool.
	ToolChoice      any        `json:"tool_choice,omitempty"`
	Text            textConfig `json:"text,omitzero"`
	Reasoning       effort     `json:"reasoning,omitzero"`
	MaxOutputTokens *int32     `json:"max_output_tokens,omitempty"`
	dialect.Settings
	Include []string `json:"include,omitempty"`
	Store   bool     `json:"store"`
	Stream  bool     `json:"stream"`
}

type tool struct {
	Type string `json:"type"`
	dialect.Function
	// Strict is always sent as false. Left out, it is on, and makes optional arguments required.
	Strict bool `json:"strict"`
}

type textConfig struct {
	Format *dialect.Format `json:"format"`
}

type effort struct {
	Effort  string `json:"effort"`
	Summary string `json:"summary,omitempty"`
}

func newBody(model dialect.Model, prompt *gatewayv1.Prompt) *body {
	options := prompt.GetOptions()
	format, conversation := model.Output(prompt)
	b := &body{
		Model: model.Name, Input: newInput(conversation), Text: textConfig{format},
		Reasoning: effort{Effort: model.Effort(options)}, Settings: model.Settings(options), Stream: true,
	}
	if options != nil {
		b.MaxOutputTokens = options.MaxOutputTokens
	}
	if model.MayReason() {
		b.Include = []string{"reasoning.encrypted_content"}
	}
	if level := b.Reasoning.Effort; level != "" && level != provider.NoEffort {
		b.Reasoning.Summary = "auto"
	}
	tools := model.Tools(prompt)
	for _, function := range tools.Functions {
		b.Tools = append(b.Tools, tool{Type: "function", Function: function})
	}
	if tools.Required != "" {
		b.ToolChoice = map[string]string{"type": "function", "name": tools.Required}
	} else if tools.Choice != "" {
		b.ToolChoice = tools.Choice
	}
	return b
}
