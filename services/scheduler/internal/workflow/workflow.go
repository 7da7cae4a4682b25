// Package workflow reads a workflow file into a checked definition.
package workflow

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/internal/units"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
	"github.com/runmesh/runmesh/services/scheduler/internal/schema"
)

// Workflow is a definition. It never changes, so runs share it.
type Workflow struct {
	Name        string
	Version     string
	Description string
	Sandbox     Sandbox
	// InputSchema, OutputSchema and Concurrency are nil, and Timeout is 0, when the file has none.
	InputSchema  *schema.Schema
	OutputSchema *schema.Schema
	Concurrency  *Concurrency
	Timeout      time.Duration
	Triggers     []*Trigger

	// Steps is empty in a file that only lends its agents and tools.
	Steps      []*Step
	OnComplete []*Step
	OnError    []*Step
	Finally    []*Step
	// Output is nil when the run's output maps each step's id to its output.
	Output *expr.Template

	// Uses and Children are the references in `uses`, and those of child runs.
	Uses     []string
	Children []string

	agents map[string]*Agent
	tools  map[string]*Tool
}

// Concurrency bounds how many runs with the same key have calls in flight.
type Concurrency struct {
	// Key is nil when it is the workflow's name.
	Key   *expr.Template
	Limit int
}

type concurrencySpec struct {
	Key   *yamldoc.Node `yaml:"key"`
	Limit *int32        `yaml:"limit"`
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
	Schema       string                `yaml:"$schema"`
	Name         string                `yaml:"name"`
	Version      string                `yaml:"version"`
	Description  string                `yaml:"description"`
	InputSchema  *yamldoc.Node         `yaml:"input_schema"`
	OutputSchema *yamldoc.Node         `yaml:"output_schema"`
	Timeout      *timeout              `yaml:"timeout"`
	Retry        *retrySpec            `yaml:"retry"`
	Concurrency  *concurrencySpec      `yaml:"concurrency"`
	Triggers     []*yamldoc.Node       `yaml:"triggers"`
	Sandbox      Sandbox               `yaml:"sandbox"`
	Uses         []string              `yaml:"uses"`
	Agents       map[string]*agentSpec `yaml:"agents"`
	Tools        map[string]*toolSpec  `yaml:"tools"`
	Steps        []*yamldoc.Node       `yaml:"steps"`
	OnComplete   []*yamldoc.Node       `yaml:"on_complete"`
	OnError      []*yamldoc.Node       `yaml:"on_error"`
	Finally      []*yamldoc.Node       `yaml:"finally"`
	Output       *yamldoc.Node         `yaml:"output"`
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
	if lends := len(f.Agents)+len(f.Tools) > 0; !lends && isEmpty(node.Field("steps").Value) {
		problems.Add(node.At("steps"), "the workflow has no steps; add some, like `steps: [{id: hello, run: echo hello}]`")
	}
}

// isEmpty reports whether a key that takes a list is missing or has nothing in it.
func isEmpty(node *yamldoc.Node) bool {
	return node == nil || node.Kind == yamldoc.Null || node.Kind == yamldoc.List && len(node.Items) == 0
}

// Library returns the definition that an entry of `uses` refers to.
type Library func(ref string) (*Workflow, error)

// Parse checks a workflow file. Its error is a *yamldoc.Problems that has every mistake.
//
// With no library, a file that has `uses` is taken at its word for the agents and tools that it
// does not define, and its definition cannot be run.
func Parse(source string, limits config.Limits, library Library) (*Workflow, error) {
	p := &parser{problems: &yamldoc.Problems{}, limits: limits, library: library, usedAgents: map[*Agent]bool{}}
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
	library  Library

	definition *Workflow
	// trusting is set when some of `uses` could not be read, so that no name is known to be wrong.
	trusting bool
	// leafRetry is the file's `retry`.
	leafRetry  *retrySpec
	usedAgents map[*Agent]bool
}

func (p *parser) workflow(root *yamldoc.Node) *Workflow {
	var f file
	yamldoc.Decode(root, &f, p.problems)
	w := &Workflow{
		Name: f.Name, Version: f.Version, Description: f.Description, Sandbox: f.Sandbox, Timeout: f.Timeout.or(0),
		InputSchema: p.schema(f.InputSchema), OutputSchema: p.schema(f.OutputSchema),
		agents: map[string]*Agent{}, tools: map[string]*Tool{},
	}
	p.definition, p.leafRetry = w, f.Retry
	w.Triggers = p.triggers(f.Triggers)
	start := place{variables: []string{"input", "steps", "run"}}
	if spec := f.Concurrency; spec != nil {
		w.Concurrency = &Concurrency{p.text(spec.Key, start), int(p.positive(root.At("concurrency"), "limit", spec.Limit, 1))}
	}
	p.readUses(root.At("uses").Items)
	p.readTools(f.Tools, root.At("tools"))
	p.readAgents(f.Agents, root.At("agents"))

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
	p.checkUnusedAgents(f.Agents)
	return w
}

func (p *parser) schema(node *yamldoc.Node) *schema.Schema {
	if node == nil || node.Kind == yamldoc.Null {
		return nil
	}
	compiled, err := schema.Compile(node.JSON())
	if err != nil {
		p.problems.Add(node, "this is not a valid JSON Schema: %v", err)
	}
	return compiled
}

// positive returns the number at a key of node, or fallback when there is none.
func (p *parser) positive(node *yamldoc.Node, key string, value *int32, fallback int32) int32 {
	if value == nil {
		return fallback
	}
	checkPositive(node, key, value, p.problems)
	return *value
}

func checkPositive(node *yamldoc.Node, key string, value *int32, problems *yamldoc.Problems) {
	if value != nil && *value < 1 {
		problems.Add(node.At(key), "%s must be at least 1, not %s", key, node.At(key))
	}
}

// checkChoice refuses a value that is set and is none of the choices.
func checkChoice(node *yamldoc.Node, key, value string, choices []string, problems *yamldoc.Problems) {
	if value != "" && !slices.Contains(choices, value) {
		problems.Add(node.At(key), "unknown %s %s; %s", key, node.At(key), yamldoc.Hint(value, choices))
	}
}

func (p *parser) template(node *yamldoc.Node, at place) *expr.Template {
	return expr.Compile(node, expr.Scope{Variables: at.variables, CheckMember: at.checkMember, Limit: p.limits.StepOutput}, p.problems)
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

// condition is template for a key that takes true or false and may be left out.
func (p *parser) condition(node *yamldoc.Node, at place) *expr.Template {
	if node == nil {
		return nil
	}
	if text := strings.TrimSpace(node.Text); node.Kind != yamldoc.Bool && !(strings.HasPrefix(text, "${{") && strings.HasSuffix(text, "}}")) {
		p.problems.Add(node, "expected true, false or one expression, found %s; write it like ${{ input.count > 0 }}", node)
		return nil
	}
	trimmed := *node
	trimmed.Text = strings.TrimSpace(node.Text)
	return p.template(&trimmed, at)
}

func refuseExpression(node *yamldoc.Node, where string, problems *yamldoc.Problems) {
	if expr.Has(node.Text) {
		problems.Add(node, "%s holds an expression, which is not allowed in %s", node, where)
	}
}
