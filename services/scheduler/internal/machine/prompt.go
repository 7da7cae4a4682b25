package machine

import (
	"cmp"
	"slices"
	"strings"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/pattern"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

func (a *agent) request(s *State, c *call) Call {
	started := c.start.GetModelStarted()
	request := &gatewayv1.GenerateRequest{Model: started.GetModel(), Caller: s.payer(c)}
	if cut := int(started.GetSummarizes()); cut > 0 {
		request.Prompt = a.summaryPrompt(cut)
	} else if request.Prompt = a.prompt(s); a.usual(a.turn) && a.usual(a.previous) {
		request.Counted = a.counted
	}
	return Call{Model: request}
}

func (a *agent) prompt(s *State) *gatewayv1.Prompt {
	tools := a.tools(s)
	prompt := &gatewayv1.Prompt{Messages: slices.Clip(a.messages), Options: a.options(namesOf(tools))}
	if prepared := a.turn.prepared; prepared != nil && prepared.System != nil {
		prompt.Messages = withSystem(withNotices(prepared.GetSystem(), a.definition, a.step.lead.files), withoutSystem(prompt.Messages))
	}
	for _, tool := range tools {
		prompt.Tools = append(prompt.Tools, &gatewayv1.Tool{
			Name: tool.Name, Description: tool.Description, InputSchema: &corev1.Json{Text: cmp.Or(tool.Input.Text(), `{"type":"object"}`)},
		})
	}
	return prompt
}

func withSystem(system string, messages []*modelv1.Message) []*modelv1.Message {
	if system == "" {
		return messages
	}
	return slices.Concat([]*modelv1.Message{textMessage(modelv1.Role_ROLE_SYSTEM, system)}, messages)
}

func withoutSystem(messages []*modelv1.Message) []*modelv1.Message {
	if len(messages) > 0 && messages[0].GetRole() == modelv1.Role_ROLE_SYSTEM {
		return messages[1:]
	}
	return messages
}

// tools returns those that the model may call in the latest turn.
func (a *agent) tools(s *State) []*workflow.Tool {
	tools := slices.Clone(a.definition.Tools)
	for _, grant := range a.definition.Grants {
		for _, tool := range s.catalogs[grant.Server] {
			if matchesAny(grant.Patterns, tool.Name) {
				tools = append(tools, tool)
			}
		}
	}
	if a.turn.prepared.GetNarrowed() {
		tools = slices.DeleteFunc(tools, func(tool *workflow.Tool) bool {
			return tool != workflow.Builtin(workflow.ReportStatus) && !matchesAny(a.turn.prepared.GetTools(), tool.Name)
		})
	}
	if reader := workflow.Builtin(workflow.ReadFile); len(a.saved) > 0 && !slices.Contains(tools, reader) {
		tools = append(tools, reader)
	}
	return tools
}

func (a *agent) tool(s *State, name string) *workflow.Tool {
	for _, tool := range a.tools(s) {
		if tool.Name == name {
			return tool
		}
	}
	return nil
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(p string) bool { return pattern.Match(p, name) })
}

func namesOf(tools []*workflow.Tool) []string {
	names := make([]string, len(tools))
	for i, tool := range tools {
		names[i] = tool.Name
	}
	return names
}

// options are those of the latest turn, in which some tools are offered.
func (a *agent) options(offered []string) *gatewayv1.Options {
	set := a.definition.Options
	options := &gatewayv1.Options{
		MaxOutputTokens: set.MaxOutputTokens, Temperature: set.Temperature, TopP: set.TopP, Stop: set.Stop, Seed: set.Seed,
		ParallelToolCalls: set.ParallelToolCalls, NoCache: set.Cache != nil && !*set.Cache,
	}
	if set.Thinking != nil {
		options.Thinking = &gatewayv1.Thinking{Effort: set.Thinking.Effort, Tokens: set.Thinking.Tokens}
	}
	switch {
	case set.ToolChoice == workflow.ToolsNone || a.turn.reason == forRepair:
		options.ToolChoice = gatewayv1.ToolChoice_TOOL_CHOICE_NONE
	case a.forced(a.turn) && set.ToolChoice == workflow.ToolsRequired && len(offered) > 0:
		options.ToolChoice = gatewayv1.ToolChoice_TOOL_CHOICE_REQUIRED
	case a.forced(a.turn) && slices.Contains(offered, set.ToolChoice):
		options.ToolChoice, options.RequiredTool = gatewayv1.ToolChoice_TOOL_CHOICE_REQUIRED, set.ToolChoice
	}
	// A model that is held to JSON cannot call tools on every server, and providers hold it only to objects.
	mayCall := len(offered) > 0 && options.GetToolChoice() != gatewayv1.ToolChoice_TOOL_CHOICE_NONE
	switch schema := a.definition.OutputSchema.Text(); {
	case !a.definition.JSONOutput || mayCall:
	case schema == "":
		options.JsonOutput = &gatewayv1.JsonOutput{}
	case strings.HasPrefix(schema, "{") && string(decoded[fields](schema)["type"]) == `"object"`:
		options.JsonOutput = &gatewayv1.JsonOutput{Schema: &corev1.Json{Text: schema}}
	}
	return options
}

// forced reports whether a turn must call a tool. If every turn had to, the agent could never answer.
func (a *agent) forced(turn *turn) bool {
	return turn.index == 0 && a.definition.Options.ForcesTool()
}

// usual reports whether a turn has the agent's own tools and settings, which providers count as
// part of the prompt.
func (a *agent) usual(turn *turn) bool {
	prepared := turn != nil && turn.prepared != nil && (turn.prepared.GetNarrowed() || turn.prepared.System != nil)
	saved := turn != nil && slices.ContainsFunc(turn.toolCalls, func(c *toolCall) bool { return c.savedPath != "" })
	return turn != nil && !a.forced(turn) && turn.reason != forRepair && !prepared && !saved
}

func (a *agent) countOf(completed *eventv1.ModelCompleted) *gatewayv1.Counted {
	if tokens := completed.GetUsage().GetInputTokens(); tokens > 0 {
		return &gatewayv1.Counted{Model: completed.GetModel(), Messages: int32(len(a.messages)), Tokens: tokens}
	}
	return nil
}
