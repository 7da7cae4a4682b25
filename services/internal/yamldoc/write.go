package yamldoc

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"
)

// Write returns valid JSON as YAML for people to read, which Parse reads as the same value.
func Write(json string) (string, error) {
	root := readJSON(json)
	style(root)
	text, err := yaml.Dump(root, yaml.WithIndent(2), yaml.WithLineWidth(-1), yaml.WithCompactSeqIndent(false))
	return string(text), err
}

var (
	// bare texts need no quotes, in this or in any other version of YAML.
	bare  = regexp.MustCompile(`^(?:[\pL/_][\pL\pN ./_,;'()!?=+@$%*<>\[\]-]*[\pL\pN./_)\]!?]|\pL|(?:[\d.]+(?:[nµm]?s|[mh]))+)$`)
	words = []string{"y", "n", "yes", "no", "on", "off", "true", "false", "null"}
)

// style undoes the quotes that JSON has around every text.
func style(node *yaml.Node) {
	for _, inner := range node.Content {
		style(inner)
	}
	switch text := node.Value; {
	case node.Kind != yaml.ScalarNode:
	case node.Style == 0 && text == "":
		node.Value = "null"
	case node.Style == 0:
	case bare.MatchString(text) && !slices.Contains(words, strings.ToLower(text)):
		node.Style = 0
	case fitsBlock(text):
		node.Style = yaml.LiteralStyle
	}
}

// fitsBlock is false for a text that an editor which trims lines would change.
func fitsBlock(text string) bool {
	return strings.Contains(strings.TrimSpace(text), "\n") && strings.TrimSpace(text) == strings.TrimSuffix(text, "\n") &&
		!strings.Contains(text, " \n") && !strings.ContainsFunc(text, func(c rune) bool { return c != '\n' && !unicode.IsPrint(c) })
}
