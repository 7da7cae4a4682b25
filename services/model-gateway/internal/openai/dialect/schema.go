package dialect

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

// The bounds of strict mode.
const (
	strictDepth      = 10
	strictProperties = 5000
	// strictValues is how many values of enums are safe however long they are.
	strictValues = 250
)

var (
	forbiddenAtTop = []string{"anyOf", "oneOf", "allOf", "enum", "const", "not"}
	strictKeywords = strings.Fields(`$schema $defs definitions $ref title description type enum const anyOf
		properties required additionalProperties items minItems maxItems pattern format
		minimum maximum exclusiveMinimum exclusiveMaximum multipleOf`)
	strictFormat = regexp.MustCompile(`^("(date-time|time|date|duration|email|hostname|ipv4|ipv6|uuid)")?$`)
	strictRef    = regexp.MustCompile(`^"#(/(\$defs|definitions)/[^/]+)?"$`)
	lookaround   = regexp.MustCompile(`\(\?<?[=!]`)
)

// parameters returns a tool's schema as OpenAI takes it. Every server gets this form, since any may
// be a proxy for OpenAI.
func parameters(tool *gatewayv1.Tool) json.RawMessage {
	root := provider.KeywordsOf(withItems(string(provider.ObjectSchema(tool))))
	root.Describe(func(keyword, _ string) bool { return slices.Contains(forbiddenAtTop, keyword) })
	return json.RawMessage(root.String())
}

// withItems gives every array one schema for its items, which OpenAI insists on.
func withItems(schema string) string {
	if !strings.Contains(schema, `"array"`) {
		return schema
	}
	return provider.EditSchema(schema, func(k *provider.Keywords) {
		if !k.Is("array") || strings.HasPrefix(k.Get("items"), "{") {
			return
		}
		k.Describe(func(keyword, value string) bool { return keyword == "items" && value != "true" })
		k.Set("items", "{}")
	})
}

func plainObject(schema string) bool {
	root := provider.KeywordsOf(schema)
	return root.Get("type") == `"object"` && !slices.ContainsFunc(forbiddenAtTop, func(keyword string) bool { return root.Get(keyword) != "" })
}

// strict reports whether strict mode takes a schema as it is. In doubt it does not, because a
// schema that is not strict still guides the model, while one that is wrongly so fails the call.
func strict(schema string) bool {
	return plainObject(schema) && jsontext.CheckDepth(schema) == nil && new(strictness).takes(schema, 1)
}

// strictness counts what strict mode bounds across a whole schema.
type strictness struct{ properties, values int }

func (s *strictness) takes(schema string, depth int) bool {
	k := provider.KeywordsOf(schema)
	properties := provider.KeywordsOf(k.Get("properties"))
	values, _ := jsontext.Items(k.Get("enum"))
	s.properties, s.values = s.properties+len(properties), s.values+len(values)
	if depth > strictDepth || s.properties > strictProperties || s.values > strictValues || !strictLevel(k) || k.Is("object") && !closed(k, properties) {
		return false
	}
	inner, _ := jsontext.Items(k.Get("anyOf"))
	if k.Is("array") {
		inner = append(inner, k.Get("items"))
	}
	for _, named := range slices.Concat(properties, provider.KeywordsOf(k.Get("$defs")), provider.KeywordsOf(k.Get("definitions"))) {
		inner = append(inner, named.Value)
	}
	return !slices.ContainsFunc(inner, func(schema string) bool { return !s.takes(schema, depth+1) })
}

// strictLevel checks a schema's own keywords.
func strictLevel(k provider.Keywords) bool {
	if ref := k.Get("$ref"); ref != "" {
		return len(k) == 1 && strictRef.MatchString(ref)
	}
	return (k.Get("type") != "" || k.Get("anyOf") != "") &&
		!slices.ContainsFunc(k, func(keyword jsontext.Member) bool { return !slices.Contains(strictKeywords, keyword.Key) }) &&
		strictFormat.MatchString(k.Get("format")) && !lookaround.MatchString(k.Get("pattern"))
}

// closed reports whether an object must have all its properties and no others.
func closed(k, properties provider.Keywords) bool {
	var required, names []string
	_ = json.Unmarshal([]byte(k.Get("required")), &required)
	for _, property := range properties {
		names = append(names, property.Key)
	}
	slices.Sort(required)
	slices.Sort(names)
	return k.Get("additionalProperties") == "false" && k.Get("properties") != "" && slices.Equal(required, names)
}
