package yamldoc

import (
	"encoding/json"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v4"
)

// readJSON returns the syntax tree of valid JSON. The YAML parser refuses some, such as the pairs
// of escapes with which most libraries write an emoji.
func readJSON(text string) *yaml.Node {
	r := jsonReader{text: text, decoder: json.NewDecoder(strings.NewReader(text)), at: Position{1, 1}}
	r.decoder.UseNumber()
	return r.value()
}

type jsonReader struct {
	text    string
	decoder *json.Decoder
	// at is the position of the byte at offset.
	offset int
	at     Position
}

func (r *jsonReader) value() *yaml.Node {
	rest := strings.TrimLeft(r.text[r.decoder.InputOffset():], " \t\n,:")
	start := len(r.text) - len(rest)
	for _, c := range r.text[r.offset:start] {
		if r.at.Column++; c == '\n' {
			r.at = Position{r.at.Line + 1, 1}
		}
	}
	r.offset = start

	node := &yaml.Node{Kind: yaml.ScalarNode, Line: r.at.Line, Column: r.at.Column}
	switch token, _ := r.decoder.Token(); token := token.(type) {
	case nil:
	case string:
		node.Style, node.Value = yaml.DoubleQuotedStyle, token
	case json.Delim:
		if node.Kind = yaml.SequenceNode; token == '{' {
			node.Kind = yaml.MappingNode
		}
		for r.decoder.More() {
			node.Content = append(node.Content, r.value())
		}
		_, _ = r.decoder.Token()
	default:
		node.Value = fmt.Sprint(token)
	}
	return node
}
