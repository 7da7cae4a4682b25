package anthropic

import (
	"cmp"
	"encoding/json"

	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

type body struct {
	Model       string        `json:"model"`
	System      []block       `json:"system,omitempty"`
	Messages    []message     `json:"messages"`
	Tools       []tool        `json:"tools,omitempty"`
	ToolChoice  toolChoice    `json:"tool_choice,omitzero"`
	MaxTokens   int32         `json:"max_tokens"`
	Temperature *float64      `json:"temperature,omitempty"`
	TopP        *float64      `json:"top_p,omitempty"`
	Stop        []string      `json:"stop_sequences,omitempty"`
	Thinking    *thinking     `json:"thinking,omitempty"`
	Output      outputConfig  `json:"output_config,omitzero"`
	Cache       *cacheControl `json:"cache_control,omitempty"`
	Stream      bool          `json:"stream"`

	// askedForJSON is set when only words hold the model to JSON.
	askedForJSON bool
}

type outputConfig struct {
	Effort string        `json:"effort,omitempty"`
	Format *outputFormat `json:"format,omitempty"`
}

type outputFormat struct {
	Type   string          `json:"type"`
	Schema json.RawMessage `json:"schema"`
}

type cacheControl struct {
	Type string `json:"type"`
}

// newBody needs a default for the output limit, because the API has none. It has no seed either.
func newBody(request provider.Request, defaultLimit int32) body {
	options := request.Options()
	b := body{Model: request.Model, MaxTokens: cmp.Or(options.GetMaxOutputTokens(), defaultLimit), TopP: options.TopP, Stop: options.GetStop(), Stream: true}
	if options.Temperature != nil {
		// Other providers' range goes to 2, and newer models refuse a temperature beside a top_p.
		b.Temperature, b.TopP = new(min(options.GetTemperature(), 1)), nil
	}
	b.setMessages(request.Prompt.GetMessages())
	b.setTools(request.Prompt.GetTools(), options)
	b.setThinking(modelOf(request.Model), options)
	if output := options.GetJsonOutput(); output != nil {
		b.setJSON(output.GetSchema().GetText())
	}
	if !options.GetNoCache() {
		b.markCache()
	}
	return b
}

// setJSON falls back on words for a schema that the API cannot enforce.
func (b *body) setJSON(schema string) {
	if fitted, enforceable := outputSchema(schema); enforceable {
		b.Output.Format = &outputFormat{"json_schema", fitted}
		return
	}
	b.System, b.askedForJSON = append(b.System, block{Type: "text", Text: provider.AskForJSON(schema)}), true
}

// markCache sets two marks. That of the request follows the conversation's end by itself, so no
// message changes from turn to turn. The other ends the tools and the system prompt, which all of an
// agent's conversations share.
func (b *body) markCache() {
	b.Cache = &cacheControl{"ephemeral"}
	if n := len(b.System); n > 0 {
		b.System[n-1].Cache = b.Cache
	} else if n := len(b.Tools); n > 0 {
		b.Tools[n-1].Cache = b.Cache
	}
}
