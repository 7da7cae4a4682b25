package yamldoc

import (
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"

	"github.com/runmesh/runmesh/services/internal/units"
)

// builder turns the parser's syntax tree into nodes. An alias shares its anchor's node, so a
// document is measured, and refused, without ever being expanded.
type builder struct {
	limits   Limits
	problems *Problems
	anchors  map[string]sized
	refused  bool
}

// sized is a node with the size and the nesting that it has when expanded.
type sized struct {
	*Node
	size   units.Size
	height int
}

func (s *sized) include(child sized) {
	s.size += child.size
	s.height = max(s.height, child.height+1)
}

func (b *builder) build(syntax ast.Node, depth int) sized {
	if syntax == nil || b.refused {
		return sized{Node: nodeAt(nil)}
	}
	built := b.convert(syntax, depth)
	switch {
	case b.refused:
	case depth+built.height > b.limits.Depth:
		b.refuseDepth(nodeAt(syntax.GetToken()))
	case built.size > b.limits.Expanded:
		b.problems.Add(built.Node, "with its aliases expanded, this is over the size limit of %s", b.limits.Expanded)
		b.refused = true
	}
	return built
}

func (b *builder) refuseDepth(at *Node) {
	b.problems.Add(at, "lists and maps nest deeper here than the limit of %d levels", b.limits.Depth)
	b.refused = true
}

func (b *builder) convert(syntax ast.Node, depth int) sized {
	at := nodeAt(syntax.GetToken())
	switch syntax := syntax.(type) {
	case *ast.MappingNode:
		return b.mapping(at, syntax.Values, depth)
	case *ast.MappingValueNode:
		return b.mapping(at, []*ast.MappingValueNode{syntax}, depth)
	case *ast.MappingKeyNode:
		return b.build(syntax.Value, depth)
	case *ast.SequenceNode:
		at.Kind = List
		list := sized{at, 2, 1}
		for _, value := range syntax.Values {
			item := b.build(value, depth+1)
			list.Items = append(list.Items, item.Node)
			list.include(item)
		}
		return list
	case *ast.AnchorNode:
		value := b.build(syntax.Value, depth)
		b.anchors[syntax.Name.GetToken().Value] = value
		return value
	case *ast.AliasNode:
		name := syntax.Value.GetToken().Value
		value, defined := b.anchors[name]
		if !defined {
			b.problems.Add(at, "no anchor &%.80s comes before this alias; put text that starts with * in quotes", name)
			return sized{Node: at}
		}
		return value
	case *ast.TagNode:
		return b.tagged(at, syntax, depth)
	case *ast.LiteralNode:
		return scalar(at, String, syntax.Value.Value)
	case *ast.NullNode:
		return scalar(at, Null, "")
	default:
		t := syntax.GetToken()
		if t.Type == token.SingleQuoteType || t.Type == token.DoubleQuoteType {
			return scalar(at, String, t.Value)
		}
		return scalar(at, plainKind(t.Value), t.Value)
	}
}

func scalar(at *Node, kind Kind, text string) sized {
	at.Kind, at.Text = kind, text
	return sized{Node: at, size: units.Size(len(text) + 2)}
}

func (b *builder) tagged(at *Node, syntax *ast.TagNode, depth int) sized {
	value := b.build(syntax.Value, depth)
	switch tag := syntax.Start.Value; tag {
	case "!!str":
		if value.Kind != List && value.Kind != Map {
			return scalar(at, String, value.Text)
		}
	case "!!int", "!!float", "!!bool":
		if value.IsScalar() {
			return scalar(at, plainKind(value.Text), value.Text)
		}
	case "!!null", "!!seq", "!!map":
	default:
		b.problems.Add(at, "unknown tag %.80q; put text that starts with ! in quotes", tag)
	}
	return value
}

func (b *builder) mapping(at *Node, entries []*ast.MappingValueNode, depth int) sized {
	at.Kind = Map
	result := sized{at, 2, 1}
	keys := make(map[string]*Node, len(entries))
	var merged []*Node
	for i, entry := range entries {
		key, value := b.build(entry.Key, depth+1), b.build(entry.Value, depth+1)
		result.include(key)
		result.include(value)
		if i == 0 {
			at.Position = key.Position
		}
		switch first := keys[key.Text]; {
		case b.refused:
			return result
		case entry.Key.IsMergeKey() && value.Kind == List:
			merged = append(merged, value.Items...)
		case entry.Key.IsMergeKey():
			merged = append(merged, value.Node)
		case key.Kind == List || key.Kind == Map:
			b.problems.Add(key.Node, "a key must be text, not %s", key.Node)
		case first != nil:
			b.problems.Add(key.Node, "duplicate key %s; it is also on line %d", key.Node, first.Line)
		default:
			if key.Kind == Null {
				key.Node = scalar(nodeAt(entry.Key.GetToken()), String, "null").Node
			}
			keys[key.Text] = key.Node
			at.Fields = append(at.Fields, Field{key.Node, value.Node})
		}
	}
	if result.size <= b.limits.Expanded {
		b.merge(at, keys, merged)
	}
	return result
}

// merge adds the entries of each map given to "<<", where the map itself has no such key.
func (b *builder) merge(into *Node, keys map[string]*Node, sources []*Node) {
	for _, source := range sources {
		if source.Kind != Map {
			b.problems.Add(source, "<< needs a map, not %s", source)
		}
		for _, field := range source.Fields {
			if keys[field.Key.Text] == nil {
				keys[field.Key.Text] = field.Key
				into.Fields = append(into.Fields, field)
			}
		}
	}
}
