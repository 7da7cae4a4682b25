package expr

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/traits"

	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/internal/units"
)

// ErrTooLarge means that a result passed its scope's limit.
var ErrTooLarge = errors.New("the result is too large")

// output is JSON text in the making. It stops at its limit, because a value that refers to one
// large string many times is cheap to compute and only grows as it is written out.
type output struct {
	text  strings.Builder
	limit units.Size
	// cost is that of the expressions that have been evaluated for it.
	cost uint64
	// err is the first error, after which nothing more is written.
	err error
}

func (o *output) fail(err error) {
	if o.err == nil {
		o.err = err
	}
}

func (o *output) write(text string) {
	if units.Size(o.text.Len()+len(text)) > o.limit {
		o.fail(ErrTooLarge)
	}
	if o.err == nil {
		o.text.WriteString(text)
	}
}

// each writes count things with commas between them.
func (o *output) each(count int, write func(i int)) {
	for i := 0; i < count && o.err == nil; i++ {
		if i > 0 {
			o.write(",")
		}
		write(i)
	}
}

func (o *output) array(count int, item func(i int)) {
	o.write("[")
	o.each(count, item)
	o.write("]")
}

func (o *output) object(count int, key func(i int) string, value func(i int)) {
	o.write("{")
	o.each(count, func(i int) {
		o.write(jsontext.Of(key(i)) + ":")
		value(i)
	})
	o.write("}")
}

func (o *output) value(value Value) {
	switch v := value.(type) {
	case types.Null:
		o.write(jsontext.Null)
	case types.Int:
		o.write(strconv.FormatInt(int64(v), 10))
	case types.Bool, types.Uint, types.String:
		o.write(jsontext.Of(v.Value()))
	case types.Double:
		if f := float64(v); math.IsInf(f, 0) || math.IsNaN(f) {
			o.fail(fmt.Errorf("the result is %v, which JSON cannot hold", f))
		} else {
			o.write(jsontext.Of(f))
		}
	case hugeNumber:
		o.write(string(v))
	case types.Bytes:
		o.write(jsontext.Of(base64.StdEncoding.EncodeToString(v)))
	case types.Timestamp, types.Duration:
		o.value(v.ConvertToType(types.StringType))
	case *types.Optional:
		if v.HasValue() {
			o.value(v.GetValue())
		} else {
			o.write(jsontext.Null)
		}
	case traits.Mapper:
		o.mapping(v)
	case traits.Lister:
		o.array(int(count(v)), func(i int) { o.value(v.Get(types.Int(i))) })
	default:
		o.fail(fmt.Errorf("the result is a %s, which JSON cannot hold", value.Type().TypeName()))
	}
}

// mapping sorts the keys of a map that an expression built, which have no order of their own.
func (o *output) mapping(m traits.Mapper) {
	ordered, isObject := m.(*object)
	if isObject && ordered.text != "" {
		o.write(ordered.text)
		return
	}
	name := func(key Value) string { return fmt.Sprint(key.Value()) }
	keys := elements(m)
	if !isObject {
		slices.SortFunc(keys, func(a, b Value) int { return strings.Compare(name(a), name(b)) })
	}
	o.object(len(keys), func(i int) string { return name(keys[i]) }, func(i int) { o.value(m.Get(keys[i])) })
}

func elements(collection traits.Iterable) []Value {
	var all []Value
	for it := collection.Iterator(); it.HasNext() == types.True; {
		all = append(all, it.Next())
	}
	return all
}
