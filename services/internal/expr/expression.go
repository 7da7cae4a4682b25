package expr

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// Scope is what an expression may refer to.
type Scope struct {
	// Variables are the names in scope.
	Variables []string
	// CheckMember, when set, is asked about each `variable.member` that an expression spells out.
	CheckMember func(variable, member string) error
	// Limit is the size past which a result is ErrTooLarge. The default is 64 MiB.
	Limit units.Size
	// Admit, when set, is given the count of each expression's parts before the costly half of
	// compiling it. It reports its own refusal.
	Admit func(parts int) bool
}

// Variables gives each name of a Scope its value.
type Variables map[string]Value

// expression is the CEL between one pair of ${{ and }}.
type expression struct {
	source  string
	program cel.Program
}

// environments holds a *cel.Env for each list of variables; the code has only a few such lists.
var environments sync.Map

func (s Scope) environment() (*cel.Env, error) {
	key := strings.Join(s.Variables, " ")
	if cached, ok := environments.Load(key); ok {
		return cached.(*cel.Env), nil
	}
	base, err := language()
	if err != nil {
		return nil, err
	}
	declarations := make([]cel.EnvOption, len(s.Variables))
	for i, name := range s.Variables {
		declarations[i] = cel.Variable(name, cel.DynType)
	}
	extended, err := base.Extend(declarations...)
	if err != nil {
		return nil, err
	}
	environments.Store(key, extended)
	return extended, nil
}

// mostParts bounds an expression, because checking its types takes the square of its size.
const mostParts = 2000

var errNotAdmitted = errors.New("the expression was not admitted")

func compileExpression(source string, scope Scope) (*expression, error) {
	if source == "" {
		return nil, errors.New("the expression is empty")
	}
	environment, err := scope.environment()
	if err != nil {
		return nil, err
	}
	parsed, issues := environment.Parse(source)
	if issues.Err() != nil {
		return nil, explain(issues.Errors()[0].Message, source, scope)
	}
	switch parts := len(ast.MatchDescendants(ast.NavigateAST(parsed.NativeRep()), ast.AllMatcher())); {
	case parts > mostParts:
		return nil, fmt.Errorf("it has %d parts, over the limit of %d; move its data to a set step", parts, mostParts)
	case scope.Admit != nil && !scope.Admit(parts):
		return nil, errNotAdmitted
	}
	checked, issues := environment.Check(parsed)
	if issues.Err() != nil {
		return nil, explain(issues.Errors()[0].Message, source, scope)
	}
	if err := checkMembers(checked.NativeRep(), scope); err != nil {
		return nil, err
	}
	program, err := environment.Program(checked, cel.CostLimit(costLimit), cel.CostTracking(till{}),
		cel.CustomDecoratorV2(prepay), cel.CustomDecoratorV2(payForLiterals(checked.NativeRep())))
	if err != nil {
		return nil, err
	}
	return &expression{source, program}, nil
}

var undeclared = regexp.MustCompile(`^undeclared reference to '(\w+)'`)

// explain rewords the commonest of CEL's complaints.
func explain(message, source string, scope Scope) error {
	match := undeclared.FindStringSubmatch(message)
	switch {
	case strings.Contains(message, "'<EOF>'"):
		return errors.New("it ends too soon; a value or a closing bracket is missing")
	case strings.Contains(message, "recognition error at: '= "):
		return errors.New("to compare, write ==")
	case match == nil:
		message, _, _ = strings.Cut(message, " expecting {")
		return errors.New(message)
	}
	name := match[1]
	if hyphenated := regexp.MustCompile(`(\w+)\.(\w+-(?:\w+-)*` + name + `(?:-\w+)*)\b`).FindStringSubmatch(source); hyphenated != nil {
		return fmt.Errorf("a name with a hyphen is read as %s[%q]", hyphenated[1], hyphenated[2])
	}
	if strings.Contains(source, name+"(") {
		return fmt.Errorf("unknown function %q", name)
	}
	return fmt.Errorf("unknown name %q; %s", name, yamldoc.Hint(name, scope.Variables))
}

func checkMembers(tree *ast.AST, scope Scope) error {
	if scope.CheckMember == nil {
		return nil
	}
	for _, e := range ast.MatchDescendants(ast.NavigateAST(tree), ast.KindMatcher(ast.IdentKind)) {
		if member, ok := memberRead(e); ok && slices.Contains(scope.Variables, e.AsIdent()) && !shadowed(e) {
			if err := scope.CheckMember(e.AsIdent(), member); err != nil {
				return err
			}
		}
	}
	return nil
}

// memberRead returns the b of a.b, a.?b, a["b"] or a[?"b"], given the a.
func memberRead(ident ast.NavigableExpr) (string, bool) {
	parent, ok := ident.Parent()
	switch {
	case ok && parent.Kind() == ast.SelectKind:
		return parent.AsSelect().FieldName(), true
	case ok && parent.Kind() == ast.CallKind:
		call := parent.AsCall()
		if slices.Contains([]string{operators.Index, operators.OptIndex, operators.OptSelect}, call.FunctionName()) {
			member, literal := call.Args()[1].AsLiteral().(types.String)
			return string(member), literal
		}
	}
	return "", false
}

// shadowed reports whether a name is a macro's own variable, as in list.map(run, run.x).
func shadowed(ident ast.NavigableExpr) bool {
	for e, ok := ident.Parent(); ok; e, ok = e.Parent() {
		if e.Kind() == ast.ComprehensionKind && e.AsComprehension().IterVar() == ident.AsIdent() {
			return true
		}
	}
	return false
}

func (e *expression) render(out *output, variables Variables) {
	bindings := make(map[string]any, len(variables))
	for name, value := range variables {
		bindings[name] = value
	}
	value, details, err := e.program.Eval(bindings)
	if cost := details.ActualCost(); cost != nil {
		out.cost += *cost
	}
	switch {
	case out.cost > costLimit:
		out.fail(errTooCostly)
	case err != nil:
		out.fail(err)
	default:
		out.value(value)
	}
	if out.err != nil {
		out.err = fmt.Errorf("${{ %.200s }}: %w", e.source, out.err)
	}
}
