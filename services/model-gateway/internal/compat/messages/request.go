// Package messages speaks Anthropic's Messages API to clients. It follows the types and the stream
// reader of the anthropic Python package.
package messages

import (
	"bytes"
	"cmp"
	"encoding/json"

	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/model-gateway/internal/compat/dialect"
)

type request struct {
	dialect.Common
	System        content   `json:"system"`
	Messages      []message `json:"messages"`
	MaxTokens     *int32    `json:"max_tokens"`
	StopSequences []string  `json:"stop_sequences"`
	Tools         []tool    `json:"tools"`
	ToolChoice    struct {
		Type       string `json:"type"`
		Name       string `json:"name"`
		NoParallel bool   `json:"disable_parallel_tool_use"`
	} `json:"tool_choice"`
	Thinking struct {
		Type         string `json:"type"`
		BudgetTokens int32  `json:"budget_tokens"`
	} `json:"thinking"`
	OutputConfig struct {
		Effort string `json:"effort"`
		Format format `json:"format"`
	} `json:"output_config"`
	// OutputFormat is where the beta of structured output had its format.
	OutputFormat format `json:"output_format"`

	Container  json.RawMessage   `json:"container"`
	MCPServers []json.RawMessage `json:"mcp_servers"`
}

type format struct {
	Type   string          `json:"type"`
	Schema json.RawMessage `json:"schema"`
}

type tool struct {
	Type        string          `json:"type"`
	Name        string          `json:"name"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"input_schema"`
}

// Read is the dialect's Reader.
func Read(body []byte) (*dialect.Call, error) {
	var r request
	if err := dialect.Decode(body, &r); err != nil {
		return nil, err
	}
	call, err := r.Start("max_tokens", r.MaxTokens)
	if err := cmp.Or(err,
		dialect.Unsupported("container", dialect.Given(r.Container), dialect.LeaveOut),
		dialect.Unsupported("mcp_servers", len(r.MCPServers) > 0, "offer their tools as tools that the client runs"),
	); err != nil {
		return nil, err
	}
	call.Writer = newWriter(r.Model, r.Thinking.Type != "" && r.Thinking.Type != "disabled")
	options := call.Prompt.GetOptions()
	options.Stop = r.StopSequences
	// In this API the client decides whether to pay for a cache. The adapter places the marks.
	options.NoCache = !bytes.Contains(body, []byte(`"cache_control"`))
	if r.ToolChoice.NoParallel {
		options.ParallelToolCalls = new(false)
	}

	for i, t := range r.Tools {
		if err := t.addTo(call); err != nil {
			return nil, dialect.InvalidItem("tools", i, err)
		}
	}
	var conversation dialect.Conversation
	if err := (&message{Role: "system", Content: r.System}).addTo(&conversation); err != nil {
		return nil, dialect.Invalid("system", "%v", err)
	}
	for i := range r.Messages {
		if err := r.Messages[i].addTo(&conversation); err != nil {
			return nil, dialect.InvalidItem("messages", i, err)
		}
	}
	call.Prompt.Messages, err = conversation.Messages("messages")
	return call, cmp.Or(err, r.chooseTool(call), r.think(call),
		call.SetFormat("output_format", r.OutputFormat.Type, r.OutputFormat.Schema),
		call.SetFormat("output_config.format", r.OutputConfig.Format.Type, r.OutputConfig.Format.Schema),
	)
}

func (t *tool) addTo(call *dialect.Call) error {
	if t.Type != "" && t.Type != "custom" {
		return dialect.UnknownType("a tool", t.Type, "a tool with an input_schema, which the client runs")
	}
	return call.AddTool(t.Name, t.Description, t.InputSchema)
}

func (r *request) chooseTool(call *dialect.Call) error {
	switch choice := r.ToolChoice; {
	case choice.Type == "" || choice.Type == "auto":
		return call.ChooseTool(gatewayv1.ToolChoice_TOOL_CHOICE_UNSPECIFIED, "")
	case choice.Type == "none":
		return call.ChooseTool(gatewayv1.ToolChoice_TOOL_CHOICE_NONE, "")
	case choice.Type == "any", choice.Type == "tool" && choice.Name != "":
		return call.ChooseTool(gatewayv1.ToolChoice_TOOL_CHOICE_REQUIRED, choice.Name)
	default:
		return dialect.Invalid("tool_choice", "%.60q is not supported; use auto, none, any or a tool with its name", choice.Type)
	}
}

func (r *request) think(call *dialect.Call) error {
	switch r.Thinking.Type {
	case "":
		return nil
	case "disabled":
		return call.SetEffort("thinking", "none")
	case "adaptive":
		return call.SetEffort("output_config.effort", cmp.Or(r.OutputConfig.Effort, "high"))
	case "enabled":
		if r.Thinking.BudgetTokens < 1 {
			return dialect.Invalid("thinking.budget_tokens", "it must be at least 1")
		}
		call.Prompt.Options.Thinking = &gatewayv1.Thinking{Tokens: r.Thinking.BudgetTokens}
		return nil
	default:
		return dialect.Invalid("thinking", "%v", dialect.UnknownType("thinking", r.Thinking.Type, "adaptive, enabled or disabled"))
	}
}
