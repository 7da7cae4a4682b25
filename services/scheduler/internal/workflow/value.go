package workflow

import (
	"slices"
	"strings"

	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
	"github.com/runmesh/runmesh/services/scheduler/internal/schema"
)

// template compiles a value that may hold expressions. A nil node gives nil.
func (p *parser) template(node *yamldoc.Node, at place) *expr.Template {
	return p.compile(node, expr.Scope{Variables: at.variables, CheckMember: at.checkMember})
}

func (p *parser) compile(node *yamldoc.Node, scope expr.Scope) *expr.Template {
	if p.literal {
		return expr.Literal(node, p.limits.StepOutput)
	}
	if node == nil || !p.spend(node, len(node.Text)) {
		return nil
	}
	scope.Limit = p.limits.StepOutput
	scope.Admit = func(parts int) bool { return p.spend(node, expressionWeight+parts*partWeight) }
	return expr.Compile(node, scope, p.problems)
}

// text is template for a key that takes text and may be left out.
func (p *parser) text(node *yamldoc.Node, at place) *expr.Template {
	if isBlank(node) {
		return nil
	}
	if !node.IsScalar() {
		p.problems.Add(node, "expected text, found %s; put text that starts with { or [, or that holds \": \", in quotes", node)
		return nil
	}
	return p.template(node, at)
}

// requiredText is text for a key of node that must be there.
func (p *parser) requiredText(node *yamldoc.Node, key string, at place) *expr.Template {
	value := node.Field(key).Value
	if isBlank(value) && isMap(node) {
		p.problems.Add(node.At(key), "this needs text for `%s:`", key)
	}
	return p.text(value, at)
}

// condition is template for a key that takes true or false and may be left out.
func (p *parser) condition(node *yamldoc.Node, at place) *expr.Template {
	if node == nil {
		return nil
	}
	if node.Kind != yamldoc.Bool && !expr.IsOne(strings.TrimSpace(node.Text)) {
		p.problems.Add(node, "expected true, false or one expression, found %s; write it like ${{ input.count > 0 }}", node)
		return nil
	}
	trimmed := *node
	trimmed.Text = strings.TrimSpace(node.Text)
	return p.template(&trimmed, at)
}

// schema compiles a JSON Schema that may be left out.
func (p *parser) schema(node *yamldoc.Node) *schema.Schema {
	if isBlank(node) {
		return nil
	}
	compiled, seen := p.schemas[node]
	if seen || !p.spend(node, 0) {
		return compiled
	}
	compiled, err := schema.Compile(node.JSON())
	if err != nil {
		p.problems.Add(node, "this is not a valid JSON Schema: %v", err)
	} else {
		p.spend(node, compiled.Weight)
	}
	p.schemas[node] = compiled
	return compiled
}

// items returns what is spelled out of a list that may be an expression, or be left out.
func (p *parser) items(node *yamldoc.Node, what string) []*yamldoc.Node {
	if isBlank(node) {
		return nil
	}
	if node.Kind != yamldoc.List && !expr.Has(node.Text) {
		p.problems.Add(node, "expected a list of %s or an expression, found %s", what, node)
	}
	return node.Items
}

// checkString checks a part of a template that must come out as text, and may be left out.
func (p *parser) checkString(node *yamldoc.Node) {
	if !isBlank(node) && node.Kind != yamldoc.String {
		p.problems.Add(node, "expected text, found %s; put it in quotes", node)
	}
}

// listAt returns the items of the list at a key, and none when there is no such list.
func listAt(node *yamldoc.Node, key string) []*yamldoc.Node {
	if list := node.Field(key).Value; list != nil {
		return list.Items
	}
	return nil
}

// isBlank reports whether a key is missing or has no value.
func isBlank(node *yamldoc.Node) bool {
	return node == nil || node.Kind == yamldoc.Null
}

// isEmpty is isBlank for a key that takes a list.
func isEmpty(node *yamldoc.Node) bool {
	return isBlank(node) || node.Kind == yamldoc.List && len(node.Items) == 0
}

// isMap reports whether a node can be read as a map. Decoding has reported one that cannot.
func isMap(node *yamldoc.Node) bool {
	return node.Kind == yamldoc.Map || node.Kind == yamldoc.Null
}

// given returns those of some keys that have a value in a map.
func given(node *yamldoc.Node, keys []string) []string {
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return isBlank(node.Field(key).Value) })
}

func refuseExpression(node *yamldoc.Node, where string, problems *yamldoc.Problems) {
	if node != nil && expr.Has(node.Text) {
		problems.Add(node, "%s holds an expression, which is not allowed in %s", node, where)
	}
}
