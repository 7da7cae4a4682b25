package gemini

import (
	"encoding/json"
	"math"

	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

type body struct {
	System     content     `json:"systemInstruction,omitzero"`
	Contents   []content   `json:"contents"`
	Tools      []tool      `json:"tools,omitempty"`
	ToolConfig *toolConfig `json:"toolConfig,omitempty"`
	Generation generation  `json:"generationConfig"`

	// askedForJSON is set when only words hold the model to JSON.
	askedForJSON bool
}

type tool struct {
	Functions []function `json:"functionDeclarations"`
}

type function struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Parameters  json.RawMessage `json:"parametersJsonSchema"`
}

type toolConfig struct {
	Calling calling `json:"functionCallingConfig"`
}

type calling struct {
	Mode    string   `json:"mode"`
	Allowed []string `json:"allowedFunctionNames,omitempty"`
}

type generation struct {
	MaxOutputTokens int32           `json:"maxOutputTokens,omitempty"`
	Temperature     *float64        `json:"temperature,omitempty"`
	TopP            *float64        `json:"topP,omitempty"`
	StopSequences   []string        `json:"stopSequences,omitempty"`
	Seed            *int64          `json:"seed,omitempty"`
	Thinking        *thinkingConfig `json:"thinkingConfig,omitempty"`
	MimeType        string          `json:"responseMimeType,omitempty"`
	Schema          json.RawMessage `json:"responseJsonSchema,omitempty"`
}

func newBody(request provider.Request) body {
	m, options := modelOf(request.Model), request.Options()
	b := body{Generation: generation{
		MaxOutputTokens: options.GetMaxOutputTokens(),
		Temperature:     options.Temperature,
		TopP:            options.TopP,
		StopSequences:   options.GetStop(),
		Thinking:        m.thinking(options),
	}}
	if options.Seed != nil {
		// The API's seed has 32 bits.
		b.Generation.Seed = new(options.GetSeed() % (math.MaxInt32 + 1))
	}
	b.System, b.Contents = m.contents(request.Prompt.GetMessages())
	b.setTools(request.Prompt.GetTools(), options)
	if output := options.GetJsonOutput(); output != nil {
		b.setJSON(m, output.GetSchema().GetText())
	}
	return b
}

func (b *body) setTools(tools []*gatewayv1.Tool, options *gatewayv1.Options) {
	if len(tools) == 0 {
		return
	}
	functions := make([]function, len(tools))
	for i, t := range tools {
		functions[i] = function{t.GetName(), t.GetDescription(), fitSchema(string(provider.ObjectSchema(t)))}
	}
	b.Tools = []tool{{functions}}
	switch choice := options.GetToolChoice(); {
	case choice == gatewayv1.ToolChoice_TOOL_CHOICE_NONE:
		b.ToolConfig = &toolConfig{calling{Mode: "NONE"}}
	case choice == gatewayv1.ToolChoice_TOOL_CHOICE_REQUIRED && options.GetRequiredTool() != "":
		b.ToolConfig = &toolConfig{calling{"ANY", []string{options.GetRequiredTool()}}}
	case choice == gatewayv1.ToolChoice_TOOL_CHOICE_REQUIRED:
		b.ToolConfig = &toolConfig{calling{Mode: "ANY"}}
	}
}

// setJSON falls back on words where the API refuses a JSON answer: beside a forced call, and before
// Gemini 3 beside any tools.
func (b *body) setJSON(m model, schema string) {
	if b.Tools != nil && m.version < 3 || b.ToolConfig != nil && b.ToolConfig.Calling.Mode == "ANY" {
		b.System.Parts, b.askedForJSON = append(b.System.Parts, part{Text: new(provider.AskForJSON(schema))}), true
		return
	}
	b.Generation.MimeType = "application/json"
	if schema != "" {
		b.Generation.Schema = fitSchema(schema)
	}
}
