// Package expr evaluates the ${{ … }} expressions in the values of a YAML document.
package expr

import (
	"encoding/json"
	"strings"

	"github.com/runmesh/runmesh/services/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

const opening, closing = "${{", "}}"

// Template is a value that may hold expressions at any depth.
type Template struct {
	// written is a scalar's own spelling, which Text prefers: 1.10 and 010 stay as they are.
	written string
	render  func(Variables) (string, error)
}

// Has reports whether text holds an expression.
func Has(text string) bool {
	return strings.Contains(text, opening)
}

// First returns the first expression in text, with its braces.
func First(text string) string {
	_, rest, _ := strings.Cut(text, opening)
	source, _, _ := strings.Cut(rest, closing)
	return opening + source + closing
}

// Compile checks a node's expressions and reports each bad one. A nil node gives a nil template.
func Compile(node *yamldoc.Node, scope Scope, problems *yamldoc.Problems) *Template {
	switch {
	case node == nil:
		return nil
	case node.Kind == yamldoc.List:
		return compileAll(node.Items, scope, problems, func(values []string) string { return jsontext.Array(values...) })
	case node.Kind == yamldoc.Map:
		return compileMap(node, scope, problems)
	case Has(node.Text):
		return compileText(node, scope, problems)
	}
	template := constant(node.JSON())
	template.written = node.Text
	return template
}

// JSON evaluates the template. A string that is one expression takes that expression's type.
func (t *Template) JSON(variables Variables) (string, error) {
	return t.render(variables)
}

// Text evaluates the template to a string as it is, or to anything else as JSON. A nil template
// gives the empty string.
func (t *Template) Text(variables Variables) (string, error) {
	if t == nil {
		return "", nil
	}
	if t.written != "" {
		return t.written, nil
	}
	value, err := t.render(variables)
	return asText(value), err
}

func asText(value string) string {
	if strings.HasPrefix(value, `"`) {
		_ = json.Unmarshal([]byte(value), &value)
	}
	return value
}

func constant(value string) *Template {
	return &Template{render: func(Variables) (string, error) { return value, nil }}
}

// combine evaluates parts in order and joins their JSON.
func combine(parts []*Template, join func(values []string) string) *Template {
	return &Template{render: func(variables Variables) (string, error) {
		values := make([]string, len(parts))
		for i, part := range parts {
			var err error
			if values[i], err = part.render(variables); err != nil {
				return "", err
			}
		}
		return join(values), nil
	}}
}

func compileAll(nodes []*yamldoc.Node, scope Scope, problems *yamldoc.Problems, join func([]string) string) *Template {
	parts := make([]*Template, len(nodes))
	for i, node := range nodes {
		parts[i] = Compile(node, scope, problems)
	}
	return combine(parts, join)
}

func compileMap(node *yamldoc.Node, scope Scope, problems *yamldoc.Problems) *Template {
	keys, nodes := make([]string, len(node.Fields)), make([]*yamldoc.Node, len(node.Fields))
	for i, field := range node.Fields {
		keys[i], nodes[i] = field.Key.Text, field.Value
		if Has(keys[i]) {
			problems.Add(field.Key, "the key %s holds an expression; build the whole map in one ${{ }} instead", field.Key)
		}
	}
	return compileAll(nodes, scope, problems, func(values []string) string {
		members := make([]jsontext.Member, len(values))
		for i, value := range values {
			members[i] = jsontext.Member{Key: keys[i], Value: value}
		}
		return jsontext.Object(members...)
	})
}

func compileText(node *yamldoc.Node, scope Scope, problems *yamldoc.Problems) *Template {
	var parts []*Template
	for rest := node.Text; rest != ""; {
		before, after, found := strings.Cut(rest, opening)
		if before != "" {
			parts = append(parts, constant(jsontext.Of(before)))
		}
		if !found {
			break
		}
		end := expressionEnd(after)
		if end < 0 {
			problems.Add(node, "the expression %.80q has no closing }}", opening+after)
			break
		}
		source := strings.TrimSpace(after[:end])
		if compiled, err := compileExpression(source, scope); err != nil {
			problems.Add(node, "bad expression %.200q: %v", source, err)
		} else {
			parts = append(parts, &Template{render: compiled.evaluate})
		}
		rest = after[end+len(closing):]
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return combine(parts, func(values []string) string {
		var text strings.Builder
		for _, value := range values {
			text.WriteString(asText(value))
		}
		return jsontext.Of(text.String())
	})
}

// expressionEnd finds the }} that closes an expression, passing over CEL's strings and maps.
func expressionEnd(text string) int {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"' || c == '\'':
			i = stringEnd(text, i)
		case c == '{':
			depth++
		case c == '}' && depth > 0:
			depth--
		case strings.HasPrefix(text[i:], closing):
			return i
		}
	}
	// A quote or a brace is unbalanced, and CEL will say which.
	return strings.Index(text, closing)
}

// stringEnd returns the index of the last character of the CEL string that opens at start.
func stringEnd(text string, start int) int {
	quote := text[start : start+1]
	if triple := strings.Repeat(quote, 3); strings.HasPrefix(text[start:], triple) {
		quote = triple
	}
	raw := start > 0 && (text[start-1] == 'r' || text[start-1] == 'R')
	for i := start + len(quote); i < len(text); i++ {
		if strings.HasPrefix(text[i:], quote) {
			return i + len(quote) - 1
		}
		if text[i] == '\\' && !raw {
			i++
		}
	}
	return len(text)
}
