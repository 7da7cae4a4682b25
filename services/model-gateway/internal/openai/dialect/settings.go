package dialect

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/model-gateway/internal/adapt"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

// Settings are the fields that both APIs spell alike.
type Settings struct {
	Temperature       *float64 `json:"temperature,omitempty"`
	TopP              *float64 `json:"top_p,omitempty"`
	Stop              []string `json:"stop,omitempty"`
	ParallelToolCalls *bool    `json:"parallel_tool_calls,omitempty"`
	// CacheControl has OpenRouter mark the end of the prompt, for models that cache only what is marked.
	CacheControl json.RawMessage `json:"cache_control,omitempty"`
}

// Settings returns the options that the model takes.
func (m Model) Settings(options *gatewayv1.Options) Settings {
	options = cmp.Or(options, &gatewayv1.Options{})
	settings := Settings{Stop: options.GetStop(), ParallelToolCalls: options.ParallelToolCalls}
	// A model whose reasoning can be turned off takes these only while it is.
	if effort := m.Effort(options); !m.reasoningIsOptional() || effort == provider.NoEffort || effort == "" && m.family.optIn {
		settings.Temperature, settings.TopP = options.Temperature, options.TopP
	}
	if m.Server == OpenRouter && strings.Contains(m.Name, "anthropic/") && !options.GetNoCache() {
		settings.CacheControl = json.RawMessage(`{"type":"ephemeral"}`)
	}
	return settings
}

// Function is a tool.
type Function struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Parameters  json.RawMessage `json:"parameters"`
}

// Tools are those on offer, and whether the model must call one.
type Tools struct {
	Functions []Function
	// Choice is "none", "required" or empty. It is empty too when Required names a function.
	Choice, Required string
}

// Tools makes up for a choice that the server would ignore, by offering fewer tools.
func (m Model) Tools(prompt *gatewayv1.Prompt) (tools Tools) {
	offered := prompt.GetTools()
	switch choice, name := prompt.GetOptions().GetToolChoice(), prompt.GetOptions().GetRequiredTool(); {
	case choice == gatewayv1.ToolChoice_TOOL_CHOICE_UNSPECIFIED:
	case choice == gatewayv1.ToolChoice_TOOL_CHOICE_NONE && m.Server == Ollama:
		offered = nil
	case choice == gatewayv1.ToolChoice_TOOL_CHOICE_NONE:
		tools.Choice = "none"
	case name == "":
		tools.Choice = "required"
	case m.Server == LlamaCPP:
		tools.Choice = "required"
		offered = slices.DeleteFunc(slices.Clone(offered), func(tool *gatewayv1.Tool) bool { return tool.GetName() != name })
	default:
		tools.Required = name
	}
	for _, tool := range offered {
		tools.Functions = append(tools.Functions, Function{tool.GetName(), tool.GetDescription(), parameters(tool)})
	}
	return tools
}

// Format holds an answer to JSON.
type Format struct {
	Type string `json:"type"`
	// The schema is nil for any object.
	*NamedSchema
}

// NamedSchema is what an answer must fit.
type NamedSchema struct {
	Name   string          `json:"name"`
	Schema json.RawMessage `json:"schema"`
	Strict bool            `json:"strict"`
}

// Output returns the format of the answer, or nil, and the conversation to send with it. OpenAI
// takes only the schema of a plain object, so there the system prompt asks for any other.
func (m Model) Output(prompt *gatewayv1.Prompt) (*Format, []*modelv1.Message) {
	output, messages := prompt.GetOptions().GetJsonOutput(), prompt.GetMessages()
	switch schema := output.GetSchema().GetText(); {
	case output == nil:
		return nil, messages
	case schema == "":
		return &Format{Type: "json_object"}, messages
	case (m.Server == OpenAI || m.Server == Azure) && !plainObject(schema):
		return nil, adapt.AskForJSON(messages, schema)
	default:
		return &Format{"json_schema", &NamedSchema{"answer", json.RawMessage(withItems(schema)), strict(schema)}}, messages
	}
}

// Unfenced returns an answer with bare JSON, where Output could only ask for it and gave no format.
func Unfenced(completion *gatewayv1.Completion, options *gatewayv1.Options, hadFormat bool) *gatewayv1.Completion {
	if options.GetJsonOutput() != nil && !hadFormat {
		provider.Unfence(completion.GetMessage())
	}
	return completion
}
