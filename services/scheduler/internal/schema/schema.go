// Package schema checks JSON values against JSON Schemas.
package schema

import (
	"errors"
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
	if err != nil {
		return nil, err
	}
	return &Schema{text, compiled}, nil
}

// Check returns an error that names each part of a value that breaks the schema.
func (s *Schema) Check(value string) error {
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(value))
	if err != nil {
		return err
	}
	err = s.compiled.Validate(document)
	if invalid, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		return errors.New(strings.Join(slices.Sorted(slices.Values(causes(invalid))), "; "))
	}
	return err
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
