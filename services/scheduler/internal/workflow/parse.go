package workflow

import (
	"math"
	"slices"
	"strings"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
	"github.com/runmesh/runmesh/services/scheduler/internal/schema"
)

// Library returns the definition that an entry of `uses` refers to.
type Library func(ref string) (*Workflow, error)

// Parse checks a workflow file. Its error is a *yamldoc.Problems that has every mistake.
//
// With no library, a file that has `uses` is taken at its word for the agents and tools that it
// does not define, and its definition cannot be run.
func Parse(source string, limits config.Limits, library Library) (*Workflow, error) {
	return parse(source, limits, library, false)
}

// ParseStored is Parse for a file that was accepted before: perhaps under higher limits, by a build
// with other patterns, or as one of them.
func ParseStored(source string, limits config.Limits, library Library) (*Workflow, error) {
	limits.WorkflowSource, limits.WorkflowNesting, limits.WorkflowExpanded, limits.Items = math.MaxInt64, math.MaxInt, math.MaxInt64, math.MaxInt
	return parse(source, limits, library, true)
}

func parse(source string, limits config.Limits, library Library, stored bool) (*Workflow, error) {
	p := &parser{
		problems: &yamldoc.Problems{}, limits: limits, library: library, stored: stored, room: limits.WorkflowExpanded,
		faulty: map[*Agent]bool{}, schemas: map[*yamldoc.Node]*schema.Schema{},
	}
	if units.Size(len(source)) > limits.WorkflowSource {
		start := &yamldoc.Node{Position: yamldoc.Position{Line: 1, Column: 1}}
		p.problems.Add(start, "%v", config.TooLarge("the workflow", "workflow_source", limits.WorkflowSource))
		return nil, p.problems
	}
	root := yamldoc.Parse(source, yamldoc.Limits{
		Depth: limits.WorkflowNesting, DepthKey: "limits.workflow_nesting", Expanded: limits.WorkflowExpanded, ExpandedKey: "limits.workflow_expanded",
	}, p.problems)
	if root == nil {
		return nil, p.problems.Err()
	}
	if root.Kind == yamldoc.Null {
		p.problems.Add(root, "the file is empty; a workflow needs a name and steps")
		return nil, p.problems.Err()
	}
	definition := p.workflow(root)
	if err := p.problems.Err(); err != nil {
		return nil, err
	}
	return definition, nil
}

// parser goes on after each mistake, so that one pass finds them all.
type parser struct {
	problems *yamldoc.Problems
	limits   config.Limits
	library  Library
	stored   bool
	// literal is set for a step that a program wrote, in which no text is an expression.
	literal bool
	// room is what is left of the limit on the expanded workflow. See spend.
	room units.Size

	definition *Workflow
	// trusting is set when some of `uses` could not be read, so that no name is known to be wrong.
	trusting bool
	// leafRetry is the file's `retry`.
	leafRetry *retrySpec
	// faulty has the agents with mistakes, which each step that uses them would report again in other words.
	faulty  map[*Agent]bool
	schemas map[*yamldoc.Node]*schema.Schema
}

func (p *parser) workflow(root *yamldoc.Node) *Workflow {
	var f file
	yamldoc.Decode(root, &f, p.problems)
	if strings.HasPrefix(f.Name, PatternPrefix) && !p.stored {
		p.problems.Add(root.At("name"), "names that start with %q are kept for the ready-made patterns; choose another", PatternPrefix)
	}
	w := &Workflow{
		Name: f.Name, Version: f.Version, Description: f.Description, Sandbox: f.Sandbox, Timeout: f.Timeout.value(), Budget: f.Budget,
		InputSchema: p.schema(f.InputSchema), OutputSchema: p.schema(f.OutputSchema),
		agents: map[string]*Agent{}, tools: map[string]*Tool{}, servers: map[string]*Server{},
	}
	p.definition, p.leafRetry = w, f.Retry
	w.Triggers = p.triggers(f.Triggers)
	start := place{variables: []string{"input", "steps", "run"}}
	if spec := f.Concurrency; spec != nil {
		w.Concurrency = &Concurrency{p.text(spec.Key, start), int(spec.Limit)}
	}
	p.readUses(root.At("uses").Items)
	p.readServers(f.MCP, root.Entries("mcp"))
	p.readTools(f.Tools, root.Entries("tools"))
	p.readRoles(root)
	p.readAgents(f.Agents, root.Entries("agents"))

	var end place
	w.Steps, end = p.list(f.Steps, start, inSequence)
	w.Output = p.template(f.Output, end)
	w.OnComplete, _ = p.list(f.OnComplete, end, inSequence)
	w.OnError, _ = p.list(f.OnError, end.with("error"), inSequence)
	w.Finally, _ = p.list(f.Finally, end.with("error"), inSequence)
	for _, step := range f.Steps {
		if id := step.At("id"); slices.Contains([]string{"on_complete", "on_error", "finally"}, id.Text) && root.Field(id.Text).Key != nil {
			p.problems.Add(id, "the id %s would give this step the path of the handler; choose another", id)
		}
	}
	w.Redaction = p.redaction(f.Redact, root.At("redact"))
	slices.Sort(w.Children)
	w.Children = slices.Compact(w.Children)
	return w
}

// What the parts of a workflow count for, beside their text. They are far larger compiled than written.
const (
	stepWeight       = 64
	expressionWeight = 192
	partWeight       = 32
)

// spend counts something that is about to be compiled against the limit on the expanded workflow,
// and reports whether to go on. A small file can ask for much: through aliases, and because an
// agent's expressions and the file's retry are compiled for each step.
func (p *parser) spend(at *yamldoc.Node, weight int) bool {
	if p.room < 0 || p.problems.Full() {
		return false
	}
	if p.room -= units.Size(weight); p.room < 0 {
		p.problems.Add(at, "%v; it has too many steps, expressions or schemas, so move some to a child workflow",
			config.TooLarge("once it is expanded, the workflow", "workflow_expanded", p.limits.WorkflowExpanded))
	}
	return p.room >= 0
}
