package workflow

import (
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/expr"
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
		Message   *yamldoc.Node `yaml:"message" is:"text" required:"true" doc:"What the person is asked."`
		Payload   *yamldoc.Node `yaml:"payload" is:"value" doc:"What they need to see to decide."`
		Approvers []string      `yaml:"approvers" doc:"The names of the API keys that may decide. Without it, any that has the right may."`
	} `yaml:"approval" doc:"Waits for a person. A rejection fails the step."`
}

func (s *approvalSpec) action(p *parser, node *yamldoc.Node, at place) Action {
	for _, approver := range node.At("approval", "approvers").Items {
		refuseExpression(approver, "approvers", p.problems)
	}
	return &Approval{
		Message: p.requiredText(node.At("approval"), "message", at), Payload: p.template(s.Approval.Payload, at), Approvers: s.Approval.Approvers,
	}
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
		Event *yamldoc.Node `yaml:"event" is:"text" required:"true" doc:"The event's name."`
		Match *yamldoc.Node `yaml:"match" is:"value" doc:"What the event's payload must hold."`
	} `yaml:"wait" doc:"Waits for an event that is sent to the run, and gives its payload."`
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
	Sleep *yamldoc.Node `yaml:"sleep" is:"delay" doc:"Waits for a length of time."`
}

func (s *sleepSpec) action(p *parser, node *yamldoc.Node, at place) Action {
	if s.Sleep.IsScalar() && !expr.Has(s.Sleep.Text) {
		yamldoc.Decode(s.Sleep, new(units.Duration), p.problems)
	}
	return &Sleep{Duration: p.requiredText(node, "sleep", at)}
}
