package schema

import (
	"encoding/json"
	"reflect"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/runmesh/runmesh/services/internal/pattern"
)

const (
	// deepest bounds how many parts of a schema can be applied one inside another.
	deepest = 1000
	// bytesPerUnit is how much text can be gone through in the time of applying one part.
	bytesPerUnit = 256
)

// meter bounds the work of one check. The validator has no limit of its own, and a schema of a few
// lines can have it apply one part a billion times.
type meter struct {
	// left is the work that may still be done. It is negative once there was too much.
	left  int
	depth int
	// failures counts those that the outcome may still depend on.
	failures int
}

// elided stands for each failure after the first few, of which a long list can have millions.
var elided = &jsonschema.ValidationError{ErrorKind: &kind.Group{}}

// gate is a part of a schema that is applied only while its meter has work left.
type gate struct {
	meter *meter
	part  *jsonschema.Schema
	// fixed is the cost of applying the part, and patterns the size of its regular expressions.
	fixed, patterns int
}

// install turns each part that can be reached from a value into an empty one with a gate to its content.
func (m *meter) install(value reflect.Value, seen map[*jsonschema.Schema]bool) {
	switch value.Kind() {
	case reflect.Interface:
		m.install(value.Elem(), seen)
	case reflect.Slice:
		for i := range value.Len() {
			m.install(value.Index(i), seen)
		}
	case reflect.Map:
		for entries := value.MapRange(); entries.Next(); {
			m.install(entries.Value(), seen)
		}
	case reflect.Pointer:
		if ref, _ := reflect.TypeAssert[*jsonschema.DynamicRef](value); ref != nil {
			m.install(reflect.ValueOf(ref.Ref), seen)
		} else if part, _ := reflect.TypeAssert[*jsonschema.Schema](value); part != nil && !seen[part] {
			seen[part] = true
			m.wrap(part, seen)
		}
	default:
	}
}

func (m *meter) wrap(shell *jsonschema.Schema, seen map[*jsonschema.Schema]bool) {
	part := new(*shell)
	for field, value := range reflect.ValueOf(shell).Elem().Fields() {
		if field.IsExported() {
			content := reflect.ValueOf(value.Interface())
			value.SetZero()
			m.install(content, seen)
		}
	}
	if part.Format != nil && part.Format.Name == "regex" {
		// Older drafts would have every value compiled.
		part.Format = nil
	}
	// These are what the validator reads of a part that is referred to.
	shell.DraftVersion, shell.Location = part.DraftVersion, part.Location
	shell.RecursiveAnchor, shell.DynamicAnchor = part.RecursiveAnchor, part.DynamicAnchor
	shell.Extensions = []jsonschema.SchemaExt{newGate(m, part)}
}

func newGate(m *meter, part *jsonschema.Schema) *gate {
	names := len(part.Required) + len(part.Dependencies) + len(part.DependentSchemas)
	for _, required := range part.DependentRequired {
		names += 1 + len(required)
	}
	g := &gate{meter: m, part: part, fixed: 1 + names/8}
	if part.Enum != nil {
		g.fixed += weight(part.Enum.Values) / 16
	}
	if part.Pattern != nil {
		g.patterns = pattern.Size(part.Pattern.String())
	}
	for expression := range part.PatternProperties {
		g.patterns += pattern.Size(expression.String())
	}
	return g
}

// Validate implements jsonschema.SchemaExt.
func (g *gate) Validate(ctx *jsonschema.ValidatorContext, value any) {
	m := g.meter
	if m.left >= 0 {
		// The validator looks for a cycle among the parts that it is inside.
		m.left -= g.cost(value) + m.depth/32
	}
	if m.left < 0 || m.depth >= deepest {
		m.left = -1
		return
	}
	before := m.failures
	m.depth++
	err := ctx.Validate(g.part, value, nil)
	m.depth--
	switch m.failures++; {
	case err == nil:
		m.failures = before
	case before < mostFailures:
		ctx.AddErr(err)
	default:
		ctx.AddErr(elided)
	}
}

func (g *gate) cost(value any) int {
	cost := g.fixed
	switch value := value.(type) {
	case string:
		cost += len(value) * (1 + g.patterns) / bytesPerUnit
	case json.Number:
		cost *= weight(value)
	case []any:
		cost += len(value) / 8
	case map[string]any:
		for key := range value {
			cost += len(key)*(1+g.patterns)/bytesPerUnit + len(g.part.PatternProperties)
		}
		cost += len(value) / 2
	}
	switch part := g.part; {
	case part.Enum != nil:
		// Comparing numbers is slow, and the rest is in the fixed cost.
		if _, isText := value.(string); !isText {
			cost += len(part.Enum.Values) * weight(value)
		}
	case part.UniqueItems, part.Const != nil:
		cost += 4 * weight(value)
	}
	return cost
}

// weight is the cost of going through all of a value. The validator spells out each number, so
// 1e999999 has a million digits.
func weight(value any) int {
	total := 1
	switch value := value.(type) {
	case string:
		total += len(value) / bytesPerUnit
	case json.Number:
		_, exponent, _ := strings.Cut(strings.ToLower(string(value)), "e")
		zeros, _ := strconv.ParseUint(strings.TrimLeft(exponent, "+-"), 10, 20)
		digits := min(len(value)+int(zeros), 1<<20)
		total += digits * digits / 4096
	case []any:
		for _, item := range value {
			total += weight(item)
		}
	case map[string]any:
		for key, member := range value {
			total += weight(key) + weight(member)
		}
	}
	return total
}
