package anthropic

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

// argumentName matches the names that the API takes for a tool's top-level properties.
var argumentName = regexp.MustCompile(`^[\w.-]{1,64}$`)

type tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	InputSchema json.RawMessage `json:"input_schema"`
	Cache       *cacheControl   `json:"cache_control,omitempty"`
}

type toolChoice struct {
	Type    string `json:"type"`
	Name    string `json:"name,omitempty"`
	OneCall bool   `json:"disable_parallel_tool_use,omitempty"`
}

func (b *body) setTools(tools []*gatewayv1.Tool, options *gatewayv1.Options) {
	for _, t := range tools {
		b.Tools = append(b.Tools, tool{Name: t.GetName(), Description: t.GetDescription(), InputSchema: inputSchema(t)})
	}
	oneCall := options.ParallelToolCalls != nil && !options.GetParallelToolCalls()
	switch choice := options.GetToolChoice(); {
	case b.Tools == nil:
	case choice == gatewayv1.ToolChoice_TOOL_CHOICE_NONE:
		b.ToolChoice = toolChoice{Type: "none"}
	case choice == gatewayv1.ToolChoice_TOOL_CHOICE_REQUIRED && options.GetRequiredTool() != "":
		b.ToolChoice = toolChoice{"tool", options.GetRequiredTool(), oneCall}
	case choice == gatewayv1.ToolChoice_TOOL_CHOICE_REQUIRED:
		b.ToolChoice = toolChoice{Type: "any", OneCall: oneCall}
	case oneCall:
		b.ToolChoice = toolChoice{Type: "auto", OneCall: true}
	}
}

// inputSchema keeps all of a tool's schema that the API takes, and describes the rest.
func inputSchema(t *gatewayv1.Tool) json.RawMessage {
	root := provider.KeywordsOf(provider.EditSchema(string(provider.ObjectSchema(t)), modernize))
	var plain, odd provider.Keywords
	for _, property := range provider.KeywordsOf(root.Get("properties")) {
		if argumentName.MatchString(property.Key) {
			plain = append(plain, property)
		} else {
			odd = append(odd, property)
		}
	}
	if odd != nil {
		root.Set("properties", odd.String())
		root.Describe(func(keyword, _ string) bool { return keyword == "properties" })
		root.Set("properties", plain.String())
		root.Delete("additionalProperties")
	}
	return json.RawMessage(root.String())
}

// modernize mends what earlier drafts allow, because the API checks a schema against draft 2020-12.
func modernize(k *provider.Keywords) {
	k.Delete("$schema")
	if strings.HasPrefix(k.Get("items"), "[") {
		k.Rename("items", "prefixItems")
		k.Rename("additionalItems", "items")
	}
	k.Describe(func(keyword, value string) bool {
		return slices.Contains([]string{"required", "exclusiveMinimum", "exclusiveMaximum"}, keyword) &&
			(value == "true" || value == "false" || value == jsontext.Null)
	})
}
