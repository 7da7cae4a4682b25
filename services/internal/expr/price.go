package expr

import (
	"math"
	"math/bits"
	"strings"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/traits"

	"github.com/runmesh/runmesh/services/internal/pattern"
)

// How many bytes of text one unit of cost pays for.
const bytesMade, bytesSearched, bytesCompared = 10, 100, 1000

// price returns what a call may cost, from its arguments.
func price(function string, args []Value) uint64 {
	if len(args) == 0 {
		return 0
	}
	first, last := args[0], args[len(args)-1]
	switch function {
	case operators.Add:
		// Macros append to the list on the left, which is not copied.
		return (length(first)+length(last))/bytesMade + count(last)
	case operators.Equals, operators.NotEquals, operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals:
		if isCollection(first) && isCollection(last) {
			return weight(first, bytesCompared)
		}
		return min(length(first), length(last)) / bytesCompared
	case "toJSON", "format":
		return weight(first, bytesMade) + weight(last, bytesMade)*uint64(len(args)-1)
	case "join":
		return weight(first, bytesMade) + count(first)*length(last)/bytesMade
	}
	if cost, ok := listPrice(function, first, last); ok {
		return cost
	}
	return textPrice(function, args)
}

func listPrice(function string, first, last Value) (uint64, bool) {
	switch function {
	case operators.In:
		return max(count(last), 1) * weight(first, bytesCompared), true
	case "lists.range":
		// The function itself refuses a size that is out of bounds.
		size, _ := first.(types.Int)
		return uint64(min(max(size, 0), costLimit/10)), true
	case "distinct":
		return count(first) * weight(first, bytesCompared) / 2, true
	case "hasOnly", "hasAny", "hasAll", "hasExactly":
		return count(first)*weight(last, bytesCompared) + count(last)*weight(first, bytesCompared), true
	case "sort", "@sortByAssociatedKeys":
		return weight(last, bytesCompared) * uint64(bits.Len64(count(last))), true
	case "flatten":
		return leaves(first), true
	case "slice", "reverse", "optional.unwrap", "unwrapOpt":
		return count(first) + length(first)/bytesMade, true
	default:
		return 0, false
	}
}

func textPrice(function string, args []Value) uint64 {
	var texts [3]string
	var size uint64
	for i, arg := range args[:min(len(args), len(texts))] {
		text, _ := arg.(types.String)
		texts[i], size = string(text), size+length(arg)
	}
	occurrences := func(part string) uint64 { return uint64(strings.Count(texts[0], part)) }
	switch function {
	case "replace":
		return (size + occurrences(texts[1])*uint64(len(texts[2]))) / bytesMade
	case "split":
		return size/bytesMade + 2*occurrences(texts[1])
	case "fromJSON":
		return size/bytesMade + 4*(occurrences(",")+occurrences("["))
	case "indexOf", "lastIndexOf":
		// Their search compares at every place.
		return size/bytesMade + uint64(len(texts[0])*len(texts[1]))/bytesSearched
	case "matches":
		size := uint64(pattern.Size(texts[1]))
		return 4*size + size*uint64(len(texts[0]))/bytesSearched
	case "size", "contains":
		return size / bytesSearched
	case "startsWith", "endsWith":
		return uint64(len(texts[1])) / bytesCompared
	default:
		return size / bytesMade
	}
}

func isCollection(value Value) bool {
	switch value.(type) {
	case traits.Lister, traits.Mapper, *types.Optional:
		return true
	default:
		return false
	}
}

// length is the bytes of a string or of bytes, and otherwise 0.
func length(value Value) uint64 {
	switch v := value.(type) {
	case types.String:
		return uint64(len(v))
	case types.Bytes:
		return uint64(len(v))
	case hugeNumber:
		return uint64(len(v))
	default:
		return 0
	}
}

// count is the items of a list, and otherwise 0.
func count(value Value) uint64 {
	list, ok := value.(traits.Lister)
	if !ok {
		return 0
	}
	size, _ := list.Size().(types.Int)
	return uint64(size)
}

// weight is the cost of going through all of a value.
func weight(value Value, bytesPerUnit uint64) uint64 {
	s := scale{bytesPerUnit: bytesPerUnit}
	s.add(value)
	return s.total
}

// leaves is the cost of going through a list and the lists in it.
func leaves(value Value) uint64 {
	s := scale{listsOnly: true}
	s.add(value)
	return s.total
}

// scale stops at the limit, because a value that holds one list many times is small only in memory.
type scale struct {
	bytesPerUnit uint64
	listsOnly    bool
	total        uint64
}

func (s *scale) add(value Value) {
	s.total++
	if list, ok := value.(traits.Lister); ok {
		for i, n := uint64(0), count(list); i < n && s.total <= costLimit; i++ {
			s.add(list.Get(types.Int(i)))
		}
	} else if !s.listsOnly {
		s.addContent(value)
	}
}

func (s *scale) addContent(value Value) {
	if o, ok := value.(*object); ok && o.text != "" && s.bytesPerUnit == bytesMade {
		s.total += uint64(len(o.text)) / bytesMade
		return
	}
	switch v := value.(type) {
	case traits.Mapper:
		for keys := v.Iterator(); s.total <= costLimit && keys.HasNext() == types.True; {
			key := keys.Next()
			s.add(key)
			s.add(v.Get(key))
		}
	case *types.Optional:
		if v.HasValue() {
			s.add(v.GetValue())
		}
	case types.Double:
		// Written out in full, it has a digit for each power of ten.
		_, exponent := math.Frexp(float64(v))
		s.total += uint64(max(exponent, -exponent)/3) / s.bytesPerUnit
	default:
		s.total += length(v) / s.bytesPerUnit
	}
}
