package workflow

import (
	"regexp"
	"strings"
	"time"

	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/internal/units"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// Step is one step of a definition.
type Step struct {
	ID string
	// Kind is the key that gives the step its action, such as "run".
	Kind   string
	Action Action
	// Timeout is 0 when the file sets none.
	Timeout time.Duration
}

// Action is what a step does: *Set, *Command or *Ask.
type Action interface {
	action()
}

// Set is the action of a `set` step.
type Set struct {
	Value *expr.Template
}

func (*Set) action() {}

// stepSpec is a step of one kind as it is written.
type stepSpec interface {
	shared() *sharedKeys
	action(p *parser, node *yamldoc.Node, at place) Action
}

// kinds gives the spec of each kind of step, by the key that selects it.
var kinds = []struct {
	key  string
	spec func() stepSpec
}{
	{"set", func() stepSpec { return new(setSpec) }},
	{"run", func() stepSpec { return new(commandSpec) }},
	{"agent", func() stepSpec { return new(askSpec) }},
}

// sharedKeys are those that any step takes.
type sharedKeys struct {
	ID      string   `yaml:"id"`
	Timeout *timeout `yaml:"timeout"`
}

func (s *sharedKeys) shared() *sharedKeys { return s }

type setSpec struct {
	sharedKeys
	Set *yamldoc.Node `yaml:"set"`
}

func (s *setSpec) action(p *parser, _ *yamldoc.Node, at place) Action {
	return &Set{p.template(s.Set, at)}
}

// timeout is a duration that is not zero.
type timeout struct {
	units.Duration
}

// CheckYAML implements yamldoc.Checker.
func (t *timeout) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	if t.Duration == 0 && t.UnmarshalText([]byte(node.Text)) == nil {
		problems.Add(node, "a time-out of %s would fail at once; give a longer one, or leave it out", node.Text)
	}
}

func (t *timeout) or(fallback time.Duration) time.Duration {
	if t == nil {
		return fallback
	}
	return time.Duration(t.Duration)
}

// list reads steps that follow one another, and returns the place after the last.
func (p *parser) list(nodes []*yamldoc.Node) ([]*Step, place) {
	ids := p.ids(nodes)
	steps := make([]*Step, len(nodes))
	for i, node := range nodes {
		steps[i] = p.step(node, place{ids, i})
	}
	return steps, place{ids, len(ids)}
}

// idPattern keeps out what a step's path or a call's id uses as a separator.
var idPattern = regexp.MustCompile(`^[\pL\pN_][\pL\pN\pM_-]{0,127}$`)

func (p *parser) ids(nodes []*yamldoc.Node) []string {
	ids := make([]string, len(nodes))
	seen := map[string]*yamldoc.Node{}
	for i, node := range nodes {
		id := node.Field("id").Value
		switch {
		case node.Kind != yamldoc.Map:
		case id == nil || id.Kind == yamldoc.Null:
			p.problems.Add(node, "the step has no id; add one, like `id: step%d`", i+1)
		case !id.IsScalar():
		case seen[id.Text] != nil:
			p.problems.Add(id, "duplicate id %s; it is also on line %d", id, seen[id.Text].Line)
		default:
			p.checkID(id)
			ids[i], seen[id.Text] = id.Text, id
		}
	}
	return ids
}

func (p *parser) checkID(id *yamldoc.Node) {
	if !idPattern.MatchString(id.Text) {
		p.problems.Add(id, "%s must be 1 to 128 letters, digits, _ and -", id)
	}
}

func (p *parser) step(node *yamldoc.Node, at place) *Step {
	if node.Kind != yamldoc.Map {
		p.problems.Add(node, "expected a step, like `{id: hello, run: echo hello}`, found %s", node)
		return nil
	}
	var step *Step
	for _, kind := range kinds {
		key := node.Field(kind.key).Key
		switch {
		case key == nil:
		case step != nil:
			p.problems.Add(key, "the step has both %q and %q; a step has one kind, so make it two", step.Kind, kind.key)
		default:
			spec := kind.spec()
			yamldoc.Decode(withoutOtherKinds(node, kind.key), spec, p.problems)
			step = &Step{ID: spec.shared().ID, Kind: kind.key, Timeout: spec.shared().Timeout.or(0), Action: spec.action(p, node, at)}
		}
	}
	if step == nil {
		p.reportNoKind(node)
	}
	return step
}

func kindKeys() []string {
	keys := make([]string, len(kinds))
	for i, kind := range kinds {
		keys[i] = kind.key
	}
	return keys
}

// withoutOtherKinds keeps a second kind from being reported again as an unknown key.
func withoutOtherKinds(node *yamldoc.Node, own string) *yamldoc.Node {
	for _, key := range kindKeys() {
		if key != own {
			node = node.Without(key)
		}
	}
	return node
}

// reportNoKind blames a key that no kind takes, which is probably the kind misspelt.
func (p *parser) reportNoKind(node *yamldoc.Node) {
	for _, kind := range kinds {
		for _, key := range yamldoc.Keys(kind.spec()) {
			node = node.Without(key)
		}
	}
	if len(node.Fields) == 0 {
		p.problems.Add(node, "the step does nothing; give it one of %s", strings.Join(kindKeys(), ", "))
		return
	}
	key := node.Fields[0].Key
	p.problems.Add(key, "unknown kind of step %s; %s", key, yamldoc.Hint(key.Text, kindKeys()))
}
