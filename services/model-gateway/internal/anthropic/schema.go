package anthropic

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

var (
	supported = []string{"type", "title", "properties", "required", "additionalProperties", "items", "enum", "const", "anyOf", "$ref", "$defs", "definitions"}
	formats   = []string{"date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid"}
)

// outputSchema returns a schema as the API enforces it: objects are closed, and bounds are only
// described. It reports false for one that would then rule out what its author meant, such as a
// map or a value of any type, and for one that is recursive.
func outputSchema(schema string) (json.RawMessage, bool) {
	enforceable := strings.HasPrefix(schema, "{") && jsontext.CheckDepth(schema) == nil && !recursive(schema)
	schema = provider.EditSchema(schema, func(k *provider.Keywords) {
		k.Delete("$schema", "$id", "$comment")
		k.Rename("oneOf", "anyOf")
		if all, _ := jsontext.Items(k.Get("allOf")); len(all) == 1 {
			k.Rename("allOf", "anyOf")
		}
		enforceable = enforceable && definite(k)
		if k.Is("object") {
			k.Set("additionalProperties", "false")
		}
		k.Describe(forbidden)
	})
	return json.RawMessage(schema), enforceable
}

func forbidden(keyword, value string) bool {
	switch keyword {
	case "format":
		return !slices.Contains(formats, strings.Trim(value, `"`))
	case "minItems":
		return value != "0" && value != "1"
	default:
		return !slices.Contains(supported, keyword)
	}
}

// definite reports whether one level of a schema names all that a value may hold.
func definite(k *provider.Keywords) bool {
	switch {
	case k.Get("allOf")+k.Get("patternProperties")+k.Get("prefixItems") != "":
		return false
	case k.Get("enum")+k.Get("const") != "":
		values, _ := jsontext.Items(k.Get("enum"))
		return !slices.ContainsFunc(append(values, k.Get("const")), func(v string) bool { return strings.HasPrefix(v, "{") || strings.HasPrefix(v, "[") })
	case k.Is("array") && !strings.HasPrefix(k.Get("items"), "{"):
		return false
	case k.Is("object"):
		return closable(k)
	default:
		return k.Get("type")+k.Get("anyOf")+k.Get("$ref") != ""
	}
}

func closable(object *provider.Keywords) bool {
	properties, others := provider.KeywordsOf(object.Get("properties")), object.Get("additionalProperties")
	var required []string
	_ = json.Unmarshal([]byte(object.Get("required")), &required)
	named := map[string]bool{}
	for _, property := range properties {
		if named[property.Key] = true; !strings.HasPrefix(property.Value, "{") {
			return false
		}
	}
	return (others == "false" || others == "" && properties != nil) && object.Get("anyOf")+object.Get("$ref") == "" &&
		!slices.ContainsFunc(required, func(name string) bool { return !named[name] })
}

// recursive reports whether following a schema's references can go on for ever, or lead to anything
// but its own definitions.
func recursive(schema string) bool {
	definitions := new(provider.KeywordsOf(schema)).Definitions()
	// ends is false for a reference while it is being followed.
	ends := map[string]bool{}
	var finite func(schema string, depth int) bool
	finite = func(schema string, depth int) bool {
		if schema == "" || depth > jsontext.MaxDepth {
			return false
		}
		all := true
		provider.EditSchema(schema, func(k *provider.Keywords) {
			reference := k.Get("$ref")
			if _, seen := ends[reference]; reference != "" && !seen {
				ends[reference] = false
				ends[reference] = finite(definitions[reference], depth+1)
			}
			all = all && (reference == "" || ends[reference])
		})
		return all
	}
	return !finite(schema, 0)
}
