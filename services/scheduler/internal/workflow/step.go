package workflow

import (
	"slices"
	"strings"
	"time"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
	"github.com/runmesh/runmesh/services/scheduler/internal/schema"
)

// Step is one step of a definition.
type Step struct {
	ID string
	// Kind is the key that gives the step its action, such as "run".
	Kind   string
	Action Action
	// Needs are the places, in the step's own list, of the steps that it follows. Next is the inverse.
	Needs, Next []int
	// If is nil for a step that always runs.
	If *expr.Template
	// Review is nil for a step that nobody reviews. It can read `output`, and the step `review`.
	Review *expr.Template
	Retry  Retry
	// Timeout is 0 when the file sets none.
	Timeout         time.Duration
	ContinueOnError bool
	OnInterrupt     Interrupt
	// OwnSandbox has the step work in a private copy of the sandbox around it.
	OwnSandbox bool
	// Label, Group and OutputSchema describe the step in its workflow's graph.
	Label, Group string
	OutputSchema *schema.Schema
	Fingerprint  Fingerprint
	// Implied is set for a step that is not in the file, and so is no part of the run's output.
	Implied bool
}

// Action is what a step does. It is one of this package's types that embed isAction.
type Action interface {
	action()
}

type isAction struct{}

func (isAction) action() {}

// Interrupt says what becomes of a call that a crash cut off. Empty leaves it to the default.
type Interrupt string

// The choices of `on_interrupt`.
const (
	Repeat Interrupt = "retry"
	Fail   Interrupt = "fail"
	Ask    Interrupt = "ask"
)

// stepSpec is a step of one kind as it is written.
type stepSpec interface {
	shared() *sharedKeys
	action(p *parser, node *yamldoc.Node, at place) Action
}

// kind is a kind of step.
type kind struct {
	// key is the one that selects it.
	key  string
	spec func() stepSpec
	// calls is set for the kinds that make calls, which the file's `retry` is for.
	calls bool
}

var kinds = []kind{
	{"set", func() stepSpec { return new(setSpec) }, false},
	{"run", func() stepSpec { return new(commandSpec) }, true},
	{"tool", func() stepSpec { return new(invokeSpec) }, true},
	{"agent", func() stepSpec { return new(delegateSpec) }, true},
	{"code", func() stepSpec { return new(codeSpec) }, true},
	{"sequence", func() stepSpec { return new(sequenceSpec) }, false},
	{"parallel", func() stepSpec { return new(parallelSpec) }, false},
	{"branch", func() stepSpec { return new(branchSpec) }, false},
	{"loop", func() stepSpec { return new(loopSpec) }, false},
	{"map", func() stepSpec { return new(mapSpec) }, false},
	{"workflow", func() stepSpec { return new(childSpec) }, true},
	{"approval", func() stepSpec { return new(approvalSpec) }, false},
	{"wait", func() stepSpec { return new(waitSpec) }, false},
	{"sleep", func() stepSpec { return new(sleepSpec) }, false},
	{"emit", func() stepSpec { return new(emitSpec) }, false},
	{"log", func() stepSpec { return new(logSpec) }, false},
	{"metadata", func() stepSpec { return new(metadataSpec) }, false},
	{"fail", func() stepSpec { return new(failSpec) }, false},
}

