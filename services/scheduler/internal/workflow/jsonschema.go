package workflow

import (
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// JSONSchema returns the schema of the workflow file, in draft 7, which editors know best.
//
// It is derived from the structs that the parser fills. Beside the tags that yamldoc.Decode reads,
// `doc` describes a key, `required` marks one that the parser demands, and `is` names an entry of
// shapes where the field's type says too little.
var JSONSchema = sync.OnceValue(func() string {
	var variants []string
	definitions := keywords{}.with("retry", structSchema(reflect.TypeFor[retrySpec]()).json())
	for _, kind := range kinds {
		variants = append(variants, reference(kind.key+"_step").json())
		definitions = definitions.with(kind.key+"_step", variantSchema(kind).json())
	}
	step := keywords{}.with("type", `"object"`).with("properties", properties(reflect.TypeFor[sharedKeys]()).json()).with("oneOf", jsontext.Array(variants...))
	definitions = slices.Concat(keywords{}.with("step", step.json()), definitions)

	head := keywords{}.with("$schema", `"http://json-schema.org/draft-07/schema#"`).with("title", `"runmesh workflow"`)
	return slices.Concat(head, structSchema(reflect.TypeFor[file]())).with("definitions", definitions.json()).json()
})

// keywords is a JSON object in the making, which keeps its order.
type keywords []jsontext.Member

func (k keywords) with(key, value string) keywords {
	return append(slices.Clip(k), jsontext.Member{Key: key, Value: value})
}

func (k keywords) json() string { return jsontext.Object(k...) }

func typed(names ...string) keywords {
	if len(names) == 1 {
		return keywords{}.with("type", jsontext.Of(names[0]))
	}
	return keywords{}.with("type", jsontext.Of(names))
}

func matching(pattern string, types ...string) keywords {
	return typed(append(types, "string")...).with("pattern", jsontext.Of(pattern))
}

func listOf(item keywords) keywords { return typed("array").with("items", item.json()) }

func reference(name string) keywords {
	return keywords{}.with("$ref", jsontext.Of("#/definitions/"+name))
}

// alternatives has the structs that take exactly one of some keys.
var alternatives = map[reflect.Type][]string{
	reflect.TypeFor[toolSpec]():     toolKinds,
	reflect.TypeFor[serverSpec]():   serverKinds,
	reflect.TypeFor[hookSpec]():     {"then", "tool"},
	reflect.TypeFor[delegateSpec](): {"prompt", "messages"},
	reflect.TypeFor[passesSpec]():   loopKinds,
	reflect.TypeFor[triggerSpec]():  {"cron", "webhook"},
}

func typeSchema(t reflect.Type) keywords {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[*retrySpec]():
		// Draft 7 ignores what stands beside a $ref, such as a description.
		return keywords{}.with("allOf", jsontext.Array(reference("retry").json()))
	case t == reflect.TypeFor[units.Duration](), t == reflect.TypeFor[timeout]():
		return matching(units.DurationPattern).with("examples", `["500ms","30s","1h30m","7d"]`)
	case t == reflect.TypeFor[map[string]string](), t == reflect.TypeFor[map[string]*yamldoc.Node]():
		return typed("object").with("additionalProperties", shape("text").json())
	case t == reflect.TypeFor[config.Budget]():
		return structSchema(t).with("minProperties", "1")
	case kind == reflect.Pointer:
		return typeSchema(t.Elem())
	case kind == reflect.Struct:
		return structSchema(t)
	case kind == reflect.Slice:
		return listOf(typeSchema(t.Elem()))
	case kind == reflect.Map:
		return typed("object").with("additionalProperties", typeSchema(t.Elem()).json())
	case kind == reflect.String:
		return typed("string")
	case kind == reflect.Bool:
		return typed("boolean")
	case kind == reflect.Float64:
		return typed("number")
	default:
		return typed("integer")
	}
}

func structSchema(t reflect.Type) keywords {
	return withAlternatives(closed(properties(t), required(t)), t)
}

func withAlternatives(schema keywords, t reflect.Type) keywords {
	var choices []string
	for _, key := range alternatives[t] {
		choices = append(choices, keywords{}.with("title", jsontext.Of(key)).with("required", jsontext.Of([]string{key})).json())
	}
	if choices != nil {
		return schema.with("oneOf", jsontext.Array(choices...))
	}
	return schema
}

// variantSchema lists the kind's own keys first, and refers to the step for those that all kinds share.
func variantSchema(kind kind) keywords {
	spec, shared := reflect.TypeOf(kind.spec()).Elem(), yamldoc.Keys(new(sharedKeys))
	keys := slices.DeleteFunc(properties(spec), func(m jsontext.Member) bool { return slices.Contains(shared, m.Key) })
	for _, key := range shared {
		keys = keys.with(key, reference("step/properties/"+key).json())
	}
	return slices.Concat(keywords{}.with("title", jsontext.Of(kind.key)), withAlternatives(closed(keys, append(required(spec), kind.key)), spec))
}

func closed(properties keywords, required []string) keywords {
	schema := typed("object").with("properties", properties.json())
	if required != nil {
		schema = schema.with("required", jsontext.Of(required))
	}
	return schema.with("additionalProperties", "false")
}

func required(t reflect.Type) []string {
	var keys []string
	for _, field := range yamldoc.Fields(t) {
		if field.Tag.Get("required") != "" {
			keys = append(keys, field.Tag.Get("yaml"))
		}
	}
	return keys
}

func properties(t reflect.Type) keywords {
	var all keywords
	for _, field := range yamldoc.Fields(t) {
		all = all.with(field.Tag.Get("yaml"), fieldSchema(field).json())
	}
	return all
}

func fieldSchema(field reflect.StructField) keywords {
	schema := keywords{}.with("description", jsontext.Of(field.Tag.Get("doc")))
	if name := field.Tag.Get("is"); name != "" {
		schema = append(schema, shape(name)...)
	} else {
		schema = append(schema, typeSchema(field.Type)...)
	}
	if choices := field.Tag.Get("oneof"); choices != "" {
		schema = schema.with("enum", jsontext.Of(strings.Fields(choices)))
	}
	if least := field.Tag.Get("min"); least != "" {
		schema = schema.with("minimum", least)
	}
	if value := yamldoc.Default(field); value != nil {
		schema = schema.with("default", value.JSON())
	}
	return schema
}
