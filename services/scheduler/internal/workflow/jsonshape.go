package workflow

import (
	"reflect"

	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/internal/units"
)

const expressionPattern = `\$\{\{`

// idShape allows all that is not ASCII, because not every editor knows Unicode's classes.
var idShape = matching(`^[^\x00-\x2c./:-@\x5b-\x5e\x60{-\x7f]+$`, "integer")

// plainShapes are those that are made of no struct or other shape.
var plainShapes = map[string]keywords{
	"value":     {},
	"text":      typed("string", "number", "boolean"),
	"condition": matching(`^\s*\$\{\{[\s\S]*\}\}\s*$`, "boolean"),
	"count":     matching(expressionPattern, "integer").with("minimum", "0"),
	"share":     typed("number").with("maximum", "1"),
	"part":      typed("number").with("exclusiveMinimum", "0").with("maximum", "1"),
	"role":      matching(`^(user|assistant)$|` + expressionPattern),
	"items":     matching(expressionPattern, "array"),
	"map":       matching(expressionPattern, "object"),
	"delay":     matching(units.DurationPattern + "|" + expressionPattern),
	"size":      matching(`^[\d.]+\s*[A-Za-z]*$`, "integer").with("examples", `["512MiB","2GiB"]`),
	"schema":    typed("object", "boolean"),
	"name":      matching(namePattern.String()),
	"method":    keywords{}.with("enum", jsontext.Of(methods)),
	"id":        idShape,
	"ids":       listOf(idShape),
	"ref":       matching(refPattern.String()),
	"steps":     listOf(reference("step")),
}

// shape returns the schema that an `is` tag names.
func shape(name string) keywords {
	switch name {
	case "messages":
		message := keywords{}.with("anyOf", jsontext.Array(structSchema(reflect.TypeFor[messageSpec]()).json(), matching(expressionPattern).json()))
		return shape("items").with("items", message.json())
	case "thinking":
		effort, tokens := keywords{}.with("enum", jsontext.Of(efforts)), typed("integer").with("minimum", "1")
		return keywords{}.with("anyOf", jsontext.Array(typed("boolean").json(), effort.json(), tokens.json()))
	case "network":
		words := keywords{}.with("enum", jsontext.Of([]string{denyAll, allowAll}))
		return keywords{}.with("anyOf", jsontext.Array(words.json(), structSchema(reflect.TypeFor[networkSpec]()).json()))
	case "hosts":
		rule := keywords{}.with("anyOf", jsontext.Array(typed("null").json(), structSchema(reflect.TypeFor[HostRule]()).json()))
		return typed("array", "object").with("items", typed("string").json()).with("additionalProperties", rule.json())
	case "subnets":
		return listOf(typed("string"))
	case "refs":
		return listOf(shape("ref"))
	case "triggers":
		return listOf(structSchema(reflect.TypeFor[triggerSpec]()))
	}
	plain, known := plainShapes[name]
	if !known {
		panic("workflow: unknown shape " + name)
	}
	return plain
}
