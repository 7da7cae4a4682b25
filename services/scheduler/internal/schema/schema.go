// Package schema checks JSON values against JSON Schemas.
package schema

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Schema is a compiled JSON Schema.
type Schema struct {
	// JSON is the schema's own text.
	JSON     string
	compiled *jsonschema.Schema
}

// Compile reads a schema, which can refer to nothing outside itself.
func Compile(text string) (*Schema, error) {
	const location = "runmesh:schema"
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	if err := compiler.AddResource(location, document); err != nil {
		return nil, err
	}
	compiled, err := compiler.Compile(location)
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		err = flatten(invalid.Err)
	}
	if err != nil {
		return nil, err
	}
	return &Schema{text, compiled}, nil
}

// Text returns the schema's own text, which is empty for a nil schema.
func (s *Schema) Text() string {
	if s == nil {
		return ""
	}
	return s.JSON
}

// Check returns an error that names each part of a value that breaks the schema. A nil schema
// allows every value.
func (s *Schema) Check(value string) error {
	if s == nil {
		return nil
	}
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(value))
	if err != nil {
		return err
	}
	return flatten(s.compiled.Validate(document))
}

// flatten puts the first causes of a validation error on one line.
func flatten(err error) error {
	const mostCauses = 10
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err
	}
	all := slices.Compact(slices.Sorted(slices.Values(causes(invalid))))
	return fmt.Errorf("%.2000s", strings.Join(all[:min(len(all), mostCauses)], "; "))
}

func causes(err *jsonschema.ValidationError) []string {
	if len(err.Causes) == 0 {
		return []string{strings.TrimPrefix(err.Error(), "at '': ")}
	}
	var all []string
	for _, cause := range err.Causes {
		all = append(all, causes(cause)...)
	}
	return all
}