// sharedKeys are those that any step takes.
type sharedKeys struct {
	ID              string        `yaml:"id" is:"id" required:"true" doc:"The step's name in its list. Its output is steps.ID."`
	Needs           *yamldoc.Node `yaml:"needs" is:"ids" doc:"The steps of this list that it waits for. Without needs it follows the one above, and with [] it starts at once."`
	If              *yamldoc.Node `yaml:"if" is:"condition" doc:"When false the step is skipped, and the steps after it still run."`
	Review          *yamldoc.Node `yaml:"review" is:"condition" doc:"When true, a person approves the output, rejects it, or has the step done again. It can read output."`
	Retry           *retrySpec    `yaml:"retry" doc:"How often the step is tried, and with what pauses."`
	Timeout         *timeout      `yaml:"timeout" doc:"How long each attempt may take. The default is 5m for run and tool, and otherwise none."`
	ContinueOnError bool          `yaml:"continue_on_error" default:"false" doc:"When true, a failure becomes the output {error} and the list goes on."`
	OnInterrupt     Interrupt     `yaml:"on_interrupt" oneof:"retry fail ask" doc:"What becomes of a call that a crash cut off: it is repeated, it fails, or a person is asked."`
	Sandbox         string        `yaml:"sandbox" oneof:"own" doc:"With own, the step works in a private copy of the sandbox, whose changes are not merged back."`
	Label           string        `yaml:"label" doc:"The step's caption in the graph."`
	Group           string        `yaml:"group" doc:"Steps of one list with the same group are drawn together."`
	OutputSchema    *yamldoc.Node `yaml:"output_schema" is:"schema" doc:"The JSON Schema that the step's output must fit."`
}

func (s *sharedKeys) shared() *sharedKeys { return s }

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

// value is 0 for a nil timeout.
func (t *timeout) value() time.Duration {
	if t == nil {
		return 0
	}
	return time.Duration(t.Duration)
}

func (p *parser) step(node *yamldoc.Node, at place) *Step {
	if !p.spend(node, stepWeight) {
		return &Step{}
	}
	if node.Kind != yamldoc.Map {
		p.problems.Add(node, "expected a step, like `{id: hello, run: echo hello}`, found %s", node)
		return &Step{}
	}
	var step *Step
	for _, kind := range kinds {
		key := node.Field(kind.key).Key
		switch {
		case key == nil:
		case step != nil:
			p.problems.Add(key, "the step has both %q and %q; a step has one kind, so make it two", step.Kind, kind.key)
		default:
			step = p.stepOf(kind, node, at)
		}
	}
	if step == nil {
		p.reportNoKind(node)
		return &Step{}
	}
	return step
}

func (p *parser) stepOf(kind kind, node *yamldoc.Node, at place) *Step {
	spec := kind.spec()
	yamldoc.Decode(withoutOtherKinds(node, kind.key), spec, p.problems)
	shared := spec.shared()
	if shared.Retry == nil && kind.calls {
		shared.Retry = p.leafRetry
	}
	inside := at
	var review *expr.Template
	if shared.Review != nil && shared.Review.JSON() != "false" {
		inside = at.with("review")
		review = p.condition(shared.Review, inside.with("output"))
	}
	if shared.Sandbox != "" && !p.definition.Sandbox.TakesCheckpoints() {
		p.problems.Add(node.At("sandbox"), "a sandbox of its own starts from a checkpoint; remove `checkpoints: false`")
	}
	return &Step{
		ID: shared.ID, Kind: kind.key, Action: spec.action(p, node, inside), If: p.condition(shared.If, at), Review: review,
		Retry: p.retry(shared.Retry, inside), Timeout: shared.Timeout.value(), ContinueOnError: shared.ContinueOnError,
		OnInterrupt: shared.OnInterrupt, OwnSandbox: shared.Sandbox != "",
		Label: shared.Label, Group: shared.Group, OutputSchema: p.schema(shared.OutputSchema), Fingerprint: fingerprintOf(node),
	}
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
	for _, kind := range kinds {
		if kind.key != own && node.Field(kind.key).Key != nil {
			node = node.Without(kind.key)
		}
	}
	return node
}

// reportNoKind blames a key that no kind takes, which is probably the kind misspelt.
func (p *parser) reportNoKind(node *yamldoc.Node) {
	var known []string
	for _, kind := range kinds {
		known = append(known, yamldoc.Keys(kind.spec())...)
	}
	i := slices.IndexFunc(node.Fields, func(field yamldoc.Field) bool { return !slices.Contains(known, field.Key.Text) })
	if i < 0 {
		p.problems.Add(node, "the step does nothing; give it one of %s", strings.Join(kindKeys(), ", "))
		return
	}
	key := node.Fields[i].Key
	p.problems.Add(key, "unknown kind of step %s; %s", key, yamldoc.Hint(key.Text, kindKeys()))
}
