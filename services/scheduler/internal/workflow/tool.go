package workflow

import (
	"maps"
	"slices"
	"sync"

	"github.com/runmesh/runmesh/services/internal/yamldoc"
	"github.com/runmesh/runmesh/services/scheduler/internal/schema"
)

// RunCode is the name of the built-in tool that runs a program in the sandbox.
const RunCode = "run_code"

// Tool is something that an agent may call.
type Tool struct {
	Name        string
	Description string
	Input       *schema.Schema
}

var builtins = sync.OnceValue(func() map[string]*Tool {
	return map[string]*Tool{
		RunCode: builtin(RunCode,
			"Runs a program in a Linux sandbox, and returns its stdout, stderr and exit_code. "+
				"It starts in the working folder, whose files last from call to call; variables do not. "+
				"Print what you need to see. Files written to the folder $RUNMESH_OUTPUT are handed to the user.",
			`{"type":"object","properties":{`+
				`"language":{"type":"string","enum":["python","bash"],"description":"The program's language."},`+
				`"code":{"type":"string","description":"The whole program."}},"required":["language","code"]}`),
	}
})

func builtin(name, description, input string) *Tool {
	compiled, err := schema.Compile(input)
	if err != nil {
		panic(err)
	}
	return &Tool{name, description, compiled}
}

// tools resolves the names in an agent's `tools`.
func (p *parser) tools(names []*yamldoc.Node) []*Tool {
	var tools []*Tool
	for _, name := range names {
		switch tool := builtins()[name.Text]; {
		case tool == nil:
			p.problems.Add(name, "unknown tool %s; %s", name, yamldoc.Hint(name.Text, slices.Sorted(maps.Keys(builtins()))))
		case !slices.Contains(tools, tool):
			tools = append(tools, tool)
		}
	}
	return tools
}
