package workflow

import (
	"regexp"
	"slices"
	"strings"

	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// Set is the action of a `set` step.
type Set struct {
	isAction
	Value *expr.Template
}

type setSpec struct {
	sharedKeys
	Set *yamldoc.Node `yaml:"set" is:"value" doc:"Gives a value."`
}

func (s *setSpec) action(p *parser, _ *yamldoc.Node, at place) Action {
	return &Set{Value: p.template(s.Set, at)}
}

// Emit is the action of an `emit` step.
type Emit struct {
	isAction
	// Name is the event's type without "custom.".
	Name string
	// Payload may be nil.
	Payload *expr.Template
}

type emitSpec struct {
	sharedKeys
	Emit struct {
		Name    string        `yaml:"name" required:"true" doc:"The event's name, like custom.order.paid."`
		Payload *yamldoc.Node `yaml:"payload" is:"value" doc:"What the event carries."`
	} `yaml:"emit" doc:"Adds an event of your own to the run's."`
}

var (
	// eventPattern keeps a name fit to be the end of a subject.
	eventPattern = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}(\.[A-Za-z0-9_-]{1,64}){0,7}$`)
	ownDomains   = []string{"run", "step", "agent", "model", "tool", "approval", "signal", "slot", "sandbox", "log", "delta"}
)

func (s *emitSpec) action(p *parser, node *yamldoc.Node, at place) Action {
	name := strings.TrimPrefix(s.Emit.Name, "custom.")
	if domain, _, dotted := strings.Cut(s.Emit.Name, "."); dotted && slices.Contains(ownDomains, domain) {
		p.problems.Add(node.At("emit", "name"), "only runmesh emits %s.* events, and %q is one; start the name with custom.", domain, s.Emit.Name)
	} else if !eventPattern.MatchString(name) && isMap(node.At("emit")) {
		p.problems.Add(node.At("emit", "name"), "expected a name of letters, digits, _ and - with dots between, like custom.order.paid, found %.80q", s.Emit.Name)
	}
	return &Emit{Name: name, Payload: p.template(s.Emit.Payload, at)}
}

// Log is the action of a `log` step.
type Log struct {
	isAction
	Text  *expr.Template
	Level string
}

type logSpec struct {
	sharedKeys
	Log   *yamldoc.Node `yaml:"log" is:"text" doc:"Writes a line to the run's events."`
	Level string        `yaml:"level" oneof:"debug info warn error" default:"info" doc:"How much the line matters."`
}

func (s *logSpec) action(p *parser, node *yamldoc.Node, at place) Action {
	return &Log{Text: p.requiredText(node, "log", at), Level: s.Level}
}

// Metadata is the action of a `metadata` step.
type Metadata struct {
	isAction
	Changes *expr.Template
}

type metadataSpec struct {
	sharedKeys
	Metadata *yamldoc.Node `yaml:"metadata" is:"map" doc:"Sets keys of the run's metadata, by which runs can be listed. Null removes a key."`
}

func (s *metadataSpec) action(p *parser, _ *yamldoc.Node, at place) Action {
	if s.Metadata.Kind != yamldoc.Map && !expr.Has(s.Metadata.Text) {
		p.problems.Add(s.Metadata, "expected a map, like {customer: acme}, found %s", s.Metadata)
	}
	return &Metadata{Changes: p.template(s.Metadata, at)}
}

// Raise is the action of a `fail` step.
type Raise struct {
	isAction
	Message *expr.Template
}

type failSpec struct {
	sharedKeys
	Fail *yamldoc.Node `yaml:"fail" is:"text" doc:"Fails with this message."`
}

func (s *failSpec) action(p *parser, node *yamldoc.Node, at place) Action {
	return &Raise{Message: p.requiredText(node, "fail", at)}
}
