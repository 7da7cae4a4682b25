package responses

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/model-gateway/internal/compat/dialect"
)

// freeformSchema makes a function of a custom tool, whose input is any text.
const freeformSchema = `{"type":"object","properties":{"input":{"type":"string"}},"required":["input"],"additionalProperties":false}`

// defaultNamespace is the one that OpenAI's tools are in when they name none.
const defaultNamespace = "functions"

type tool struct {
	Type        string          `json:"type"`
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
	Format      struct {
		Syntax     string `json:"syntax"`
		Definition string `json:"definition"`
	} `json:"format"`
	Tools []tool `json:"tools"`
}

// toolbox has what the client calls each tool, by the name that the model knows. A model sees only
// functions, with no namespaces.
type toolbox map[string]clientTool

type clientTool struct {
	namespace, name string
	freeform        bool
}

func (b toolbox) add(call *dialect.Call, t, namespace *tool) error {
	known, description, schema := clientTool{name: t.Name}, t.Description, t.Parameters
	switch {
	case t.Type == "function":
	case t.Type == "custom":
		known.freeform, schema = true, json.RawMessage(freeformSchema)
		description += "\n\nPass the whole text as the string argument `input`."
		if t.Format.Definition != "" {
			description += fmt.Sprintf(" It must match this %s grammar:\n%s", t.Format.Syntax, t.Format.Definition)
		}
	case t.Type == "namespace" && namespace == nil:
		for i := range t.Tools {
			if err := b.add(call, &t.Tools[i], t); err != nil {
				return err
			}
		}
		return nil
	default:
		return dialect.UnknownType("a tool", t.Type, "function, custom or namespace, which the client runs")
	}
	if namespace != nil {
		known.namespace = namespace.Name
	}
	name := flatName(known.namespace, known.name)
	if other, taken := b[name]; taken && other != known {
		return fmt.Errorf("two tools would have the name %.80q; rename one", name)
	} else if taken {
		// A later item of a conversation may define a tool anew.
		call.Prompt.Tools = slices.DeleteFunc(call.Prompt.Tools, func(earlier *gatewayv1.Tool) bool { return earlier.GetName() == name })
	}
	b[name] = known
	return call.AddTool(name, strings.TrimSpace(description), schema)
}

func flatName(namespace, name string) string {
	if namespace == "" || namespace == defaultNamespace {
		return name
	}
	return namespace + "__" + name
}

func freeformArguments(input string) string {
	return jsontext.Object(jsontext.Member{Key: "input", Value: jsontext.Of(input)})
}

// callItem is a call as an item of the output.
type callItem struct {
	// field holds the call's input, which comes in the events whose names start with events.
	field, events string
	item          object
}

func (b toolbox) callItem(id string, call *modelv1.ToolCall) callItem {
	input := dialect.Arguments(call)
	made := callItem{"arguments", "response.function_call_arguments", object{"type": "function_call", "id": "fc_" + id}}
	known, offered := b[call.GetName()]
	if !offered {
		known.name = call.GetName()
	}
	if known.freeform {
		made = callItem{"input", "response.custom_tool_call_input", object{"type": "custom_tool_call", "id": "ctc_" + id}}
		var arguments struct{ Input *string }
		if json.Unmarshal([]byte(input), &arguments) == nil && arguments.Input != nil {
			input = *arguments.Input
		}
	}
	if known.namespace != "" {
		made.item["namespace"] = known.namespace
	}
	made.item["call_id"], made.item["name"], made.item["status"], made.item[made.field] = call.GetId(), known.name, "completed", input
	return made
}
