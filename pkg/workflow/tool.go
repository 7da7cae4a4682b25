package workflow

import (
	"fmt"
	"reflect"

	"github.com/runmesh/runmesh/pkg/client"
)

// ToolDefinition is a tool, which has one of HTTP, Run, Worker and Workflow.
type ToolDefinition struct {
	// Description is what a model is told.
	Description string `key:"description"`

	HTTP HTTP `key:"http"`
	// Run is a script in the sandbox, with the arguments as JSON on its standard input.
	Run string `key:"run"`
	// Worker is the queue whose workers serve the tool.
	Worker string `key:"worker"`
	// Workflow is the reference of a child run, with the arguments as its input.
	Workflow string `key:"workflow"`

	// Handler is the worker's function, whose types give the schemas that are not set.
	Handler client.Handler
	// InputSchema and OutputSchema are JSON Schemas, such as those of [SchemaOf].
	InputSchema  any `key:"input_schema"`
	OutputSchema any `key:"output_schema"`

	// OnInterrupt is as in [Step].
	OnInterrupt string `key:"on_interrupt"`
	// Sandbox lets the worker use the run's sandbox.
	Sandbox bool `key:"sandbox"`
	// Identity gives an HTTP call or a worker's a token that proves who calls.
	Identity bool `key:"identity"`
}

// resolved returns the tool with what its handler says of it.
func (t ToolDefinition) resolved(name string) (ToolDefinition, error) {
	arguments, result := t.Handler.Types()
	if arguments == nil {
		return t, nil
	}
	if t.Handler.Tool() != name {
		return t, fmt.Errorf("its handler serves the tool %q; give both one name", t.Handler.Tool())
	}
	if t.InputSchema == nil && arguments.Kind() != reflect.Interface {
		t.InputSchema = Schema{of: arguments, arguments: true}
	}
	if t.OutputSchema == nil && result.Kind() != reflect.Interface {
		t.OutputSchema = Schema{of: result}
	}
	return t, nil
}

// HTTP is a request whose reply is the tool's result.
type HTTP struct {
	URL string `key:"url"`
	// Method defaults to POST. The arguments are the JSON body, or the query of a method that has none.
	Method string `key:"method"`
	// Headers take a secret as $NAME.
	Headers map[string]string `key:"headers"`
}

// MCPServer has Command, for a program in the sandbox, or URL. Its tools are named SERVER.TOOL.
type MCPServer struct {
	Command string            `key:"command"`
	Args    []string          `key:"args"`
	Env     map[string]string `key:"env"`

	URL string `key:"url"`
	// Headers take a secret as $NAME.
	Headers map[string]string `key:"headers"`

	// OnInterrupt is as in [Step].
	OnInterrupt string `key:"on_interrupt"`
}
