// Package yamldoc reads YAML 1.2 and JSON documents, and reports each mistake with its place.
package yamldoc

import (
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/runmesh/runmesh/internal/jsontext"
)

// Kind is the type of a node, by YAML 1.2's core schema.
type Kind int

// The kinds of node.
const (
	Null Kind = iota
	Bool
	Number
	String
	List
	Map
)

// Position is a place in a document. Both numbers count from 1.
type Position struct {
	Line   int
	Column int
}

// Node is a value in a document, with its aliases resolved.
type Node struct {
	Position
	Kind Kind
	// Text is a scalar as it was written, so the number 1.10 is "1.10".
	Text   string
	Items  []*Node
	Fields []Field

	// block is the rest of the document from a scalar's first line, when that is written with | or >.
	block []string
}

// Within returns the place of a byte of Text, in a scalar that is written as a block. In any other
// it returns the scalar's own place.
func (n *Node) Within(offset int) *Node {
	// Folding moves text between lines, so the place is found by counting what stands there.
	_, size := utf8.DecodeRuneInString(n.Text[offset:])
	mark := n.Text[offset : offset+size]
	skip := strings.Count(n.Text[:offset], mark)
	for i, line := range n.block {
		if here := strings.Count(line, mark); skip >= here {
			skip -= here
			continue
		}
		before := strings.Join(strings.Split(line, mark)[:skip+1], mark)
		return &Node{Position: Position{n.Line + 1 + i, utf8.RuneCountInString(before) + 1}}
	}
	return n
}

// Field is one entry of a map.
type Field struct {
	Key   *Node
	Value *Node
}

// Field returns a map's entry for a key. Both its nodes are nil when there is none.
func (n *Node) Field(key string) Field {
	for _, field := range n.Fields {
		if field.Key.Text == key {
			return field
		}
	}
	return Field{}
}

// At returns the value at a path of keys, or else the last node on the way there. It is the
// place at which to report a problem with that value.
func (n *Node) At(path ...string) *Node {
	for _, key := range path {
		next := n.Field(key).Value
		if next == nil {
			break
		}
		n = next
	}
	return n
}

// Entries returns the fields of the map at a key, and none when there is no such map.
func (n *Node) Entries(key string) []Field {
	if value := n.Field(key).Value; value != nil {
		return value.Fields
	}
	return nil
}

// Without returns a copy of a map that lacks a key.
func (n *Node) Without(key string) *Node {
	rest := *n
	rest.Fields = slices.DeleteFunc(slices.Clone(n.Fields), func(field Field) bool { return field.Key.Text == key })
	return &rest
}

// IsScalar reports whether the node has a Text that can stand for a string.
func (n *Node) IsScalar() bool {
	return n.Kind == Bool || n.Kind == Number || n.Kind == String
}

// JSON returns the node as JSON text.
func (n *Node) JSON() string {
	switch n.Kind {
	case Bool:
		return strings.ToLower(n.Text)
	case Number:
		return jsonNumber(n.Text)
	case String:
		return jsontext.Of(n.Text)
	case List:
		items := make([]string, len(n.Items))
		for i, item := range n.Items {
			items[i] = item.JSON()
		}
		return jsontext.Array(items...)
	case Map:
		members := make([]jsontext.Member, len(n.Fields))
		for i, field := range n.Fields {
			members[i] = jsontext.Member{Key: field.Key.Text, Value: field.Value.JSON()}
		}
		return jsontext.Object(members...)
	default:
		return jsontext.Null
	}
}

// String describes the node for an error message.
func (n *Node) String() string {
	switch n.Kind {
	case Null:
		return "nothing"
	case List:
		return "a list"
	case Map:
		return "a map"
	default:
		return fmt.Sprintf("%.80q", n.Text)
	}
}

var (
	decimalPattern = regexp.MustCompile(`^([-+]?)(?:(\d+)(\.\d*)?|(\.\d+))([eE][-+]?\d+)?$`)
	radixPattern   = regexp.MustCompile(`^0(?:o[0-7]{1,64}|x[0-9a-fA-F]{1,64})$`)
)

// plainKind resolves an unquoted scalar. JSON has no .inf or .nan, so those stay strings.
func plainKind(text string) Kind {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return Null
	case "true", "True", "TRUE", "false", "False", "FALSE":
		return Bool
	}
	if decimalPattern.MatchString(text) || radixPattern.MatchString(text) {
		return Number
	}
	return String
}

// jsonNumber respells a YAML number as JSON allows it, keeping every digit.
func jsonNumber(text string) string {
	parts := decimalPattern.FindStringSubmatch(text)
	if parts == nil {
		number, _ := new(big.Int).SetString(text, 0)
		return number.String()
	}
	whole, fraction := strings.TrimLeft(parts[2], "0"), parts[3]+parts[4]
	if whole == "" {
		whole = "0"
	}
	if fraction == "." {
		fraction = ".0"
	}
	return strings.TrimPrefix(parts[1], "+") + whole + fraction + parts[5]
}
