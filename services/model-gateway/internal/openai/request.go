package openai

import (
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/model-gateway/internal/openai/dialect"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

type body struct {
	Model    string    `json:"model"`
	Messages []message `json:"messages"`
	Tools    []tool    `json:"tools,omitempty"`
	// ToolChoice is a word or a namedTool.
	ToolChoice     any             `json:"tool_choice,omitempty"`
	ResponseFormat *responseFormat `json:"response_format,omitempty"`
	Seed           *int64          `json:"seed,omitempty"`
	limit
	effort
	dialect.Settings
	Stream        bool          `json:"stream"`
	StreamOptions streamOptions `json:"stream_options"`
}

type streamOptions struct {
	IncludeUsage bool `json:"include_usage"`
}

type tool struct {
	Type     string           `json:"type"`
	Function dialect.Function `json:"function"`
}

type namedTool struct {
	Type     string            `json:"type"`
	Function map[string]string `json:"function"`
}

type responseFormat struct {
	Type   string               `json:"type"`
	Schema *dialect.NamedSchema `json:"json_schema,omitempty"`
}

func newBody(model dialect.Model, prompt *gatewayv1.Prompt) *body {
	options := prompt.GetOptions()
	b := &body{
		Model: model.Name, effort: newEffort(model, options), Settings: model.Settings(options),
		Stream: true, StreamOptions: streamOptions{IncludeUsage: true},
	}
	if options != nil && model.Server != dialect.Google {
		b.Seed = options.Seed
	}
	format, conversation := model.Output(prompt)
	if format != nil {
		b.ResponseFormat = &responseFormat{format.Type, format.NamedSchema}
	}
	for _, m := range conversation {
		b.Messages = append(b.Messages, messages(model, m)...)
	}
	tools := model.Tools(prompt)
	for _, function := range tools.Functions {
		b.Tools = append(b.Tools, tool{"function", function})
	}
	if tools.Required != "" {
		b.ToolChoice = namedTool{"function", map[string]string{"name": tools.Required}}
	} else if tools.Choice != "" {
		b.ToolChoice = tools.Choice
	}
	return b
}

// limit is the output limit, under each name that a server may read.
type limit struct {
	MaxTokens           *int32 `json:"max_tokens,omitempty"`
	MaxCompletionTokens *int32 `json:"max_completion_tokens,omitempty"`
	Predict             *int32 `json:"n_predict,omitempty"`
	Choices             int    `json:"n,omitempty"`
}

// newLimit chooses among the names. OpenAI's reasoning models refuse max_tokens, while Ollama and
// DeepSeek ignore max_completion_tokens and generate without limit. A refusal can be mended, so in
// doubt it is the older name. Configured fields that would lift the limit are overruled.
func newLimit(model dialect.Model, options *gatewayv1.Options, configured provider.Keywords) (l limit) {
	if options == nil || options.MaxOutputTokens == nil {
		return l
	}
	newer := model.Server == dialect.OpenAI || model.Reasons()
	if !newer || configured.Get("max_tokens") != "" {
		l.MaxTokens = options.MaxOutputTokens
	}
	if newer || configured.Get("max_completion_tokens") != "" {
		l.MaxCompletionTokens = options.MaxOutputTokens
	}
	if configured.Get("n_predict") != "" {
		l.Predict = options.MaxOutputTokens
	}
	if configured.Get("n") != "" {
		l.Choices = 1
	}
	return l
}

// effort is how much to reason, in each server's terms.
type effort struct {
	Effort     string          `json:"reasoning_effort,omitempty"`
	OpenRouter map[string]any  `json:"reasoning,omitempty"`
	DeepSeek   map[string]any  `json:"thinking,omitempty"`
	Template   map[string]bool `json:"chat_template_kwargs,omitempty"`
}

func newEffort(model dialect.Model, options *gatewayv1.Options) effort {
	level, tokens := model.Effort(options), options.GetThinking().GetTokens()
	on := level != provider.NoEffort
	switch server := model.Server; {
	case level == "":
		return effort{}
	case server == dialect.OpenRouter && tokens > 0 && (options.MaxOutputTokens == nil || tokens < options.GetMaxOutputTokens()):
		return effort{OpenRouter: map[string]any{"max_tokens": tokens}}
	case server == dialect.OpenRouter:
		return effort{OpenRouter: map[string]any{"effort": level}}
	case server == dialect.DeepSeek && on:
		return effort{Effort: level, DeepSeek: map[string]any{"type": "enabled"}}
	case server == dialect.DeepSeek:
		return effort{DeepSeek: map[string]any{"type": "disabled"}}
	case server == dialect.LlamaCPP, server == dialect.VLLM:
		// Many chat templates know only this switch.
		return effort{Effort: level, Template: map[string]bool{"enable_thinking": on}}
	case level == "max" && (server == dialect.OpenAI || server == dialect.Azure):
		// Only the Responses API goes further.
		return effort{Effort: "xhigh"}
	default:
		return effort{Effort: level}
	}
}
