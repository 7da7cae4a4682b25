package workflow

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
)

// Schema is the JSON Schema of a Go type, as [SchemaOf] makes it.
type Schema struct {
	of reflect.Type
	// arguments is set for a tool's, which providers want to be an object and never null.
	arguments bool
}

// SchemaOf returns the schema of T as encoding/json writes it. A field is required unless it has
// omitempty or omitzero, and its tag `jsonschema:"TEXT"` is its description. A type that has its own
// MarshalJSON may be any value.
//
// A type that has no schema, such as one that holds itself, is an error of [Definition.Source].
func SchemaOf[T any]() Schema {
	return Schema{of: reflect.TypeFor[T]()}
}

// MarshalJSON returns the schema.
func (s Schema) MarshalJSON() ([]byte, error) {
	if s.of == nil {
		return nil, errors.New("a Schema must come from SchemaOf")
	}
	known := corrections{}
	err := known.collect(s.of)
	var schema *jsonschema.Schema
	if err == nil {
		schema, err = known.schemaOf(s.of)
	}
	if err != nil {
		return nil, fmt.Errorf("%s has no schema: %w; write one yourself", s.of, err)
	}
	if s.arguments && slices.Equal(schema.Types, []string{"null", "object"}) {
		schema.Type, schema.Types = "object", nil
	}
	return json.Marshal(schema)
}

// corrections has the schemas of the types about which the library and encoding/json disagree, and nil
// for the others that were seen.
type corrections map[reflect.Type]*jsonschema.Schema

func (c corrections) schemaOf(t reflect.Type) (*jsonschema.Schema, error) {
	return jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: c})
}

// collect adds a type and those within it.
func (c corrections) collect(t reflect.Type) (err error) {
	if _, seen := c[t]; seen {
		return nil
	}
	if c[t] = ownForm(t); c[t] != nil {
		return nil
	}
	switch t.Kind() {
	case reflect.Struct:
		return c.collectFields(t)
	case reflect.Pointer, reflect.Slice, reflect.Array:
		return c.collect(t.Elem())
	case reflect.Map:
		if err := c.collect(t.Elem()); err != nil {
			return err
		}
		// A nil map is written as null.
		if c[t], err = c.schemaOf(t); err == nil {
			c[t].Type, c[t].Types = "", []string{"null", "object"}
		}
		return err
	default:
		return nil
	}
}

func (c corrections) collectFields(t reflect.Type) error {
	for _, field := range reflect.VisibleFields(t) {
		tag := field.Tag.Get("json")
		name, options, _ := strings.Cut(tag, ",")
		switch {
		case field.Anonymous && (name != "" || !isStruct(field.Type)):
			return fmt.Errorf("%s embeds %s, and does not take over its fields", t, field.Name)
		case field.Anonymous, !field.IsExported(), tag == "-":
			continue
		case slices.Contains(strings.Split(options, ","), "string"):
			return fmt.Errorf("the field %s.%s has the option string", t, field.Name)
		}
		if err := c.collect(field.Type); err != nil {
			return err
		}
	}
	return nil
}

func isStruct(t reflect.Type) bool {
	return t.Kind() == reflect.Struct || t.Kind() == reflect.Pointer && isStruct(t.Elem())
}

// ownForm returns the schema of a type whose JSON does not follow from its kind, or nil.
func ownForm(t reflect.Type) *jsonschema.Schema {
	methods := reflect.PointerTo(t)
	switch {
	case t == reflect.TypeFor[time.Time]():
		return &jsonschema.Schema{Type: "string", Format: "date-time"}
	case t == reflect.TypeFor[json.Number]():
		return &jsonschema.Schema{Type: "number"}
	case methods.Implements(reflect.TypeFor[json.Marshaler]()), methods.Implements(reflect.TypeFor[json.Unmarshaler]()):
		// Behind a pointer, the library would narrow an empty schema to null.
		return &jsonschema.Schema{Types: []string{"null", "boolean", "number", "string", "array", "object"}}
	case methods.Implements(reflect.TypeFor[encoding.TextMarshaler]()), methods.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return &jsonschema.Schema{Type: "string"}
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8 && ownForm(t.Elem()) == nil:
		return &jsonschema.Schema{Types: []string{"null", "string"}, ContentEncoding: "base64"}
	}
	return nil
}
