// Package expr evaluates the ${{ … }} expressions in the values of a YAML document.
package expr

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

const opening, closing = "${{", "}}"

// defaultLimit is the limit of a scope that sets none, and of one call of toJSON.
const defaultLimit = 64 * units.MiB

// Template is a value that may hold expressions at any depth.
type Template struct {
	// written is a scalar's own spelling, which Text prefers: 1.10 and 010 stay as they are.
	written string
	limit   units.Size
	render  renderer
}

type renderer func(*output, Variables)

// Has reports whether text holds an expression.
func Has(text string) bool {
	return strings.Contains(text, opening)
}

// IsOne reports whether text is one expression and nothing else.
func IsOne(text string) bool {
	rest, opens := strings.CutPrefix(text, opening)
	return opens && strings.HasSuffix(rest, closing) && expressionEnd(rest) == len(rest)-len(closing)
}

// First returns the first expression in text, with its braces.
func First(text string) string {
	_, rest, _ := strings.Cut(text, opening)
	source, _, _ := strings.Cut(rest, closing)
	return opening + source + closing
}

// Compile checks a node's expressions and reports each bad one. A nil node gives a nil template.
func Compile(node *yamldoc.Node, scope Scope, problems *yamldoc.Problems) *Template {
	if node == nil {
		return nil
	}
	return &Template{written: node.Text, limit: cmp.Or(scope.Limit, defaultLimit), render: compile(node, scope, problems)}
}

// Literal returns the template of a node whose texts are all data. A nil node gives a nil template.
func Literal(node *yamldoc.Node, limit units.Size) *Template {
	if node == nil {
		return nil
	}
	return &Template{written: node.Text, limit: limit, render: constant(node.JSON())}
}

// Written returns a scalar as its file has it. A list, a map and a nil template give the empty string.
func (t *Template) Written() string {
	if t == nil {
		return ""
	}
	return t.written
}

// JSON evaluates the template. A string that is one expression takes that expression's type. A
// nil template gives null.
func (t *Template) JSON(variables Variables) (string, error) {
	if t == nil {
		return jsontext.Null, nil
	}
	out := output{limit: t.limit}
	t.render(&out, variables)
	return out.text.String(), out.err
}

// Holds evaluates a condition. A nil template always holds.
func (t *Template) Holds(variables Variables) (bool, error) {
	if t == nil {
		return true, nil
	}
	value, err := t.JSON(variables)
	if err == nil && value != "true" && value != "false" {
		err = fmt.Errorf("expected true or false, found %.80s", value)
	}
	return value == "true", err
}

// Text evaluates the template to a string as it is, or to anything else as JSON. A nil template
// gives the empty string.
func (t *Template) Text(variables Variables) (string, error) {
	if t == nil {
		return "", nil
	}
	if t.written != "" && !Has(t.written) {
		return t.written, nil
	}
	value, err := t.JSON(variables)
	return asText(value), err
}

func asText(value string) string {
	if strings.HasPrefix(value, `"`) {
		_ = json.Unmarshal([]byte(value), &value)
	}
	return value
}

func constant(value string) renderer {
	return func(out *output, _ Variables) { out.write(value) }
}

func compile(node *yamldoc.Node, scope Scope, problems *yamldoc.Problems) renderer {
	var parts []renderer
	switch {
	case !hasAny(node):
		return constant(node.JSON())
	case node.Kind == yamldoc.List:
		for _, item := range node.Items {
			parts = append(parts, compile(item, scope, problems))
		}
		return func(out *output, variables Variables) {
			out.array(len(parts), func(i int) { parts[i](out, variables) })
		}
	case node.Kind == yamldoc.Map:
		var keys []string
		for _, field := range node.Fields {
			if Has(field.Key.Text) {
				problems.Add(field.Key, "the key %s holds an expression; build the whole map in one ${{ }} instead", field.Key)
			}
			keys, parts = append(keys, field.Key.Text), append(parts, compile(field.Value, scope, problems))
		}
		return func(out *output, variables Variables) {
			out.object(len(keys), func(i int) string { return keys[i] }, func(i int) { parts[i](out, variables) })
		}
	default:
		return interpolate(splitText(node, scope, problems))
	}
}

func hasAny(node *yamldoc.Node) bool {
	return Has(node.Text) || slices.ContainsFunc(node.Items, hasAny) ||
		slices.ContainsFunc(node.Fields, func(field yamldoc.Field) bool { return Has(field.Key.Text) || hasAny(field.Value) })
}

// splitText compiles a string into its expressions and the text between them.
func splitText(node *yamldoc.Node, scope Scope, problems *yamldoc.Problems) []renderer {
	var parts []renderer
	for rest := node.Text; rest != "" && !problems.Full(); {
		before, after, found := strings.Cut(rest, opening)
		if before != "" {
			parts = append(parts, constant(jsontext.Of(before)))
		}
		if !found {
			break
		}
		offset := len(node.Text) - len(after) - len(opening)
		end := expressionEnd(after)
		if end < 0 {
			problems.Add(node.Within(offset), "the expression %.80q has no closing }}", opening+after)
			break
		}
		source := strings.TrimSpace(after[:end])
		if compiled, err := compileExpression(source, scope); errors.Is(err, errNotAdmitted) {
			break
		} else if err != nil {
			problems.Add(node.Within(offset), "bad expression %.200q: %v", source, err)
		} else {
			parts = append(parts, compiled.render)
		}
		rest = after[end+len(closing):]
	}
	return parts
}

func interpolate(parts []renderer) renderer {
	if len(parts) == 1 {
		return parts[0]
	}
	return func(out *output, variables Variables) {
		out.write(`"`)
		for i := 0; i < len(parts) && out.err == nil; i++ {
			piece := output{limit: out.limit, cost: out.cost}
			parts[i](&piece, variables)
			out.cost = piece.cost
			out.fail(piece.err)
			quoted := jsontext.Of(asText(piece.text.String()))
			out.write(quoted[1 : len(quoted)-1])
		}
		out.write(`"`)
	}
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
