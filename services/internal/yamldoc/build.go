package yamldoc

import (
	"go.yaml.in/yaml/v4"

	"github.com/runmesh/runmesh/internal/units"
)

// builder turns a syntax tree into nodes. An alias shares its anchor's node, so a document is
// measured, and refused, without ever being expanded.
type builder struct {
	lines    []string
	limits   Limits
	problems *Problems
	anchored map[*yaml.Node]sized
	refused  bool
}

// sized is a node with the size and the nesting that it has when expanded.
type sized struct {
	*Node
	size   units.Size
	height int
}

func nodeAt(syntax *yaml.Node) *Node {
	return &Node{Position: Position{max(syntax.Line, 1), max(syntax.Column, 1)}}
}

func (b *builder) build(syntax *yaml.Node, depth int) sized {
	built := sized{Node: nodeAt(syntax), size: units.Size(len(syntax.Value) + 2)}
	switch syntax.Kind {
	case yaml.AliasNode:
		if anchored, ok := b.anchored[syntax.Alias]; ok {
			built = anchored
		} else {
			b.problems.Add(built.Node, "the alias *%.80s is inside what it refers to", syntax.Value)
		}
	case yaml.SequenceNode:
		items := b.children(syntax, &built, depth)
		built.Kind, built.Items = List, items
	case yaml.MappingNode:
		entries := b.children(syntax, &built, depth)
		built.Kind, built.Fields = Map, b.fields(syntax, entries)
	default:
		if built.Kind = b.scalarKind(syntax); built.Kind != Null {
			built.Text = syntax.Value
		}
		if syntax.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
			built.block = b.lines[min(built.Line, len(b.lines)):]
		}
	}
	b.measure(syntax, built, depth)
	if syntax.Anchor != "" {
		b.anchored[syntax] = built
	}
	return built
}

// children builds what a list or a map holds, and adds it to the parent's measures.
func (b *builder) children(syntax *yaml.Node, parent *sized, depth int) []*Node {
	parent.height = 1
	var children []*Node
	for _, content := range syntax.Content {
		if b.measure(syntax, *parent, depth); b.refused {
			return nil
		}
		child := b.build(content, depth+1)
		parent.size, parent.height = parent.size+child.size, max(parent.height, child.height+1)
		children = append(children, child.Node)
	}
	return children
}

func (b *builder) measure(syntax *yaml.Node, built sized, depth int) {
	switch {
	case b.refused:
	case depth+built.height > b.limits.Depth:
		b.problems.Add(nodeAt(syntax), "%s", b.limits.tooDeep())
		b.refused = true
	case built.size > b.limits.Expanded:
		b.problems.Add(nodeAt(syntax), "%s", b.limits.tooLarge())
		b.refused = true
	}
}

func (b *builder) scalarKind(syntax *yaml.Node) Kind {
	if syntax.Style&yaml.TaggedStyle == 0 {
		if syntax.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle|yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
			return String
		}
		if syntax.Tag == "!" {
			b.problems.Add(nodeAt(syntax), "YAML drops this \"!\"; put text that starts with ! in quotes")
		}
		return plainKind(syntax.Value)
	}
	switch syntax.ShortTag() {
	case "!!str":
	case "!!int", "!!float", "!!bool", "!!null":
		return plainKind(syntax.Value)
	default:
		b.problems.Add(nodeAt(syntax), "unknown tag %.80q; put text that starts with ! in quotes", syntax.Tag)
	}
	return String
}

// fields pairs up a map's keys and values, and then adds what "<<" brings that the map lacks.
func (b *builder) fields(syntax *yaml.Node, children []*Node) []Field {
	var fields []Field
	var merged []*Node
	keys := make(map[string]*Node, len(children)/2)
	for i := 0; i+1 < len(children); i += 2 {
		key, value := children[i], children[i+1]
		if key.Kind == Null {
			key = &Node{Position: key.Position, Text: syntax.Content[i].Value}
		}
		merges := key.Text == "<<" && syntax.Content[i].Style == 0
		switch {
		case merges && value.Kind == List:
			merged = append(merged, value.Items...)
		case merges:
			merged = append(merged, value)
		case key.Kind == List || key.Kind == Map:
			b.problems.Add(key, "a key must be text, not %s; an expression is written ${{ … }}", key)
		case keys[key.Text] != nil:
			b.problems.Add(key, "duplicate key %.80q; it is also on line %d", key.Text, keys[key.Text].Line)
		default:
			keys[key.Text] = &Node{Position: key.Position, Kind: String, Text: key.Text}
			fields = append(fields, Field{keys[key.Text], value})
		}
	}
	for _, source := range merged {
		if source.Kind != Map {
			b.problems.Add(source, "<< needs a map, not %s", source)
		}
		for _, field := range source.Fields {
			if keys[field.Key.Text] == nil {
				keys[field.Key.Text] = field.Key
				fields = append(fields, field)
			}
		}
	}
	return fields
}
