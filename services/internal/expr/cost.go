package expr

import (
	"fmt"
	"slices"
	"sync"

	"cel.dev/cel-go/common/ast"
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
	pay(frame, paid+1)
	result := p.call(args)
	// Escapes make some results a few times as long as what they were made from.
	pay(frame, max(length(result)/bytesMade, paid)-paid)
	return result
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

// payForLiterals returns a decorator that charges each pass of a macro for the literals in it. To
// CEL they are free, though a list of them takes memory each time.
func payForLiterals(tree *ast.AST) interpreter.InterpretableDecoratorV2 {
	literals := map[int64]int{}
	for _, macro := range ast.MatchDescendants(ast.NavigateAST(tree), ast.KindMatcher(ast.ComprehensionKind)) {
		step := macro.AsComprehension().LoopStep()
		literals[step.ID()] = len(ast.MatchDescendants(ast.NavigateExpr(tree, step), ast.KindMatcher(ast.LiteralKind)))
	}
	return func(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
		if count := literals[node.ID()]; count > 0 {
			return &pass{node, uint64(count)}, nil
		}
		return node, nil
	}
}

type pass struct {
	interpreter.InterpretableV2
	literals uint64
}

func (p *pass) Eval(activation interpreter.Activation) Value {
	return interpreter.EvalActivation(activation, p.Exec)
}

func (p *pass) Exec(frame *interpreter.ExecutionFrame) Value {
	pay(frame, p.literals)
	return p.InterpretableV2.Exec(frame)
}

// pay ends the evaluation if an amount takes its cost over the limit.
func pay(frame *interpreter.ExecutionFrame, amount uint64) {
	if amount > 0 {
		frame.CostTracker().EvalZeroArity(frame, 0, till{}, types.Uint(amount))
	}
}

// till is a call whose cost is its result, since CEL takes payment only for calls.
type till struct{}

const tillName = "@pay"

func (till) Function() string   { return tillName }
func (till) OverloadID() string { return tillName }

func (till) CallCost(function, _ string, _ []Value, result Value) *uint64 {
	if amount, ok := result.(types.Uint); ok && function == tillName {
		return new(uint64(amount))
	}
	return nil
}
