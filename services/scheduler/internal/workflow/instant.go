package workflow

import (
	"cmp"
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
	Set *yamldoc.Node `yaml:"set"`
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
		Name    string        `yaml:"name"`
		Payload *yamldoc.Node `yaml:"payload"`
	} `yaml:"emit"`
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
	} else if !eventPattern.MatchString(name) {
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
	Log   *yamldoc.Node `yaml:"log"`
	Level string        `yaml:"level"`
}

func (s *logSpec) action(p *parser, node *yamldoc.Node, at place) Action {
	checkChoice(node, "level", s.Level, []string{"debug", "info", "warn", "error"}, p.problems)
	return &Log{Text: p.requiredText(node, "log", at), Level: cmp.Or(s.Level, "info")}
}

// Metadata is the action of a `metadata` step.
type Metadata struct {
	isAction
	Changes *expr.Template
}

type metadataSpec struct {
	sharedKeys
	Metadata *yamldoc.Node `yaml:"metadata"`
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
	Fail *yamldoc.Node `yaml:"fail"`
}

func (s *failSpec) action(p *parser, node *yamldoc.Node, at place) Action {
	return &Raise{Message: p.requiredText(node, "fail", at)}
}
