package machine

import (
	"slices"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/fault"
)

// payer says who is behind the model calls that a call makes or leads to.
func (s *State) payer(c *call) *gatewayv1.Caller {
	return &gatewayv1.Caller{
		Tenant: s.tenant, Principal: s.started.GetPrincipal(), RunId: s.id,
		Step: c.step.path, Agent: c.start.GetAgent(), Budgets: s.budgetsOver(c),
	}
}

// budgetsOver returns the budgets that a call counts against, from the nearest outward. The
// model-gateway keeps their accounts, because other runs spend from them at the same time.
func (s *State) budgetsOver(c *call) []*corev1.Budget {
	budgets := s.started.GetParent().GetBudgets()
	if own := s.definition.Budget; own != nil {
		budgets = slices.Concat([]*corev1.Budget{{RunId: s.id, Usd: own.USD, Tokens: own.Tokens}}, budgets)
	}
	if agents, ok := c.step.kind.(*agentStep); ok {
		return agents.agentOf(c).budgets(s.id, budgets)
	}
	return budgets
}

// overBudget reports whether an error is a spent budget, which another attempt would only meet again.
func overBudget(err *corev1.Error) bool {
	return err.GetCode() == string(fault.BudgetExceeded)
}
