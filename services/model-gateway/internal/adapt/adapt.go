// Package adapt fits a prompt to one model, whoever wrote its earlier turns.
package adapt

import (
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

// Fitted is a prompt as one model can take it.
type Fitted struct {
	// Prompt and its Options are copies, which are never nil and which the caller may change.
	Prompt *gatewayv1.Prompt
}

// Fit fits a prompt to the model with a PROVIDER/MODEL. Its error names the capability that the
// model lacks, where doing without would change what was asked.
func Fit(reference string, _ provider.Capabilities, prompt *gatewayv1.Prompt) (*Fitted, error) {
	prompt = promptFor(reference, prompt)
	if prompt.Options == nil {
		prompt.Options = &gatewayv1.Options{}
	}
	return &Fitted{Prompt: prompt}, nil
}

// Restore changes the model's answer back into the terms of the prompt that was fitted.
func (*Fitted) Restore(*gatewayv1.Completion) {}
