package yamldoc

import (
	"encoding"
	"encoding/json"
	"reflect"
)

// Checker is a decoding target that has rules beyond the types of its fields.
type Checker interface {
	// CheckYAML is called once the target has been filled from node.
	CheckYAML(node *Node, problems *Problems)
}

// Decode fills what target points to from a node, and reports every value that does not fit.
//
// A struct takes the keys that its `yaml` tags name, and no others. A string takes any scalar as
// it was written, an encoding.TextUnmarshaler likewise, and a *Node takes the node itself. A key
// with no value leaves any other target as it was, so targets can hold defaults.
func Decode(node *Node, target any, problems *Problems) {
	decode(node, reflect.ValueOf(target).Elem(), problems)
}

// decode reports whether the node was of the right kind.
func decode(node *Node, target reflect.Value, problems *Problems) bool {
	switch {
	case target.Type() == reflect.TypeFor[*Node]():
		target.Set(reflect.ValueOf(node))
		return true
	case node.Kind == Null:
	case target.Kind() == reflect.Pointer:
		// A value that does not fit leaves the pointer nil, so that no check trips over its zero.
		if value := reflect.New(target.Type().Elem()); decode(node, value.Elem(), problems) {
			target.Set(value)
		}
	case !fill(node, target, problems):
		problems.Add(node, "expected %s, found %s", expectation(target), node)
		return false
	}
	if checker, ok := reflect.TypeAssert[Checker](target.Addr()); ok {
		checker.CheckYAML(node, problems)
	}
	return true
}

// fill reports false when the node is of the wrong kind for the target.
func fill(node *Node, target reflect.Value, problems *Problems) bool {
	if text, ok := reflect.TypeAssert[encoding.TextUnmarshaler](target.Addr()); ok {
		if !node.IsScalar() {
			return false
		}
		if err := text.UnmarshalText([]byte(node.Text)); err != nil {
			problems.Add(node, "%v", err)
		}
		return true
	}
	switch target.Kind() {
	case reflect.String:
		target.SetString(node.Text)
		return node.IsScalar()
	case reflect.Slice:
		target.Set(reflect.MakeSlice(target.Type(), len(node.Items), len(node.Items)))
		for i, item := range node.Items {
			decode(item, target.Index(i), problems)
		}
		return node.Kind == List
	case reflect.Map:
		target.Set(reflect.MakeMap(target.Type()))
		for _, field := range node.Fields {
			value := reflect.New(target.Type().Elem()).Elem()
			decode(field.Value, value, problems)
			target.SetMapIndex(reflect.ValueOf(field.Key.Text), value)
		}
		return node.Kind == Map
	case reflect.Struct:
		fillStruct(node, target, problems)
		return node.Kind == Map
	default:
		return node.IsScalar() && json.Unmarshal([]byte(node.JSON()), target.Addr().Interface()) == nil
	}
}

// Keys returns the keys that the struct which target points to takes.
func Keys(target any) []string {
	keys, _ := fieldsOf(reflect.TypeOf(target).Elem())
	return keys
}

func fieldsOf(structType reflect.Type) (keys []string, indexes map[string][]int) {
	indexes = map[string][]int{}
	for _, field := range reflect.VisibleFields(structType) {
		if key := field.Tag.Get("yaml"); key != "" {
			keys = append(keys, key)
			indexes[key] = field.Index
		}
	}
	return keys, indexes
}

func fillStruct(node *Node, target reflect.Value, problems *Problems) {
	known, fields := fieldsOf(target.Type())
	for _, field := range node.Fields {
		if index, ok := fields[field.Key.Text]; ok {
			decode(field.Value, target.FieldByIndex(index), problems)
		} else {
			problems.Add(field.Key, "unknown key %s; %s", field.Key, Hint(field.Key.Text, known))
		}
	}
}

func expectation(target reflect.Value) string {
	_, text := reflect.TypeAssert[encoding.TextUnmarshaler](target.Addr())
	switch kind := target.Kind(); {
	case text, kind == reflect.String:
		return "text"
	case kind == reflect.Slice:
		return "a list"
	case kind == reflect.Map, kind == reflect.Struct:
		return "a map"
	case kind == reflect.Bool:
		return "true or false"
	case target.CanInt():
		return "a whole number"
	default:
		return "a number"
	}
}
