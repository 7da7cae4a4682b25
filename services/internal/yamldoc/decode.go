package yamldoc

import (
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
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
//
// A field may have more tags: `default` is its value when its map lacks the key, `oneof` lists the
// texts that it may be, and `min` is the least number.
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
		value := reflect.New(target.Type().Elem())
		if !decode(node, value.Elem(), problems) {
			return false
		}
		target.Set(value)
	case !fill(node, target, problems):
		problems.Add(node, "expected %s, found %s%s", expectation(target), node, quoteHint(node, target))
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
	var keys []string
	for _, field := range Fields(reflect.TypeOf(target).Elem()) {
		keys = append(keys, field.Tag.Get("yaml"))
	}
	return keys
}

// knownFields holds the result of Fields for each type, which a file may have thousands of.
var knownFields sync.Map

// Fields returns the fields of a struct that take a key. The caller must not change them.
func Fields(structType reflect.Type) []reflect.StructField {
	if fields, ok := knownFields.Load(structType); ok {
		return fields.([]reflect.StructField)
	}
	fields := slices.DeleteFunc(reflect.VisibleFields(structType), func(field reflect.StructField) bool { return field.Tag.Get("yaml") == "" })
	knownFields.Store(structType, fields)
	return fields
}

// Default returns the value of a field's `default` tag, or nil.
func Default(field reflect.StructField) *Node {
	text, ok := field.Tag.Lookup("default")
	if !ok {
		return nil
	}
	return &Node{Kind: plainKind(text), Text: text}
}

func fillStruct(node *Node, target reflect.Value, problems *Problems) {
	fields := Fields(target.Type())
	for _, field := range fields {
		if value := Default(field); value != nil {
			decode(value, target.FieldByIndex(field.Index), problems)
		}
	}
	for _, entry := range node.Fields {
		i := slices.IndexFunc(fields, func(field reflect.StructField) bool { return field.Tag.Get("yaml") == entry.Key.Text })
		switch {
		case problems.Full():
		case i < 0:
			problems.Add(entry.Key, "unknown key %s; %s", entry.Key, Hint(entry.Key.Text, Keys(target.Addr().Interface())))
		case decode(entry.Value, target.FieldByIndex(fields[i].Index), problems) && entry.Value.IsScalar():
			checkTags(entry, fields[i].Tag, problems)
		}
	}
}

func checkTags(entry Field, tag reflect.StructTag, problems *Problems) {
	key, value := entry.Key.Text, entry.Value
	if choices := strings.Fields(tag.Get("oneof")); len(choices) > 0 && !slices.Contains(choices, value.Text) {
		problems.Add(value, "unknown %s %s; %s", key, value, Hint(value.Text, choices))
	}
	if least, err := strconv.ParseFloat(tag.Get("min"), 64); err == nil {
		if number, err := strconv.ParseFloat(value.JSON(), 64); err == nil && number < least {
			problems.Add(value, "%s must be at least %v, not %s", key, least, value)
		}
	}
}

// quoteHint explains why "3" is no number, and "true" not true.
func quoteHint(node *Node, target reflect.Value) string {
	if unquoted := (&Node{Kind: plainKind(node.Text), Text: node.Text}); node.Kind == String && unquoted.IsScalar() && fill(unquoted, target, &Problems{}) {
		return "; remove its quotes"
	}
	return ""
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
