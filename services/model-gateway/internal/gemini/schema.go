package gemini

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

var supported = []string{
	"$id", "$defs", "$ref", "$anchor", "type", "format", "title", "enum", "items", "prefixItems", "minItems", "maxItems",
	"minimum", "maximum", "anyOf", "oneOf", "properties", "additionalProperties", "required", "propertyOrdering",
}

// fitSchema says in Gemini's keywords what they can say, and describes the rest.
func fitSchema(schema string) json.RawMessage {
	return json.RawMessage(provider.EditSchema(schema, func(k *provider.Keywords) {
		k.Delete("$schema", "$comment")
		k.Rename("definitions", "$defs")
		if strings.HasPrefix(k.Get("items"), "[") {
			k.Rename("items", "prefixItems")
		}
		if all, _ := jsontext.Items(k.Get("allOf")); len(all) == 1 {
			k.Rename("allOf", "anyOf")
		}
		if value := k.Get("const"); value != "" && enumerable(value) {
			k.Delete("const")
			k.Set("enum", jsontext.Array(value))
		}
		k.Describe(forbidden)
		fitReference(k)
	}))
}

func forbidden(keyword, value string) bool {
	if keyword == "enum" {
		values, _ := jsontext.Items(value)
		return slices.ContainsFunc(values, func(value string) bool { return !enumerable(value) })
	}
	return !slices.Contains(supported, keyword)
}

// enumerable reports whether a value is a string or a number.
func enumerable(value string) bool { return strings.ContainsAny(value[:1], `"-0123456789`) }

// fitReference moves a reference down a level if it has neighbours, which the API refuses.
func fitReference(k *provider.Keywords) {
	reference := strings.Replace(k.Get("$ref"), "#/definitions/", "#/$defs/", 1)
	switch {
	case reference == "":
	case k.Get("anyOf") == "" && slices.ContainsFunc(*k, func(m jsontext.Member) bool { return !strings.HasPrefix(m.Key, "$") }):
		k.Delete("$ref")
		k.Set("anyOf", `[{"$ref":`+reference+`}]`)
	default:
		k.Set("$ref", reference)
	}
}
