package workflow

import (
	"cmp"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// arrangement is how the steps of a list start.
type arrangement int

const (
	// inSequence has a step follow the one above it, unless it has `needs`.
	inSequence arrangement = iota
	together
)

// order is which steps of a list come before which.
type order struct {
	ids     []string
	indexes map[string]int
	needs   [][]int
	// chain has, for each step, the first of the unbroken run of steps that follow one another up to it.
	chain []int
	// earlier has, for the steps that start a chain, a bit for each step that has ended by then.
	earlier map[int]*big.Int
}

// list reads steps, and returns them with the place after them all.
func (p *parser) list(nodes []*yamldoc.Node, at place, how arrangement) ([]*Step, place) {
	o := p.ids(nodes)
	for i, node := range nodes {
		o.needs, o.chain = append(o.needs, p.needs(o, i, node.Field("needs").Value, how)), append(o.chain, i)
		if slices.Equal(o.needs[i], []int{i - 1}) {
			o.chain[i] = o.chain[i-1]
		}
	}
	if cycle := o.cycle(); cycle != nil {
		p.problems.Add(nodes[o.indexes[cycle[0]]].At("needs"), "these steps wait for each other in a cycle: %s; a step with no needs follows the one above it",
			strings.Join(cycle, " needs "))
	}

	steps := make([]*Step, len(nodes))
	for i, node := range nodes {
		steps[i] = p.step(node, at.inside(o, i))
		steps[i].Needs = o.needs[i]
	}
	for i, step := range steps {
		for _, needed := range step.Needs {
			steps[needed].Next = append(steps[needed].Next, i)
		}
	}
	return steps, at.inside(o, afterAll)
}

// body is list for a key of node that must hold steps.
func (p *parser) body(node *yamldoc.Node, key string, nodes []*yamldoc.Node, at place, how arrangement) []*Step {
	if isEmpty(node.Field(key).Value) {
		p.problems.Add(node.At(key), "this needs steps under `%s:`", key)
	}
	steps, _ := p.list(nodes, at, how)
	return steps
}

// idPattern keeps out what a step's path or a call's id uses as a separator.
var idPattern = regexp.MustCompile(`^[\pL\pN_][\pL\pN\pM_-]{0,127}$`)

func (p *parser) checkID(id *yamldoc.Node) {
	if !idPattern.MatchString(id.Text) {
		p.problems.Add(id, "%s must be 1 to 128 letters, digits, _ and -", id)
	}
}

func (p *parser) ids(nodes []*yamldoc.Node) *order {
	o := &order{ids: make([]string, len(nodes)), indexes: map[string]int{}, earlier: map[int]*big.Int{}}
	for i, node := range nodes {
		id := node.Field("id").Value
		if node.Kind != yamldoc.Map {
			continue
		}
		if isBlank(id) {
			p.problems.Add(node, "the step has no id; add one, like `id: step%d`", i+1)
		} else if first, seen := o.indexes[id.Text]; seen {
			p.problems.Add(id, "duplicate id %s; it is also on line %d", id, nodes[first].At("id").Line)
		} else if id.IsScalar() {
			p.checkID(id)
			o.ids[i], o.indexes[id.Text] = id.Text, i
		}
	}
	return o
}

func (p *parser) needs(o *order, index int, node *yamldoc.Node, how arrangement) []int {
	switch {
	case node == nil && how == inSequence && index > 0:
		return []int{index - 1}
	case node == nil:
		return nil
	case node.Kind != yamldoc.List:
		p.problems.Add(node, "expected a list of ids, like [%s], found %s", cmp.Or(node.Text, "first"), node)
	case how == together && len(node.Items) > 0:
		p.problems.Add(node, "the steps of parallel all start at once; for needs, put them in a sequence")
		return nil
	}
	var needs []int
	for _, id := range node.Items {
		if needed, ok := o.indexes[id.Text]; ok {
			needs = append(needs, needed)
		} else if !p.problems.Full() {
			p.problems.Add(id, "unknown step %s in this list; %s", id, yamldoc.Hint(id.Text, o.ids))
		}
	}
	slices.Sort(needs)
	return slices.Compact(needs)
}

// cycle returns the ids along a cycle of needs, with the first again at the end, or nil.
func (o *order) cycle() []string {
	const open, done = 1, 2
	marks := make([]int, len(o.ids))
	var trail []string
	var visit func(int) bool
	visit = func(i int) bool {
		if marks[i] == done {
			return false
		}
		if trail = append(trail, o.ids[i]); marks[i] == open {
			trail = trail[slices.Index(trail, o.ids[i]):]
			return true
		}
		if marks[i] = open; slices.ContainsFunc(o.needs[i], visit) {
			return true
		}
		marks[i], trail = done, trail[:len(trail)-1]
		return false
	}
	for i := range o.ids {
		if visit(i) {
			return trail
		}
	}
	return nil
}

// precedes reports whether one step has always ended by the time that another starts.
func (o *order) precedes(earlier, later int) bool {
	if later == afterAll || o.chain[later] <= earlier && earlier < later {
		return true
	}
	return o.before(o.chain[later]).Bit(earlier) == 1
}

func (o *order) before(first int) *big.Int {
	if known := o.earlier[first]; known != nil {
		return known
	}
	// It is kept before it is filled, so that a cycle ends the search.
	steps, one, span := new(big.Int), big.NewInt(1), new(big.Int)
	o.earlier[first] = steps
	for _, needed := range o.needs[first] {
		start := o.chain[needed]
		span.Lsh(one, uint(needed-start+1)).Sub(span, one).Lsh(span, uint(start))
		steps.Or(steps, span).Or(steps, o.before(start))
	}
	return steps
}
