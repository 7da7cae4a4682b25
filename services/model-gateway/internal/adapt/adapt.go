// Package adapt fits a prompt to one model, whoever wrote its earlier turns. How a message changes
// depends only on those before it, so that prompt caches keep hitting as a conversation grows.
package adapt

import (
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

// Fitted is a prompt as one model can take it.
type Fitted struct {
	// Prompt and its Options are copies, which are never nil and which the caller may change.
	// What lies deeper, such as an image's bytes, may be shared with the prompt that was fitted.
	//
	// Media are only in users' messages and tool results, and each is an image/* or an
	// application/pdf, spelled in lower case and without parameters.
	Prompt *gatewayv1.Prompt

	can   provider.Capabilities
	names toolNames
	// oneCall and bareJSON are what the caller asked for and the model cannot be held to.
	oneCall, bareJSON bool
}

// Fit fits a prompt to the model with a PROVIDER/MODEL. Its error names the capability that the
// model lacks, where doing without would change what was asked.
func Fit(reference string, can provider.Capabilities, prompt *gatewayv1.Prompt) (*Fitted, error) {
	f := &Fitted{Prompt: &gatewayv1.Prompt{Options: cmp.Or(proto.CloneOf(prompt.GetOptions()), &gatewayv1.Options{})}, can: can}
	if err := cmp.Or(f.fitTools(prompt.GetTools()), f.fitOptions(), f.fitHistory(reference, prompt.GetMessages())); err != nil {
		return nil, &provider.Error{Class: provider.BadRequest, Message: err.Error(), Unbilled: true}
	}
	f.fitOutput()
	return f, nil
}

// need refuses what a model cannot do.
func (f *Fitted) need(capability config.Capability, purpose string) error {
	if f.can[capability] {
		return nil
	}
	return fmt.Errorf("the model lacks the capability %q, which is needed %s; use another model, or if this one has it, say so in models.capabilities in the config",
		capability, purpose)
}

func (f *Fitted) fitOptions() error {
	options := f.Prompt.GetOptions()
	if !f.can[config.Sampling] {
		options.Temperature, options.TopP = nil, nil
	}
	if !f.can[config.Thinking] {
		options.Thinking = nil
	}
	if !f.can[config.Caching] {
		options.NoCache = true
	}
	if len(options.GetStop()) > 0 {
		// Cutting the answer afterwards would not do: its rest has been streamed and paid for.
		return f.need(config.Stop, "to end the answer at a given text")
	}
	return nil
}

// Restore changes the model's answer back into the terms of the prompt that was fitted.
func (f *Fitted) Restore(completion *gatewayv1.Completion) {
	message := completion.GetMessage()
	if message == nil {
		return
	}
	calls := 0
	message.Parts = slices.DeleteFunc(message.Parts, func(part *modelv1.Part) bool {
		if part.GetToolCall() == nil {
			return false
		}
		calls++
		return f.oneCall && calls > 1
	})
	for _, part := range message.GetParts() {
		if call := part.GetToolCall(); call != nil {
			call.Name = f.names.original(call.GetName())
		}
	}
	if f.bareJSON {
		provider.Unfence(message)
	}
}
