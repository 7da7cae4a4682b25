package machine

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
)

// loan returns how the run came by the agent of a name, or nil if that is its own.
func (s *State) loan(role string) *eventv1.Loan {
	for _, loan := range s.started.GetParent().GetLoans() {
		if loan.GetRole() == role {
			return loan
		}
	}
	return nil
}

// loans evaluates a `workflow` step's `agents`. Their system prompts read this run, not the child.
func (i *invokeStep) loans(s *State) ([]*eventv1.Loan, error) {
	var loans []*eventv1.Loan
	for _, lent := range i.invoke.Loans {
		loan := proto.CloneOf(s.loan(lent.Agent))
		if loan == nil {
			system, err := s.definition.Agent(lent.Agent).System.Text(i.variables())
			if err != nil {
				return nil, fmt.Errorf("the system prompt of %s: %w", lent.Agent, err)
			}
			loan = &eventv1.Loan{Workflow: s.definition.Name, Digest: s.started.GetDigest(), Agent: lent.Agent, System: system}
		}
		loan.Role = lent.Role
		loans = append(loans, loan)
	}
	return loans, nil
}

// lentAgent is an entry of `run.agents`.
type lentAgent struct {
	Name        string `json:"name"`
	Description string `json:"description"`
}

func (s *State) lentAgents() []lentAgent {
	agents := []lentAgent{}
	for _, loan := range s.started.GetParent().GetLoans() {
		if definition := s.definition.Agent(loan.GetRole()); definition != nil {
			agents = append(agents, lentAgent{loan.GetRole(), definition.Description})
		}
	}
	return agents
}
