package workflow

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// Sequence is the action of a `sequence` step.
type Sequence struct {
	isAction
	Steps []*Step
}

type sequenceSpec struct {
	sharedKeys
	Sequence []*yamldoc.Node `yaml:"sequence" is:"steps" doc:"Runs steps in order, and gives the last one's output."`
}

func (s *sequenceSpec) action(p *parser, node *yamldoc.Node, at place) Action {
	return &Sequence{Steps: p.body(node, "sequence", s.Sequence, at, inSequence)}
}

// Strategy says when the steps of a Parallel have done enough.
type Strategy string

// The strategies.
const (
	All        Strategy = "all"
	Race       Strategy = "race"
	AllSettled Strategy = "all_settled"
)

// Parallel is the action of a `parallel` step.
type Parallel struct {
	isAction
	Steps    []*Step
	Strategy Strategy
}

type parallelSpec struct {
	sharedKeys
	Parallel []*yamldoc.Node `yaml:"parallel" is:"steps" doc:"Runs steps at the same time, and gives their outputs by id."`
	Strategy Strategy        `yaml:"strategy" oneof:"all race all_settled" default:"all" doc:"What ends it: all steps or the first failure, the first step to end, or all steps however they end."`
}

func (s *parallelSpec) action(p *parser, node *yamldoc.Node, at place) Action {
	return &Parallel{Steps: p.body(node, "parallel", s.Parallel, at, together), Strategy: s.Strategy}
}

// Branch is the action of a `branch` step.
type Branch struct {
	isAction
	Cases []Case
}

// Case is one way through a Branch.
type Case struct {
	// When is nil in a case that always matches.
	When  *expr.Template
	Steps []*Step
}

type branchSpec struct {
	sharedKeys
	Branch []struct {
		When *yamldoc.Node   `yaml:"when" is:"condition" doc:"Whether this case matches. Without it, it always does."`
		Do   []*yamldoc.Node `yaml:"do" is:"steps" required:"true" doc:"The case's steps."`
	} `yaml:"branch" doc:"Runs the first case that matches, and gives its output, or null."`
}

func (s *branchSpec) action(p *parser, node *yamldoc.Node, at place) Action {
	cases := node.At("branch")
	if isEmpty(cases) {
		p.problems.Add(cases, "this needs cases, like [{when: …, do: […]}]")
	}
	branch := &Branch{}
	for i, c := range s.Branch {
		if !isMap(cases.Items[i]) {
			continue
		}
		if i > 0 && s.Branch[i-1].When == nil && cases.Items[i-1].Kind == yamldoc.Map {
			p.problems.Add(cases.Items[i], "this case can never match, because the one above it has no `when`")
		}
		branch.Cases = append(branch.Cases, Case{p.condition(c.When, at), p.body(cases.Items[i], "do", c.Do, at, inSequence)})
	}
	return branch
}

// Loop is the action of a `loop` step. One of While, Until and Times is set.
type Loop struct {
	isAction
	While, Until, Times *expr.Template
	// Max does not hold for Times.
	Max   int
	Delay time.Duration
	Steps []*Step
}

type loopSpec struct {
	sharedKeys
	Loop passesSpec      `yaml:"loop" doc:"Repeats the steps in do."`
	Do   []*yamldoc.Node `yaml:"do" is:"steps" required:"true" doc:"The steps of one pass, which can read pass.index and pass.previous."`
}

var loopKinds = []string{"while", "until", "times"}

type passesSpec struct {
	While *yamldoc.Node  `yaml:"while" is:"condition" doc:"Tested before each pass, which runs if it is true."`
	Until *yamldoc.Node  `yaml:"until" is:"condition" doc:"Tested after each pass. The loop ends if it is true."`
	Times *yamldoc.Node  `yaml:"times" is:"count" doc:"How many passes to run."`
	Max   int32          `yaml:"max" default:"10" min:"1" doc:"The most passes of while and until. Reaching it is no failure."`
	Delay units.Duration `yaml:"delay" doc:"The pause between passes."`
}

func (s *loopSpec) action(p *parser, node *yamldoc.Node, at place) Action {
	spec, keys, inside := s.Loop, node.At("loop"), at.with("pass")
	if isMap(keys) && len(given(keys, loopKinds)) != 1 {
		p.problems.Add(keys, "a loop needs exactly one of %s", strings.Join(loopKinds, ", "))
	}
	loop := &Loop{
		While: p.condition(spec.While, inside), Until: p.condition(spec.Until, inside), Times: p.template(spec.Times, at),
		Max: int(spec.Max), Delay: time.Duration(spec.Delay),
		Steps: p.body(node, "do", s.Do, inside, inSequence),
	}
	if spec.Times != nil && !expr.Has(spec.Times.Text) {
		if _, err := Passes(spec.Times.JSON(), p.limits); err != nil {
			p.problems.Add(spec.Times, "%v", err)
		}
	}
	if err := p.limits.CheckItems("the count of passes", loop.Max); err != nil && keys.Field("max").Key != nil {
		p.problems.Add(keys.At("max"), "%v", err)
	}
	return loop
}

// Passes reads the JSON value of a loop's `times`.
func Passes(value string, limits config.Limits) (int, error) {
	count, err := strconv.Atoi(value)
	if err != nil || count < 0 {
		return 0, fmt.Errorf("times must be a whole number from 0 up, not %.80s", value)
	}
	return count, limits.CheckItems("the count of passes", count)
}

// Map is the action of a `map` step.
type Map struct {
	isAction
	Items       *expr.Template
	Concurrency int
	// Tolerate is how many items may fail.
	Tolerate int
	Steps    []*Step
}

type mapSpec struct {
	sharedKeys
	Map         *yamldoc.Node   `yaml:"map" is:"items" doc:"Runs the steps in do for each item of a list, and gives their outputs in the items' order."`
	Do          []*yamldoc.Node `yaml:"do" is:"steps" required:"true" doc:"The steps for one item, which can read item and index."`
	Concurrency int32           `yaml:"concurrency" default:"10" min:"1" doc:"How many items may run at once."`
	Tolerate    int32           `yaml:"tolerate" default:"0" min:"0" doc:"How many items may fail, each giving {error}."`
}

func (s *mapSpec) action(p *parser, node *yamldoc.Node, at place) Action {
	if s.Map.Kind != yamldoc.List && !expr.Has(s.Map.Text) {
		p.problems.Add(s.Map, "expected a list or an expression, like ${{ input.items }}, found %s", s.Map)
	}
	return &Map{
		Items: p.template(s.Map, at), Concurrency: int(s.Concurrency),
		Tolerate: int(s.Tolerate), Steps: p.body(node, "do", s.Do, at.with("item", "index"), inSequence),
	}
}
