package yamldoc

import (
	"errors"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

// The parser follows YAML 1.1 in two things: it refuses the directive of 1.2, and it breaks lines
// at three Unicode characters. Those are hidden from it behind noncharacters.
var (
	versionDirective = regexp.MustCompile(`(?m)\A((?:(?:#.*)?\n)*%YAML +1\.)2\b`)
	hideBreaks       = strings.NewReplacer("\u0085", "\ufdd0", "\u2028", "\ufdd1", "\u2029", "\ufdd2")
	showBreaks       = strings.NewReplacer("\ufdd0", "\u0085", "\ufdd1", "\u2028", "\ufdd2", "\u2029")
)

// readYAML returns the syntax tree of a text's one document, or nil after a mistake in its syntax.
func readYAML(text string, limits Limits, problems *Problems) *yaml.Node {
	hidden := hideBreaks.Replace(text)
	decoder := yaml.NewDecoder(strings.NewReader(versionDirective.ReplaceAllString(hidden, "${1}1")))
	var root *yaml.Node
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return &yaml.Node{Kind: yaml.ScalarNode}
		case errors.Is(err, io.EOF):
			if hidden != text {
				restoreBreaks(root)
			}
			return root
		case err != nil:
			reportSyntax(text, err, limits, problems)
			return nil
		}
		switch body := document.Content[0]; {
		case body.Kind == yaml.ScalarNode && body.Value == "":
		case root == nil:
			root = body
		default:
			problems.Add(nodeAt(body), "a second document starts here; put each in its own file")
			return root
		}
	}
}

func restoreBreaks(node *yaml.Node) {
	node.Value = showBreaks.Replace(node.Value)
	for _, child := range node.Content {
		restoreBreaks(child)
	}
}

var (
	tabIndent    = regexp.MustCompile(`^[ -]*\t`)
	oddSpace     = regexp.MustCompile(`(^ *|[:-])[\x{a0}\x{2000}-\x{200b}\x{202f}\x{3000}]`)
	colonInValue = regexp.MustCompile(`^[ -]*[^\s:{\[]+: +[^\s"'{\[|>#][^#]*:( |$)`)
	bareTemplate = regexp.MustCompile(`(^|[\s,])[^"']*\$\{\{`)
)

// reportSyntax words the parser's error in terms of the slip that usually causes it.
func reportSyntax(text string, err error, limits Limits, problems *Problems) {
	failure, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		failure = &yaml.LoadError{Message: err.Error()}
	}
	lines := strings.Split(text, "\n")
	mark, message := failure.Mark, failure.Message
	if strings.Contains(message, "expected ':'") {
		mark = failure.ContextMark
	}
	if mark.Line == 0 {
		before := text[:min(mark.Index, len(text))]
		mark.Line = strings.Count(before, "\n") + 1
		mark.Column = len([]rune(before[strings.LastIndexByte(before, '\n')+1:])) + 1
	}
	// The end of a text with no last line break is on a line that the text does not have.
	index := min(mark.Line, len(lines)) - 1
	switch line := lines[index]; {
	case strings.Contains(message, "exceeded max depth"):
		message = limits.tooDeep()
	case tabIndent.MatchString(line):
		message = "this line is indented with a tab; YAML needs spaces"
	case strings.HasPrefix(line, "```"):
		message = "this line is a Markdown code fence; remove it"
	case oddSpace.MatchString(line), index > 0 && oddSpace.MatchString(lines[index-1]):
		message = "this line, or the one above, holds a no-break or other special space, as text copied from a page may; type a plain one"
	case strings.HasPrefix(message, "unknown anchor"):
		message += "; put text that starts with * in quotes"
	case colonInValue.MatchString(line):
		message = `this value holds a ":", which YAML reads as a new key; put the value in quotes`
	case strings.Contains(message, "expected ','") && bareTemplate.MatchString(line):
		message += "; inside [ ] or { }, put a value with ${{ }} in quotes"
	case strings.Contains(message, "end of stream"), strings.Contains(message, "expected ','") && mark.Line != failure.ContextMark.Line:
		mark, message = failure.ContextMark, "the quote or bracket that opens here is never closed, or a comma is missing inside it"
	case strings.Contains(message, "did not find expected key"), strings.Contains(message, "did not find expected '-'"):
		message += "; line this up with its neighbours, and quote a value that holds a quote"
	}
	problems.Add(nodeAt(&yaml.Node{Line: mark.Line, Column: mark.Column}), "%s", message)
}
