package provider

import (
	"encoding/json"
	"slices"
	"strings"

	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
)

var (
	combinators = []string{"allOf", "anyOf", "oneOf"}
	// holdSchemas has the keywords whose value is a schema or a list of them.
	holdSchemas = append([]string{
		"items", "prefixItems", "additionalItems", "unevaluatedItems", "contains",
		"additionalProperties", "unevaluatedProperties", "propertyNames", "not", "if", "then", "else",
	}, combinators...)
	// nameSchemas has the keywords whose value gives names to schemas.
	nameSchemas = []string{"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
)

// EditSchema calls edit on a schema, and then on each schema that is still inside it. Names of
// properties and values such as defaults are never taken for keywords. Order and numbers stay exact.
func EditSchema(schema string, edit func(*Keywords)) string {
	// Each level costs a pass over all below it.
	if jsontext.CheckDepth(schema) != nil {
		return schema
	}
	return editSchemas(strings.TrimSpace(schema), edit)
}

func editSchemas(value string, edit func(*Keywords)) string {
	if strings.HasPrefix(value, "[") {
		items, _ := jsontext.Items(value)
		for i, item := range items {
			items[i] = editSchemas(item, edit)
		}
		return jsontext.Array(items...)
	}
	if !strings.HasPrefix(value, "{") {
		return value
	}
	keywords := KeywordsOf(value)
	edit(&keywords)
	for i, keyword := range keywords {
		switch {
		case slices.Contains(holdSchemas, keyword.Key):
			keywords[i].Value = editSchemas(keyword.Value, edit)
		case slices.Contains(nameSchemas, keyword.Key):
			named := KeywordsOf(keyword.Value)
			for j := range named {
				named[j].Value = editSchemas(named[j].Value, edit)
			}
			keywords[i].Value = named.String()
		}
	}
	return keywords.String()
}

// ObjectSchema returns the schema of a tool's arguments for an API that wants a plain object at the
// top. A reference there is followed. Alternatives there pool their properties, and are described.
func ObjectSchema(tool *gatewayv1.Tool) json.RawMessage {
	root := KeywordsOf(string(Schema(tool)))
	definitions := root.Definitions()
	if target := KeywordsOf(definitions[root.Get("$ref")]); target != nil {
		root.Delete("$ref")
		root = root.With(target)
	}
	pooled := pool{schemas: map[string][]string{}, seen: map[jsontext.Member]bool{}}
	pooled.add(root)
	for _, combinator := range combinators {
		variants, _ := jsontext.Items(root.Get(combinator))
		for _, variant := range variants {
			keywords := KeywordsOf(variant)
			pooled.add(keywords)
			pooled.add(KeywordsOf(definitions[keywords.Get("$ref")]))
			// Many variants may name one large definition, and once is enough.
			delete(definitions, keywords.Get("$ref"))
		}
	}
	root.Describe(func(keyword, _ string) bool { return slices.Contains(combinators, keyword) })
	root.Set("type", `"object"`)
	root.Set("properties", pooled.String())
	return json.RawMessage(root.String())
}

// pool gathers the properties of several schemas. One that they differ on may fit any of them.
type pool struct {
	names   []string
	schemas map[string][]string
	seen    map[jsontext.Member]bool
}

func (p *pool) add(schema Keywords) {
	for _, property := range KeywordsOf(schema.Get("properties")) {
		known := p.schemas[property.Key]
		if known == nil {
			p.names = append(p.names, property.Key)
		}
		if !p.seen[property] {
			p.schemas[property.Key], p.seen[property] = append(known, property.Value), true
		}
	}
}

func (p *pool) String() string {
	properties := make(Keywords, len(p.names))
	for i, name := range p.names {
		properties[i] = jsontext.Member{Key: name, Value: p.schemas[name][0]}
		if len(p.schemas[name]) > 1 {
			properties[i].Value = `{"anyOf":` + jsontext.Array(p.schemas[name]...) + "}"
		}
	}
	return properties.String()
}
