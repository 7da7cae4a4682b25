package expr

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/runmesh/runmesh/services/internal/jsontext"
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
		items, _ := jsontext.Items(text)
		values := make([]Value, len(items))
		for i, item := range items {
			values[i] = FromJSON(item)
		}
		return types.NewRefValList(types.DefaultTypeAdapter, values)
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

// toJSON returns a value as JSON text. A map that an expression built gets its keys sorted.
func toJSON(value Value) (string, error) {
	switch v := value.(type) {
	case types.Null:
		return jsontext.Null, nil
	case types.Bool, types.Int, types.Uint, types.String:
		return jsontext.Of(v.Value()), nil
	case types.Double:
		if f := float64(v); math.IsInf(f, 0) || math.IsNaN(f) {
			return "", fmt.Errorf("the result is %v, which JSON cannot hold", f)
		}
		return jsontext.Of(v.Value()), nil
	case hugeNumber:
		return string(v), nil
	case types.Bytes:
		return jsontext.Of(base64.StdEncoding.EncodeToString(v)), nil
	case types.Timestamp, types.Duration:
		return toJSON(v.ConvertToType(types.StringType))
	case *types.Optional:
		if !v.HasValue() {
			return jsontext.Null, nil
		}
		return toJSON(v.GetValue())
	case traits.Mapper:
		return mapToJSON(v)
	case traits.Lister:
		var items []string
		for it := v.Iterator(); it.HasNext() == types.True; {
			item, err := toJSON(it.Next())
			if err != nil {
				return "", err
			}
			items = append(items, item)
		}
		return jsontext.Array(items...), nil
	default:
		return "", fmt.Errorf("the result is a %s, which JSON cannot hold", value.Type().TypeName())
	}
}

func mapToJSON(m traits.Mapper) (string, error) {
	ordered, isObject := m.(*object)
	if isObject && ordered.text != "" {
		return ordered.text, nil
	}
	var members []jsontext.Member
	for it := m.Iterator(); it.HasNext() == types.True; {
		key := it.Next()
		value, err := toJSON(m.Get(key))
		if err != nil {
			return "", err
		}
		members = append(members, jsontext.Member{Key: fmt.Sprint(key.Value()), Value: value})
	}
	if !isObject {
		slices.SortFunc(members, func(a, b jsontext.Member) int { return strings.Compare(a.Key, b.Key) })
	}
	return jsontext.Object(members...), nil
}
