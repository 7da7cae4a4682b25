package workflow

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/internal/units"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

const (
	defaultPasses      = 10
	defaultConcurrency = 10
)

// Sequence is the action of a `sequence` step.
type Sequence struct {
	isAction
	Steps []*Step
}

type sequenceSpec struct {
	sharedKeys
	Sequence []*yamldoc.Node `yaml:"sequence"`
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
	Parallel []*yamldoc.Node `yaml:"parallel"`
	Strategy Strategy        `yaml:"strategy"`
}

func (s *parallelSpec) action(p *parser, node *yamldoc.Node, at place) Action {
	checkChoice(node, "strategy", string(s.Strategy), []string{string(All), string(Race), string(AllSettled)}, p.problems)
	return &Parallel{Steps: p.body(node, "parallel", s.Parallel, at, together), Strategy: cmp.Or(s.Strategy, All)}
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
		When *yamldoc.Node   `yaml:"when"`
		Do   []*yamldoc.Node `yaml:"do"`
	} `yaml:"branch"`
}

func (s *branchSpec) action(p *parser, node *yamldoc.Node, at place) Action {
	cases := node.At("branch")
	if isEmpty(cases) {
		p.problems.Add(cases, "this needs cases, like [{when: …, do: […]}]")
	}
	branch := &Branch{}
	for i, c := range s.Branch {
		if i > 0 && s.Branch[i-1].When == nil {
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
	Loop struct {
		While *yamldoc.Node  `yaml:"while"`
		Until *yamldoc.Node  `yaml:"until"`
		Times *yamldoc.Node  `yaml:"times"`
		Max   *int32         `yaml:"max"`
		Delay units.Duration `yaml:"delay"`
	} `yaml:"loop"`
	Do []*yamldoc.Node `yaml:"do"`
}

func (s *loopSpec) action(p *parser, node *yamldoc.Node, at place) Action {
	spec, keys, inside := s.Loop, node.At("loop"), at.with("pass")
	if len(keys.Fields)-len(keys.Without("while").Without("until").Without("times").Fields) != 1 {
		p.problems.Add(keys, "a loop needs exactly one of while, until and times")
	}
	loop := &Loop{
		While: p.condition(spec.While, inside), Until: p.condition(spec.Until, inside), Times: p.template(spec.Times, at),
		Max: int(p.positive(keys, "max", spec.Max, defaultPasses)), Delay: time.Duration(spec.Delay),
		Steps: p.body(node, "do", s.Do, inside, inSequence),
	}
	if spec.Times != nil && !expr.Has(spec.Times.Text) {
		if _, err := Passes(spec.Times.JSON(), p.limits); err != nil {
			p.problems.Add(spec.Times, "%v", err)
		}
	}
	if _, err := Passes(strconv.Itoa(loop.Max), p.limits); err != nil && spec.Max != nil && loop.Max > 0 {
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
	Map         *yamldoc.Node   `yaml:"map"`
	Do          []*yamldoc.Node `yaml:"do"`
	Concurrency *int32          `yaml:"concurrency"`
	Tolerate    int32           `yaml:"tolerate"`
}

func (s *mapSpec) action(p *parser, node *yamldoc.Node, at place) Action {
	if s.Map.Kind != yamldoc.List && !expr.Has(s.Map.Text) {
		p.problems.Add(s.Map, "expected a list or an expression, like ${{ input.items }}, found %s", s.Map)
	}
	if s.Tolerate < 0 {
		p.problems.Add(node.At("tolerate"), "tolerate must not be negative")
	}
	return &Map{
		Items: p.template(s.Map, at), Concurrency: int(p.positive(node, "concurrency", s.Concurrency, defaultConcurrency)),
		Tolerate: int(s.Tolerate), Steps: p.body(node, "do", s.Do, at.with("item", "index"), inSequence),
	}
}
