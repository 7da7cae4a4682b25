package workflow

import (
	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/internal/units"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// Approval is the action of an `approval` step.
type Approval struct {
	isAction
	Message *expr.Template
	// Payload may be nil.
	Payload   *expr.Template
	Approvers []string
}

type approvalSpec struct {
	sharedKeys
	Approval struct {
		Message   *yamldoc.Node `yaml:"message"`
		Payload   *yamldoc.Node `yaml:"payload"`
		Approvers []string      `yaml:"approvers"`
	} `yaml:"approval"`
}

func (s *approvalSpec) action(p *parser, node *yamldoc.Node, at place) Action {
	for _, approver := range node.At("approval", "approvers").Items {
		refuseExpression(approver, "approvers", p.problems)
	}
	return &Approval{
		Message: p.requiredText(node.At("approval"), "message", at), Payload: p.template(s.Approval.Payload, at), Approvers: s.Approval.Approvers,
	}
}

// requiredText is text for a key of node that must be there.
func (p *parser) requiredText(node *yamldoc.Node, key string, at place) *expr.Template {
	template := p.text(node.Field(key).Value, at)
	if template == nil && (node.Kind == yamldoc.Map || node.Kind == yamldoc.Null) {
		p.problems.Add(node.At(key), "this needs text for `%s:`", key)
	}
	return template
}

// Wait is the action of a `wait` step.
type Wait struct {
	isAction
	Event *expr.Template
	// Match gives what an event's payload must hold. It is nil when any payload will do.
	Match *expr.Template
}

type waitSpec struct {
	sharedKeys
	Wait struct {
		Event *yamldoc.Node `yaml:"event"`
		Match *yamldoc.Node `yaml:"match"`
	} `yaml:"wait"`
}

func (s *waitSpec) action(p *parser, node *yamldoc.Node, at place) Action {
	return &Wait{Event: p.requiredText(node.At("wait"), "event", at), Match: p.template(s.Wait.Match, at)}
}

// Sleep is the action of a `sleep` step.
type Sleep struct {
	isAction
	Duration *expr.Template
}

type sleepSpec struct {
	sharedKeys
	Sleep *yamldoc.Node `yaml:"sleep"`
}

func (s *sleepSpec) action(p *parser, node *yamldoc.Node, at place) Action {
	if s.Sleep.IsScalar() && !expr.Has(s.Sleep.Text) {
		yamldoc.Decode(s.Sleep, new(units.Duration), p.problems)
	}
	return &Sleep{Duration: p.requiredText(node, "sleep", at)}
}
