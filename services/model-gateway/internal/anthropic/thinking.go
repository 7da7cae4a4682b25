package anthropic

import (
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

// leastBudget is the smallest thinking budget that the API takes.
const leastBudget = 1024

type thinking struct {
	Type    string `json:"type"`
	Budget  int32  `json:"budget_tokens,omitempty"`
	Display string `json:"display,omitempty"`
}

// setThinking gives way to the output limit and to a forced call, and sampling gives way to it.
func (b *body) setThinking(m model, options *gatewayv1.Options) {
	asked := options.GetThinking()
	effort := provider.Effort(asked)
	if effort == "" {
		return
	}
	b.Thinking = &thinking{Type: "disabled"}
	off := effort == provider.NoEffort || options.GetToolChoice() == gatewayv1.ToolChoice_TOOL_CHOICE_REQUIRED
	if m.takesBudget() && (!m.adaptive() || asked.GetEffort() == "") {
		if off || !b.turnBeganWithThinking() || !b.setBudget(m, options) {
			return
		}
	} else {
		if b.MaxTokens <= leastBudget {
			effort, off = provider.NoEffort, true
		}
		if off && !m.alwaysThinks() {
			return
		}
		// Newer models send only a signature, unless they are asked for the summary.
		b.Thinking = &thinking{Type: "adaptive", Display: "summarized"}
		b.Output.Effort = provider.NearestEffort(effort, m.efforts()...)
	}
	b.Temperature, b.TopP = nil, nil
}

// setBudget reports whether there is room to think. The default output limit grows to make room,
// and one that the caller set never does.
func (b *body) setBudget(m model, options *gatewayv1.Options) bool {
	asked := options.GetThinking()
	if provider.ThinkingTokens(asked) < leastBudget {
		asked = &gatewayv1.Thinking{Tokens: leastBudget}
	}
	if room := m.longestOutput() - b.MaxTokens; options.GetMaxOutputTokens() == 0 && room > 0 {
		b.MaxTokens += min(provider.ThinkingTokens(asked), room)
	}
	budget := provider.ThinkingWithin(asked, b.MaxTokens)
	if budget >= leastBudget {
		b.Thinking = &thinking{Type: "enabled", Budget: budget}
	}
	return budget >= leastBudget
}

// turnBeganWithThinking reports whether a budget may be set. The API counts a loop of tool calls as
// one turn, which must open with a thinking block. One that another provider began has none.
func (b *body) turnBeganWithThinking() bool {
	began, calling := true, false
	for i, m := range b.Messages {
		if m.Role != "assistant" {
			continue
		}
		if !calling {
			began = m.Content[0].Type == "thinking" || m.Content[0].Type == "redacted_thinking"
		}
		calling = i == len(b.Messages)-1 || b.Messages[i+1].Content[0].Type == "tool_result"
	}
	return began || !calling
}
