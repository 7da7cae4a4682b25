// Package workflow reads a workflow file into a checked definition.
package workflow

import (
	"regexp"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/internal/units"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// Workflow is a definition. It never changes, so runs share it.
type Workflow struct {
	Name        string
	Version     string
	Description string
	Sandbox     Sandbox
	Steps       []*Step
	// Output is nil when the run's output maps each step's id to its output.
	Output *expr.Template
}

// Sandbox is what a workflow asks of its runs' sandboxes.
type Sandbox struct {
	Provider string            `yaml:"provider"`
	Env      map[string]string `yaml:"env"`
}

// CheckYAML implements yamldoc.Checker.
func (s *Sandbox) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	refuseExpression(node.At("provider"), "a provider's name", problems)
	for _, variable := range node.At("env").Fields {
		if _, ok := s.Env[variable.Key.Text]; ok {
			checkVariableName(variable.Key, problems)
			refuseExpression(variable.Value, "the sandbox's env; set it in a step's env", problems)
		}
	}
}

// file is the top level as it is written.
type file struct {
	Name        string                `yaml:"name"`
	Version     string                `yaml:"version"`
	Description string                `yaml:"description"`
	Sandbox     Sandbox               `yaml:"sandbox"`
	Agents      map[string]*agentSpec `yaml:"agents"`
	Steps       []*yamldoc.Node       `yaml:"steps"`
	Output      *yamldoc.Node         `yaml:"output"`
}

var (
	namePattern    = regexp.MustCompile(`^[a-z0-9_-]{1,128}$`)
	versionPattern = regexp.MustCompile(`^[^\s@/]{0,60}$`)
)

const longestDescription = 8 * units.KiB

// CheckYAML implements yamldoc.Checker.
func (f *file) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	switch name := node.Field("name").Value; {
	case name == nil || name.Kind == yamldoc.Null:
		problems.Add(node, "the workflow has no name; add one, like `name: triage`")
	case name.IsScalar() && !namePattern.MatchString(f.Name):
		problems.Add(name, "the name %s must be 1 to 128 of a-z, 0-9, _ and -", name)
	}
	if !versionPattern.MatchString(f.Version) {
		problems.Add(node.At("version"), "the version %s must be at most 60 characters, with no space, @ or /", node.At("version"))
	}
	if units.Size(len(f.Description)) > longestDescription {
		problems.Add(node.At("description"), "the description is over %s", longestDescription)
	}
	if steps := node.Field("steps").Value; steps == nil || steps.Kind == yamldoc.Null || steps.Kind == yamldoc.List && len(f.Steps) == 0 {
		problems.Add(node.At("steps"), "the workflow has no steps; add some, like `steps: [{id: hello, run: echo hello}]`")
	}
}

// Parse checks a workflow file. Its error is a *yamldoc.Problems that has every mistake.
func Parse(source string, limits config.Limits) (*Workflow, error) {
	p := &parser{problems: &yamldoc.Problems{}, limits: limits}
	if units.Size(len(source)) > limits.WorkflowSource {
		start := &yamldoc.Node{Position: yamldoc.Position{Line: 1, Column: 1}}
		p.problems.Add(start, "%v", config.TooLarge("the workflow", "workflow_source", limits.WorkflowSource))
		return nil, p.problems
	}
	root := yamldoc.Parse(source, yamldoc.Limits{Depth: limits.WorkflowNesting, Expanded: limits.WorkflowExpanded}, p.problems)
	if root == nil {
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
	agents   map[string]*agentSpec
}

func (p *parser) workflow(root *yamldoc.Node) *Workflow {
	var f file
	yamldoc.Decode(root, &f, p.problems)
	p.readAgents(f.Agents, root.At("agents"))
	steps, end := p.list(f.Steps)
	p.checkUnusedAgents(end)
	return &Workflow{
		Name: f.Name, Version: f.Version, Description: f.Description, Sandbox: f.Sandbox,
		Steps: steps, Output: p.template(f.Output, end),
	}
}

func (p *parser) template(node *yamldoc.Node, at place) *expr.Template {
	return expr.Compile(node, expr.Scope{Variables: variables, CheckMember: at.checkMember, Limit: p.limits.StepOutput}, p.problems)
}

// text is template for a key that takes text and may be left out.
func (p *parser) text(node *yamldoc.Node, at place) *expr.Template {
	if node == nil || node.Kind == yamldoc.Null {
		return nil
	}
	if !node.IsScalar() {
		p.problems.Add(node, "expected text, found %s; put text that starts with { or [, or that holds \": \", in quotes", node)
	}
	return p.template(node, at)
}

func refuseExpression(node *yamldoc.Node, where string, problems *yamldoc.Problems) {
	if expr.Has(node.Text) {
		problems.Add(node, "%s holds an expression, which is not allowed in %s", node, where)
	}
}
