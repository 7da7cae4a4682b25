package route

import (
	"context"

	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
	"github.com/runmesh/runmesh/services/model-gateway/internal/stored"
)

// visit is a hop with the prompt's stored files, and a second one if the model may have refused them.
func (c *call) visit(ctx context.Context, t target) (answer *gatewayv1.Completion, moveOn bool) {
	if !c.Files {
		return c.hop(ctx, t, c.Prompt)
	}
	viewer := stored.Viewer{Tenant: c.Caller.GetTenant(), Model: t.reference, Can: t.can, Assumed: t.kind == config.KindOpenAI}
	filled, err := c.library.Fill(ctx, viewer, c.Prompt)
	if err != nil {
		c.failures = append(c.failures, provider.Errorf(provider.Transient, "the prompt's files cannot be read: %v", err))
		return nil, false
	}
	if c.Counted.GetModel() == t.reference && filled.New(int(c.Counted.GetMessages())) {
		// The provider may have counted a note where there is now a file.
		c.Counted = nil
	}
	if answer, moveOn = c.hop(ctx, t, filled.Prompt); answer == nil {
		last := len(c.failures) - 1
		confirm := filled.Withdraw(c.failures[last])
		if confirm == nil || ctx.Err() != nil || !c.audience.Reset() {
			return nil, moveOn
		}
		c.failures = c.failures[:last]
		if answer, moveOn = c.hop(ctx, t, filled.Prompt); answer == nil {
			return nil, moveOn
		}
		confirm()
		c.log.WarnContext(ctx, "a model refused a prompt's files, and answered without them; if it takes none, say so in models.capabilities", "model", t.reference)
	}
	filled.Taken()
	return answer, false
}
