package expr

import (
	"encoding/json"
	"reflect"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/runmesh/runmesh/internal/jsontext"
)

// Value is data as an expression sees it.
type Value = ref.Val

// FromJSON wraps JSON text that is known to be valid and compact. An object is taken apart only
// when an expression looks into it, and one that is passed on whole keeps its text.
func FromJSON(text string) Value {
	switch text[0] {
	case '{':
		return &object{text: text}
	case '[':
		return readList(json.NewDecoder(strings.NewReader(text)), text)
	case '"':
		var s string
		_ = json.Unmarshal([]byte(text), &s)
		return types.String(s)
	case 't', 'f':
		return types.Bool(text[0] == 't')
	case 'n':
		return types.NullValue
	default:
		return number(text)
	}
}

// readList reads a list, and the lists in it, in one pass over their text.
func readList(decoder *json.Decoder, text string) Value {
	var values []Value
	for _, _ = decoder.Token(); decoder.More(); {
		if strings.HasPrefix(strings.TrimPrefix(text[decoder.InputOffset():], ","), "[") {
			values = append(values, readList(decoder, text))
		} else if item, err := jsontext.Next(decoder, text); err == nil {
			values = append(values, FromJSON(item))
		} else {
			return types.WrapErr(err)
		}
	}
	_, _ = decoder.Token()
	return types.NewRefValList(types.DefaultTypeAdapter, values)
}

// Holds reports whether a value has all that a pattern has: an object each of the pattern's keys,
// with values that hold the pattern's in turn, and anything else an equal value.
func Holds(value, pattern Value) bool {
	wanted, isObject := pattern.(*object)
	actual, alsoObject := value.(*object)
	if !isObject || !alsoObject {
		return value.Equal(pattern) == types.True
	}
	for _, key := range wanted.content().Keys() {
		part, _ := wanted.content().Find(key)
		if found, ok := actual.content().Find(key); !ok || !Holds(found, part) {
			return false
		}
	}
	return true
}

func number(text string) Value {
	if strings.ContainsAny(text, ".eE") {
		if f, err := strconv.ParseFloat(text, 64); err == nil {
			return types.Double(f)
		}
	} else if i, err := strconv.ParseInt(text, 10, 64); err == nil {
		return types.Int(i)
	}
	return hugeNumber(text)
}

// hugeNumber is a number that 64 bits cannot hold. It can be passed on and compared for equality,
// and arithmetic on it is an error rather than a rounded result.
type hugeNumber string

var hugeNumberType = types.NewOpaqueType("number beyond 64 bits")

func (h hugeNumber) ConvertToNative(reflect.Type) (any, error) { return json.Number(h), nil }
func (h hugeNumber) Equal(other Value) Value                   { return types.Bool(other == Value(h)) }
func (h hugeNumber) Type() ref.Type                            { return hugeNumberType }
func (h hugeNumber) Value() any                                { return string(h) }

func (h hugeNumber) ConvertToType(to ref.Type) Value {
	if to == types.TypeType {
		return hugeNumberType
	}
	return types.String(h).ConvertToType(to)
}
