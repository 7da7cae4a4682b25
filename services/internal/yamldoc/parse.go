package yamldoc

import (
	"encoding/json"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/runmesh/runmesh/internal/plaintext"
	"github.com/runmesh/runmesh/internal/units"
)

// Limits bound what a document may become.
type Limits struct {
	// Depth is how deeply lists and maps may nest.
	Depth int
	// Expanded is the document's size once its aliases are expanded.
	Expanded units.Size
	// DepthKey and ExpandedKey name the settings that change the two, if any do.
	DepthKey, ExpandedKey string
}

func (l Limits) tooDeep() string {
	return fmt.Sprintf("lists and maps nest deeper here than the limit of %d levels%s", l.Depth, setBy(l.DepthKey))
}

func (l Limits) tooLarge() string {
	return fmt.Sprintf("with its aliases expanded, this is over the size limit of %s%s", l.Expanded, setBy(l.ExpandedKey))
}

func setBy(key string) string {
	if key == "" {
		return ""
	}
	return " (" + key + ")"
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
	var syntax *yaml.Node
	if json.Valid([]byte(text)) {
		syntax = readJSON(text)
	} else {
		syntax = readYAML(text, limits, problems)
	}
	if syntax == nil {
		return nil
	}
	tree := builder{lines: strings.Split(text, "\n"), limits: limits, problems: problems, anchored: map[*yaml.Node]sized{}}
	if root := tree.build(syntax, 0); !tree.refused {
		return root.Node
	}
	return nil
}
