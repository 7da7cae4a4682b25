package script

import (
	"fmt"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

const fileLimit = units.MiB

var scope = expr.Scope{Variables: []string{"results", "prompt", "system"}}

// models is a script: each model's turns, by the model's name.
type models map[string][]turn

type turn struct {
	Thinking *yamldoc.Node `yaml:"thinking"`
	Text     *yamldoc.Node `yaml:"text"`
	Calls    []call        `yaml:"calls"`
	// Delay is the pause between streamed words.
	Delay units.Duration `yaml:"delay"`

	thinking, text value
}

type call struct {
	Tool string        `yaml:"tool"`
	With *yamldoc.Node `yaml:"with"`

	with value
}

// value is a template with its place in the file. The zero value is one that was left out.
type value struct {
	at       yamldoc.Position
	template *expr.Template
}

func parse(path, text string) (models, error) {
	var script models
	problems := yamldoc.Problems{File: path}
	if root := yamldoc.Parse(text, yamldoc.Limits{Depth: 32, Expanded: 8 * fileLimit}, &problems); root != nil {
		yamldoc.Decode(root, &script, &problems)
	}
	return script, problems.Err()
}

func (m *models) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	if len(*m) == 0 {
		problems.Add(node, `the script has no models; write one like "helper: [{text: Hello.}]"`)
	}
	for _, model := range node.Fields {
		if model.Value.Kind == yamldoc.Null || model.Value.Kind == yamldoc.List && len(model.Value.Items) == 0 {
			problems.Add(model.Key, "the model %s has no turns; list them like [{text: Hello.}]", model.Key)
		}
	}
}

func (t *turn) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	t.thinking, t.text = compile(t.Thinking, problems), compile(t.Text, problems)
	if t.text.template == nil && len(t.Calls) == 0 {
		problems.Add(node, `a turn needs "text", "calls" or both`)
	}
}

func (c *call) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	if c.Tool == "" {
		problems.Add(node, `a call needs a "tool"`)
	}
	c.with = compile(c.With, problems)
	if c.with.template != nil && c.With.Kind != yamldoc.Map && !expr.Has(c.With.Text) {
		problems.Add(c.With, "expected a map of the tool's arguments, found %s", c.With)
	}
}

func compile(node *yamldoc.Node, problems *yamldoc.Problems) value {
	if node == nil || node.Kind == yamldoc.Null {
		return value{}
	}
	return value{node.Position, expr.Compile(node, scope, problems)}
}

// render returns a string as it is, and anything else as JSON.
func (v value) render(variables expr.Variables) (string, error) {
	text, err := v.template.Text(variables)
	if err != nil {
		return "", fmt.Errorf("%d:%d: %w", v.at.Line, v.at.Column, err)
	}
	return text, nil
}
