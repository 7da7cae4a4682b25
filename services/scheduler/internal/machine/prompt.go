package machine

import (
	"slices"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

func (a *agentStep) request(s *State, c *call) Call {
	prompt := &gatewayv1.Prompt{Messages: slices.Clip(a.messages), Options: a.options()}
	for _, tool := range a.delegate.Agent.Tools {
		input := `{"type":"object"}`
		if tool.Input != nil {
			input = tool.Input.JSON
		}
		prompt.Tools = append(prompt.Tools, &gatewayv1.Tool{Name: tool.Name, Description: tool.Description, InputSchema: &corev1.Json{Text: input}})
	}
	return Call{Model: &gatewayv1.GenerateRequest{Model: a.model, Prompt: prompt, Caller: s.payer(c), Counted: a.counted}}
}

func (a *agentStep) options() *gatewayv1.Options {
	set := a.delegate.Agent.Options
	options := &gatewayv1.Options{
		MaxOutputTokens: set.MaxOutputTokens, Temperature: set.Temperature, TopP: set.TopP, Stop: set.Stop, Seed: set.Seed,
		ParallelToolCalls: set.ParallelToolCalls, NoCache: set.Cache != nil && !*set.Cache,
	}
	if set.Thinking != nil {
		options.Thinking = &gatewayv1.Thinking{Effort: set.Thinking.Effort, Tokens: set.Thinking.Tokens}
	}
	switch {
	case set.ToolChoice == workflow.ToolsNone:
		options.ToolChoice = gatewayv1.ToolChoice_TOOL_CHOICE_NONE
	case a.forced() && set.ToolChoice == workflow.ToolsRequired:
		options.ToolChoice = gatewayv1.ToolChoice_TOOL_CHOICE_REQUIRED
	case a.forced():
		options.ToolChoice, options.RequiredTool = gatewayv1.ToolChoice_TOOL_CHOICE_REQUIRED, set.ToolChoice
	}
	return options
}

// forced reports whether the latest turn must call a tool. If every turn had to, the agent could
// never give its answer.
func (a *agentStep) forced() bool {
	return a.turn.index == 0 && a.delegate.Agent.Options.ForcesTool()
}

// countOf returns what a turn's model counted of the prompt, if that holds for the next turn too.
// After a forced turn it does not: providers put the choice of tools into the prompt.
func (a *agentStep) countOf(completed *eventv1.ModelCompleted) *gatewayv1.Counted {
	tokens := completed.GetUsage().GetInputTokens()
	if tokens <= 0 || a.forced() {
		return nil
	}
	return &gatewayv1.Counted{Model: completed.GetModel(), Messages: int32(len(a.messages)), Tokens: tokens}
}
