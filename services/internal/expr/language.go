package expr

import (
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/env"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/ext"

	"github.com/runmesh/runmesh/internal/jsontext"
)

// arithmetic holds the operators that are declared anew, because CEL's own refuse `1.25 * 2`.
var arithmetic = map[string]func(a, b Value) Value{
	operators.Add:      operator("+", traits.Adder.Add),
	operators.Subtract: operator("-", traits.Subtractor.Subtract),
	operators.Multiply: operator("*", traits.Multiplier.Multiply),
	operators.Modulo:   operator("%", traits.Modder.Modulo),
	operators.Divide:   operator("/", traits.Divider.Divide),
}

// language is CEL with our extensions and no variables.
var language = sync.OnceValues(func() (*cel.Env, error) {
	standard := env.NewLibrarySubset()
	standard.AddExcludedFunctions(env.NewFunction(operators.Conditional))
	for name := range arithmetic {
		standard.AddExcludedFunctions(env.NewFunction(name))
	}
	options := []cel.EnvOption{
		cel.StdLib(cel.StdLibSubset(standard)),
		// CEL's own refuses `done ? 'text' : null`, whose sides differ in type.
		cel.Function(operators.Conditional, cel.Overload(overloads.Conditional, []*cel.Type{cel.BoolType, cel.DynType, cel.DynType}, cel.DynType)),
		cel.OptionalTypes(),
		cel.CrossTypeNumericComparisons(true),
		ext.Strings(),
		ext.Lists(),
		cel.Function("toJSON", cel.Overload("to_json", []*cel.Type{cel.DynType}, cel.StringType, cel.UnaryBinding(callToJSON))),
		cel.Function("fromJSON", cel.Overload("from_json", []*cel.Type{cel.StringType}, cel.DynType, cel.UnaryBinding(callFromJSON))),
	}
	for name, apply := range arithmetic {
		operands := []*cel.Type{cel.DynType, cel.DynType}
		options = append(options, cel.Function(name, cel.Overload("mixed"+name, operands, cel.DynType, cel.BinaryBinding(apply))))
	}
	return cel.NewCustomEnv(options...)
})

func operator[Trait any](symbol string, apply func(Trait, Value) Value) func(a, b Value) Value {
	return func(a, b Value) Value {
		left, right := widen(a, b), widen(b, a)
		if operand, ok := left.(Trait); ok {
			if result := apply(operand, right); !isMismatch(result) {
				return result
			}
		}
		return types.NewErr("cannot compute %s %s %s", a.Type().TypeName(), symbol, b.Type().TypeName())
	}
}

// widen makes an integer a decimal when it meets one.
func widen(value, other Value) Value {
	if other.Type() == types.DoubleType && (value.Type() == types.IntType || value.Type() == types.UintType) {
		return value.ConvertToType(types.DoubleType)
	}
	return value
}

func isMismatch(result Value) bool {
	err, failed := result.(*types.Err)
	return failed && err.Error() == "no such overload"
}

func callToJSON(value Value) Value {
	out := output{limit: defaultLimit}
	if out.value(value); out.err != nil {
		return types.WrapErr(out.err)
	}
	return types.String(out.text.String())
}

func callFromJSON(value Value) Value {
	text, _ := value.Value().(string)
	compact, err := jsontext.Compact(text)
	if err != nil {
		return types.NewErr("fromJSON: %v", err)
	}
	return FromJSON(compact)
}
