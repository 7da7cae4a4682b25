// Package schema checks JSON values against users' JSON Schemas, with a bound on the work.
package schema

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/runmesh/runmesh/services/internal/pattern"
)

const (
	// mostValues bounds a schema, and mostParts its maps, true and false. Compiling takes the
	// square of their count.
	mostValues, mostParts = 100_000, 5000
	// mostInstructions bounds all of a schema's patterns together.
	mostInstructions = 100_000
	// mostFailures is how many are kept of one check, and mostCauses how many are shown.
	mostFailures, mostCauses = 1000, 10
)

// base has a path, or a relative reference would quietly stand for the schema itself.
const (
	base     = "runmesh:///"
	location = base + "schema"
)

// Schema is a compiled JSON Schema. It is safe for concurrent use.
type Schema struct {
	// JSON is the schema's own text.
	JSON string
	// Weight is how many bytes of a workflow it counts for.
	Weight int

	// mutex guards the meter, which the compiled parts share.
	mutex    sync.Mutex
	meter    meter
	compiled *jsonschema.Schema
}

// Compile reads a schema, which can refer to nothing outside itself.
func Compile(text string) (*Schema, error) {
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	size := parts(document)
	switch {
	case size > mostParts || weight(document) > mostValues:
		return nil, fmt.Errorf("it is over the limit of %d parts or %d values, or holds a number with thousands of digits", mostParts, mostValues)
	case strings.Contains(text, `"$dynamicAnchor":"`):
		// The meter cannot reach the parts that only such an anchor leads to.
		return nil, errors.New("$dynamicAnchor is not supported; use $anchor and $ref")
	}
	patterns := &patterns{compiled: map[string]*regexp.Regexp{}}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(noLoader{})
	compiler.UseRegexpEngine(patterns.compile)
	if err := compiler.AddResource(location, document); err != nil {
		return nil, err
	}
	s := &Schema{JSON: text}
	switch s.compiled, err = compiler.Compile(location); {
	case patterns.instructions > mostInstructions:
		return nil, errPatterns
	case err != nil:
		return nil, explain(err)
	}
	seen := map[*jsonschema.Schema]bool{}
	s.meter.install(reflect.ValueOf(s.compiled), seen)
	s.Weight = len(text) + 128*max(size, len(seen)) + 4*patterns.instructions
	return s, nil
}

func parts(value any) int {
	count := 0
	switch value := value.(type) {
	case bool:
		count++
	case []any:
		for _, item := range value {
			count += parts(item)
		}
	case map[string]any:
		count++
		for _, member := range value {
			count += parts(member)
		}
	}
	return count
}

type noLoader struct{}

func (noLoader) Load(string) (any, error) { return nil, errors.ErrUnsupported }

var errPatterns = fmt.Errorf("its patterns are over the limit of %d instructions; shorten them, or lower their counts like {1000}", mostInstructions)

// patterns compiles each regular expression of a schema once.
type patterns struct {
	compiled     map[string]*regexp.Regexp
	instructions int
}

func (p *patterns) compile(expression string) (jsonschema.Regexp, error) {
	if known := p.compiled[expression]; known != nil {
		return known, nil
	}
	if p.instructions <= mostInstructions {
		p.instructions += pattern.Size(expression)
	}
	if p.instructions > mostInstructions {
		return nil, errPatterns
	}
	compiled, err := regexp.Compile(expression)
	if err != nil {
		return nil, err
	}
	p.compiled[expression] = compiled
	return compiled, nil
}

func explain(err error) error {
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		return flatten(invalid.Err)
	}
	if outside, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return fmt.Errorf("it refers to %.200q, and can refer to nothing outside itself; copy that into $defs", strings.TrimPrefix(outside.URL, base))
	}
	return errors.New(strings.ReplaceAll(err.Error(), location, ""))
}

// Text returns the schema's own text, which is empty for a nil schema.
func (s *Schema) Text() string {
	if s == nil {
		return ""
	}
	return s.JSON
}

// Check returns an error that names each part of a value that breaks the schema, and quotes none,
// since redaction could not find it there. A nil schema allows every value.
func (s *Schema) Check(value string) error {
	if s == nil || s.compiled == nil {
		return nil
	}
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(value))
	if err != nil {
		return err
	}
	allowed := min(1_000_000+2*len(value), 20_000_000)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.meter = meter{left: allowed}
	if err = s.compiled.Validate(document); s.meter.left < 0 {
		return fmt.Errorf("checking this value is over the limit of %d operations; simplify the schema, or shorten the value's numbers", allowed)
	}
	if invalid, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		unquote(invalid)
	}
	return flatten(err)
}

// flatten puts the first causes of a validation error on one line.
func flatten(err error) error {
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err
	}
	all := slices.Compact(slices.Sorted(slices.Values(causes(nil, invalid))))
	return fmt.Errorf("%.2000s", strings.Join(all[:min(len(all), mostCauses)], "; "))
}

// causes appends the innermost ones. Each may quote a whole value, so it stops at a few.
func causes(found []string, err *jsonschema.ValidationError) []string {
	if len(err.Causes) == 0 && err != elided {
		return append(found, fmt.Sprintf("%.500s", strings.ReplaceAll(strings.TrimPrefix(err.Error(), "at '': "), location, "")))
	}
	for _, cause := range err.Causes {
		if len(found) < 5*mostCauses {
			found = causes(found, cause)
		}
	}
	return found
}

// Lenient reads a schema that is another's to enforce. One that cannot be compiled keeps its text,
// and allows every value.
func Lenient(text string) *Schema {
	if !strings.HasPrefix(text, "{") {
		return nil
	}
	if compiled, err := Compile(text); err == nil {
		return compiled
	}
	return &Schema{JSON: text}
}
