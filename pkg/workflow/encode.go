package workflow

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// encode returns a part of a definition in a form that encoding/json writes as the file has it. The
// path names the part, for errors.
func encode(value reflect.Value, path string) (any, error) {
	if value.Kind() == reflect.Interface {
		// A user's value keeps its own tags and methods.
		text, err := marshal(value.Interface())
		if failed, ok := errors.AsType[*json.MarshalerError](err); ok {
			err = failed.Err
		}
		return text, at(path, err)
	}
	switch part := value.Interface().(type) {
	case time.Duration:
		return duration(part), nil
	case Condition:
		return Expr(part.cel()), nil
	case Case:
		part.When = part.When.unless(part.Unless)
		return encodeStruct(reflect.ValueOf(part), path)
	case Step:
		step, err := part.resolved()
		if err != nil {
			return nil, at(path, err)
		}
		return encodeStruct(reflect.ValueOf(step), path)
	}
	switch value.Kind() {
	case reflect.Pointer:
		return encode(value.Elem(), path)
	case reflect.Struct:
		return encodeStruct(value, path)
	case reflect.Slice:
		return encodeList(value, path)
	case reflect.Map:
		return encodeMap(value, path)
	default:
		return value.Interface(), nil
	}
}

// encodeStruct follows the tags. `key:"a.b"` is the key b in the map a. A zero field is left out,
// unless it has `always` and no other field has set its key. `inline` adds an action's own keys.
func encodeStruct(value reflect.Value, path string) (*object, error) {
	all := new(object)
	return all, all.addFields(value, path)
}

func (o *object) addFields(value reflect.Value, path string) error {
	for _, field := range reflect.VisibleFields(value.Type()) {
		tag, tagged := field.Tag.Lookup("key")
		key, option, _ := strings.Cut(tag, ",")
		content, place := value.FieldByIndex(field.Index), path+"."+field.Name
		if !tagged || content.IsZero() && (option != "always" || o.values[key] != nil) {
			continue
		}
		if option == "inline" {
			action := reflect.Indirect(content.Elem())
			if !action.IsValid() {
				return at(place, errors.New("the action is a nil pointer"))
			}
			if err := o.addFields(action, place); err != nil {
				return err
			}
			continue
		}
		encoded, err := encode(content, place)
		if err != nil {
			return err
		}
		if !o.set(key, encoded) {
			return at(place, fmt.Errorf("another field sets %s too; keep one", key))
		}
	}
	return nil
}

func encodeList(list reflect.Value, path string) (_ []any, err error) {
	items := make([]any, list.Len())
	for i := range items {
		if items[i], err = encode(list.Index(i), fmt.Sprintf("%s[%d]", path, i)); err != nil {
			return nil, err
		}
	}
	return items, nil
}

func encodeMap(named reflect.Value, path string) (_ map[string]any, err error) {
	entries := map[string]any{}
	for key, value := range named.Seq2() {
		name := key.String()
		place := fmt.Sprintf("%s[%q]", path, name)
		if tool, isTool := reflect.TypeAssert[ToolDefinition](value); isTool {
			if tool, err = tool.resolved(name); err != nil {
				return nil, at(place, err)
			}
			value = reflect.ValueOf(tool)
		}
		if entries[name], err = encode(value, place); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// duration avoids µs and ns, which a file does not take.
func duration(length time.Duration) string {
	if length > 0 && length < time.Millisecond {
		return strconv.FormatFloat(float64(length)/float64(time.Millisecond), 'f', -1, 64) + "ms"
	}
	return length.String()
}

func at(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", strings.TrimPrefix(path, "."), err)
}

// object is a JSON object whose keys stay in the order in which people read them.
type object struct {
	keys   []string
	values map[string]any
}

// set reports whether the key was free.
func (o *object) set(key string, value any) bool {
	if outer, inner, nested := strings.Cut(key, "."); nested {
		o.set(outer, new(object))
		return o.values[outer].(*object).set(inner, value)
	}
	if slices.Contains(o.keys, key) {
		return false
	}
	if o.values == nil {
		o.values = map[string]any{}
	}
	o.keys, o.values[key] = append(o.keys, key), value
	return true
}

func (o *object) MarshalJSON() ([]byte, error) {
	members := make([][]byte, len(o.keys))
	for i, key := range o.keys {
		value, err := marshal(o.values[key])
		if err != nil {
			return nil, err
		}
		members[i] = fmt.Appendf(nil, "%q:%s", key, value)
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(","))), nil
}

// marshal leaves the <, > and & of expressions readable.
func marshal(value any) (json.RawMessage, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSpace(text.Bytes()), err
}
