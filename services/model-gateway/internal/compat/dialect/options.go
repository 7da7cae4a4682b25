package dialect

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
)

var efforts = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}

// Common has the fields that every dialect spells alike.
type Common struct {
	Model       string   `json:"model"`
	Stream      bool     `json:"stream"`
	Temperature *float64 `json:"temperature"`
	TopP        *float64 `json:"top_p"`
	// These are not in every API, but clients send them to any server that may take them.
	TopK             *float64 `json:"top_k"`
	FrequencyPenalty float64  `json:"frequency_penalty"`
	PresencePenalty  float64  `json:"presence_penalty"`
}

// Start returns a call that has these fields, and a limit on its output from the field with a name.
func (c *Common) Start(limitField string, limit *int32) (*Call, error) {
	switch {
	case c.Model == "" || len(c.Model) > 256:
		return nil, Invalid("model", "give PROVIDER/MODEL or an alias, in at most 256 bytes")
	case limit != nil && *limit < 1:
		return nil, Invalid(limitField, "it must be at least 1, not %d", *limit)
	case c.Temperature != nil && (*c.Temperature < 0 || *c.Temperature > 2):
		return nil, Invalid("temperature", "it must be from 0 to 2, not %v", *c.Temperature)
	case c.TopP != nil && (*c.TopP < 0 || *c.TopP > 1):
		return nil, Invalid("top_p", "it must be from 0 to 1, not %v", *c.TopP)
	}
	options := &gatewayv1.Options{MaxOutputTokens: limit, Temperature: c.Temperature, TopP: c.TopP}
	return &Call{Model: c.Model, Stream: c.Stream, Prompt: &gatewayv1.Prompt{Options: options}}, cmp.Or(
		Unsupported("top_k", c.TopK != nil && *c.TopK > 0, "use temperature or top_p"),
		Unsupported("frequency_penalty", c.FrequencyPenalty != 0, LeaveOut),
		Unsupported("presence_penalty", c.PresencePenalty != 0, LeaveOut),
	)
}

// AddTool offers a tool.
func (c *Call) AddTool(name, description string, schema json.RawMessage) error {
	if name == "" {
		return errors.New("the tool has no name")
	}
	input, err := readSchema(schema)
	c.Prompt.Tools = append(c.Prompt.Tools, &gatewayv1.Tool{Name: name, Description: description, InputSchema: input})
	return err
}

// ChooseTool sets the tool_choice, once the tools are known. A name is of the one tool to call.
func (c *Call) ChooseTool(choice gatewayv1.ToolChoice, name string) error {
	tools := c.Prompt.GetTools()
	switch {
	case name != "" && !slices.ContainsFunc(tools, func(tool *gatewayv1.Tool) bool { return tool.GetName() == name }):
		return Invalid("tool_choice", "%.80q is not one of the tools", name)
	case len(tools) > 0:
		c.Prompt.Options.ToolChoice, c.Prompt.Options.RequiredTool = choice, name
	case choice == gatewayv1.ToolChoice_TOOL_CHOICE_REQUIRED:
		return Invalid("tool_choice", "it requires a tool, and there are none")
	default:
		c.Prompt.Options.ParallelToolCalls = nil
	}
	return nil
}

// ChooseOpenAITool reads OpenAI's tool_choice: a word, or the type and the name of one tool.
func (c *Call) ChooseOpenAITool(word, toolType, name string) error {
	switch choice := cmp.Or(word, toolType); {
	case choice == "" || choice == "auto":
		return c.ChooseTool(gatewayv1.ToolChoice_TOOL_CHOICE_UNSPECIFIED, "")
	case choice == "none":
		return c.ChooseTool(gatewayv1.ToolChoice_TOOL_CHOICE_NONE, "")
	case choice == "required", (choice == "function" || choice == "custom") && name != "":
		return c.ChooseTool(gatewayv1.ToolChoice_TOOL_CHOICE_REQUIRED, name)
	default:
		return Invalid("tool_choice", "%.60q is not supported; use auto, none, required or a function with its name", choice)
	}
}

// SetEffort sets how much the model reasons, if an effort is given.
func (c *Call) SetEffort(field, effort string) error {
	if effort == "" {
		return nil
	}
	if !slices.Contains(efforts, effort) {
		return Invalid(field, "it cannot be %.40q; use one of %s", effort, strings.Join(efforts, ", "))
	}
	c.Prompt.Options.Thinking = &gatewayv1.Thinking{Effort: effort}
	return nil
}

// SetFormat asks for an answer in JSON, if the format's type does.
func (c *Call) SetFormat(field, formatType string, schema json.RawMessage) error {
	switch formatType {
	case "", "text":
		return nil
	case "json_object", "json_schema":
		fits, err := readSchema(schema)
		if err != nil {
			return Invalid(field, "%v", err)
		}
		c.Prompt.Options.JsonOutput = &gatewayv1.JsonOutput{Schema: fits}
		return nil
	default:
		return Invalid(field, "%v", UnknownType("a format", formatType, "text, json_object or json_schema"))
	}
}

func readSchema(schema json.RawMessage) (*corev1.Json, error) {
	if !Given(schema) {
		return nil, nil
	}
	text, err := jsontext.Compact(string(schema))
	if err != nil {
		return nil, fmt.Errorf("the schema cannot be read: %w", err)
	}
	if text[0] != '{' {
		return nil, errors.New("the schema must be a JSON object")
	}
	return &corev1.Json{Text: text}, nil
}

// Given reports whether a field has a value other than null.
func Given(value json.RawMessage) bool {
	return len(value) > 0 && string(value) != jsontext.Null
}
