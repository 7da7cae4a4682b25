package yamldoc

import (
	"errors"
	"regexp"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"

	"github.com/runmesh/runmesh/services/internal/plaintext"
	"github.com/runmesh/runmesh/services/internal/units"
)

// Limits bound what a document may become.
type Limits struct {
	// Depth is how deeply lists and maps may nest.
	Depth int
	// Expanded is the document's size once its aliases are expanded.
	Expanded units.Size
}

// ReadFile reads an operator's file, such as the server's config, into target. See Decode.
func ReadFile(path string, target any) error {
	text, err := plaintext.Read(path, units.MiB)
	if err != nil {
		return err
	}
	problems := Problems{File: path}
	if root := Parse(text, Limits{Depth: 32, Expanded: 8 * units.MiB}, &problems); root != nil {
		Decode(root, target, &problems)
	}
	return problems.Err()
}

// Parse reads one document. It returns nil when the problems leave nothing more to check.
func Parse(text string, limits Limits, problems *Problems) *Node {
	text = plaintext.Clean(text)
	tree := builder{limits: limits, problems: problems, anchors: map[string]sized{}}
	tokens := lexer.Tokenize(text)
	if deep := firstTooDeep(tokens, limits.Depth); deep != nil {
		tree.refuseDepth(nodeAt(deep))
		return nil
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		reportSyntax(text, err, problems)
		return nil
	}

	var root *Node
	for _, document := range file.Docs {
		if _, directive := document.Body.(*ast.DirectiveNode); directive || document.Body == nil {
			continue
		}
		if root != nil {
			problems.Add(nodeAt(document.Body.GetToken()), "a second document starts here; put each in its own file")
			break
		}
		root = tree.build(document.Body, 0).Node
	}
	switch {
	case tree.refused:
		return nil
	case root == nil:
		return nodeAt(nil)
	default:
		return root
	}
}

// firstTooDeep finds runaway nesting on one line, which would cost the parser quadratic time.
func firstTooDeep(tokens token.Tokens, limit int) *token.Token {
	brackets, dashes := 0, 0
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets--
		}
		if t.Type == token.SequenceEntryType && t.Prev != nil && t.Prev.Position.Line == t.Position.Line {
			dashes++
		} else {
			dashes = 0
		}
		if brackets > limit || dashes > limit {
			return t
		}
	}
	return nil
}

var (
	tabIndent     = regexp.MustCompile(`^[ -]*\t`)
	colonInValue  = regexp.MustCompile(`^[ -]*[^\s:]+: +[^\s"'{\[|>#][^#]*:( |$)`)
	bareTemplate  = regexp.MustCompile(`(^ *[\w-]+: +|[{\[,] *([\w-]+: +)?)[^"'{\[]*\$\{\{`)
	insideBracket = regexp.MustCompile(`(^|[ :-])[{\[]`)
)

// reportSyntax words the parser's error in terms of the slip that usually causes it.
func reportSyntax(text string, err error, problems *Problems) {
	at, message := nodeAt(nil), err.Error()
	if syntax, ok := errors.AsType[yaml.Error](err); ok {
		at, message = nodeAt(syntax.GetToken()), syntax.GetMessage()
	}
	lines := strings.Split(text, "\n")
	switch line := lines[min(at.Line, len(lines))-1]; {
	case tabIndent.MatchString(line):
		message = "this line is indented with a tab; YAML needs spaces"
	case colonInValue.MatchString(line):
		message = `this value holds a ":", which YAML reads as a new key; put the value in quotes`
	case bareTemplate.MatchString(line) && insideBracket.MatchString(line):
		message += "; inside [ ] or { }, put a value with ${{ }} in quotes"
	}
	problems.Add(at, "%s", message)
}

func nodeAt(t *token.Token) *Node {
	if t == nil || t.Position == nil {
		return &Node{Position: Position{1, 1}}
	}
	return &Node{Position: Position{max(t.Position.Line, 1), max(t.Position.Column, 1)}}
}
