package expr

import (
	"fmt"
	"slices"
	"sync"

	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/interpreter"
)

// costLimit bounds one evaluation of a template. A unit is about one operation, or ten bytes of text.
const costLimit = 10_000_000

var errTooCostly = fmt.Errorf("this is over the cost limit of %d operations; do such work in a run step", costLimit)

// prepaid is a call that is paid for before it is made. CEL charges afterwards, when one call may
// have taken minutes or all the memory there is, and charges 1 where it does not know the types.
type prepaid struct {
	interpreter.InterpretableCall
	operands []interpreter.InterpretableV2
	binding  *functions.Overload
}

// bindings has each function's implementation, which picks the overload by the arguments.
var bindings = sync.OnceValues(func() (map[string]*functions.Overload, error) {
	environment, err := language()
	if err != nil {
		return nil, err
	}
	all := map[string]*functions.Overload{}
	for name, function := range environment.Functions() {
		overloads, err := function.Bindings()
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(overloads, func(o *functions.Overload) bool { return o.Operator == name && !o.NonStrict }); i >= 0 {
			all[name] = overloads[i]
		}
	}
	all[operators.Equals] = &functions.Overload{Binary: types.Equal}
	all[operators.NotEquals] = &functions.Overload{Binary: func(a, b Value) Value { return types.Bool(types.Equal(a, b) != types.True) }}
	return all, nil
})

// prepay is a decorator of CEL's programs.
func prepay(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	all, err := bindings()
	if call, ok := node.(interpreter.InterpretableCall); ok && all[call.Function()] != nil {
		return &prepaid{call, call.Args(), all[call.Function()]}, nil
	}
	return node, err
}

// OverloadID keeps CEL's own prices from being looked up.
func (*prepaid) OverloadID() string { return prepaidID }

const prepaidID = "prepaid"

func (p *prepaid) Eval(activation interpreter.Activation) Value {
	return interpreter.EvalActivation(activation, p.Exec)
}

func (p *prepaid) Exec(frame *interpreter.ExecutionFrame) Value {
	args := make([]Value, len(p.operands))
	for i, operand := range p.operands {
		if args[i] = operand.Exec(frame); types.IsError(args[i]) {
			return args[i]
		}
	}
	paid := price(p.Function(), args)
	p.pay(frame, paid+1)
	result := p.call(args)
	// Escapes make some results a few times as long as what they were made from.
	p.pay(frame, max(length(result)/bytesMade, paid)-paid)
	return result
}

// pay ends the evaluation if it takes the cost over the limit.
func (p *prepaid) pay(frame *interpreter.ExecutionFrame, amount uint64) {
	if amount > 0 {
		frame.CostTracker().EvalZeroArity(frame, p.ID(), p, types.Uint(amount))
	}
}

func (p *prepaid) call(args []Value) Value {
	switch b := p.binding; {
	case b.OperandTrait != 0 && !args[0].Type().HasTrait(b.OperandTrait):
	case len(args) == 1 && b.Unary != nil:
		return b.Unary(args[0])
	case len(args) == 2 && b.Binary != nil:
		return b.Binary(args[0], args[1])
	case b.Function != nil:
		return b.Function(args...)
	}
	return types.NewErr("no such overload: %s", p.Function())
}

// till takes what prepaid pays.
type till struct{}

func (till) CallCost(_, overloadID string, _ []Value, result Value) *uint64 {
	if amount, ok := result.(types.Uint); ok && overloadID == prepaidID {
		return new(uint64(amount))
	}
	return nil
}
