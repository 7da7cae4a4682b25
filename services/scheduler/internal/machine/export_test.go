package machine

import (
	"fmt"
	"reflect"

	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// Diff compares every field of two states of one definition, but for what they have cached, and says
// where they first differ. It visits each pointer once, which go-cmp does not, and a state is full of cycles.
func Diff(a, b *State) string {
	return comparison{}.of(reflect.ValueOf(a), reflect.ValueOf(b))
}

// comparison has the pairs of pointers that have been come to.
type comparison map[visit]bool

type visit struct {
	a, b uintptr
	of   reflect.Type
}

func (seen comparison) of(a, b reflect.Value) string {
	if !a.IsValid() || !b.IsValid() || a.Type() != b.Type() {
		return differs(a.IsValid() || b.IsValid(), a, b)
	}
	switch a.Kind() {
	case reflect.Pointer:
		pair := visit{a.Pointer(), b.Pointer(), a.Type()}
		if pair.a == pair.b || seen[pair] {
			return ""
		}
		seen[pair] = true
		return seen.of(a.Elem(), b.Elem())
	case reflect.Func:
		return ""
	case reflect.Interface:
		return seen.of(a.Elem(), b.Elem())
	case reflect.Struct:
		return seen.ofFields(a, b)
	case reflect.Slice, reflect.Map:
		if a.Len() != b.Len() {
			return differs(true, a.Len(), b.Len())
		}
		return seen.ofItems(a, b)
	default:
		return differs(!a.Equal(b), a, b)
	}
}

func (seen comparison) ofItems(a, b reflect.Value) string {
	if a.Kind() == reflect.Slice {
		for i := range a.Len() {
			if difference := seen.of(a.Index(i), b.Index(i)); difference != "" {
				return fmt.Sprintf("[%d]%s", i, difference)
			}
		}
		return ""
	}
	for item := a.MapRange(); item.Next(); {
		if difference := seen.of(item.Value(), b.MapIndex(item.Key())); difference != "" {
			return fmt.Sprintf("[%v]%s", item.Key(), difference)
		}
	}
	return ""
}

func (seen comparison) ofFields(a, b reflect.Value) string {
	for _, field := range comparedFields(a.Type()) {
		if difference := seen.of(a.Field(field), b.Field(field)); difference != "" {
			return "." + a.Type().Field(field).Name + difference
		}
	}
	return ""
}

var fieldsByType = map[reflect.Type][]int{}

// comparedFields leaves out caches: a message's, a lazy value's, and the schema that each fold
// compiles anew for an MCP server's tool.
func comparedFields(of reflect.Type) []int {
	if fields, known := fieldsByType[of]; known {
		return fields
	}
	_, message := of.FieldByName("sizeCache")
	for i := range of.NumField() {
		field := of.Field(i)
		cached := message && !field.IsExported() || of == reflect.TypeFor[lazyValue]() && field.Name == "value" || of == reflect.TypeFor[workflow.Tool]() && field.Name == "Input"
		if !cached {
			fieldsByType[of] = append(fieldsByType[of], i)
		}
	}
	return fieldsByType[of]
}

func differs(does bool, a, b any) string {
	if !does {
		return ""
	}
	return fmt.Sprintf(": %v, and not %v", a, b)
}
