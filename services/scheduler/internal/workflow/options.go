package workflow

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// Options are an agent's settings for its model. One that is not set is left to the provider.
type Options struct {
	MaxOutputTokens   *int32    `yaml:"max_output_tokens" min:"1" doc:"The most tokens that one answer may have."`
	Temperature       *float64  `yaml:"temperature" min:"0" doc:"How much the model's answers vary."`
	TopP              *float64  `yaml:"top_p" is:"share" min:"0" doc:"The share of probability from which tokens are sampled."`
	Stop              []string  `yaml:"stop" doc:"Texts at which an answer ends."`
	Seed              *int64    `yaml:"seed" doc:"Makes sampling repeatable, where the provider can."`
	Thinking          *Thinking `yaml:"thinking" is:"thinking" doc:"How much the model reasons first: true or false, an effort, or a number of tokens."`
	ToolChoice        string    `yaml:"tool_choice" doc:"auto, none, required, or the name of one of the agent's tools. The last two hold for the first turn only."`
	ParallelToolCalls *bool     `yaml:"parallel_tool_calls" doc:"Whether one answer may hold several tool calls."`
	Cache             *bool     `yaml:"cache" default:"true" doc:"Whether to ask for prompt caching from the providers that need asking."`
}

// The values of ToolChoice that name no tool.
const (
	ToolsAuto     = "auto"
	ToolsNone     = "none"
	ToolsRequired = "required"
)

// ForcesTool reports whether the agent's first answer must be a tool call.
func (o *Options) ForcesTool() bool {
	return !slices.Contains([]string{"", ToolsAuto, ToolsNone}, o.ToolChoice)
}

// CheckYAML implements yamldoc.Checker.
func (o *Options) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	if o.TopP != nil && *o.TopP > 1 {
		problems.Add(node.At("top_p"), "top_p must be at most 1, not %s", node.At("top_p"))
	}
	if o.Thinking != nil && o.MaxOutputTokens != nil && o.Thinking.Tokens >= max(*o.MaxOutputTokens, 1) {
		problems.Add(node.At("thinking"), "thinking counts toward max_output_tokens, and %d of %d leaves none for the answer; lower one or raise the other",
			o.Thinking.Tokens, *o.MaxOutputTokens)
	}
	if len(o.Stop) == 0 {
		return
	}
	for _, stop := range node.At("stop").Items {
		if stop.Kind == yamldoc.Null || stop.IsScalar() && stop.Text == "" {
			problems.Add(stop, "a stop text is empty; remove it")
		}
		refuseExpression(stop, "an agent's options", problems)
	}
}

// checkToolChoice is apart from CheckYAML because it needs the agent's tools.
func (p *parser) checkToolChoice(agent *Agent, node *yamldoc.Node) {
	switch choice, tools := agent.Options.ToolChoice, agent.toolNames(); {
	case !agent.Options.ForcesTool() || p.trusting:
	case choice == ToolsRequired && len(tools) == 0:
		p.problems.Add(node, "the agent has no tool that it could be required to call; give it `tools`")
	case choice != ToolsRequired && (strings.Contains(choice, "*") || !agent.mayHave(choice)):
		choices := append([]string{ToolsAuto, ToolsNone, ToolsRequired}, tools...)
		p.problems.Add(node, "tool_choice %s is none of the agent's tools; %s", node, yamldoc.Hint(choice, choices))
	}
}

// Thinking is how much a model reasons. One of its fields is set.
type Thinking struct {
	Effort string
	Tokens int32
}

var efforts = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *Thinking) UnmarshalText(text []byte) error {
	word := string(text)
	switch tokens, err := strconv.ParseInt(word, 10, 32); {
	case strings.EqualFold(word, "true"):
		t.Effort = "medium"
	case strings.EqualFold(word, "false"):
		t.Effort = "none"
	case slices.Contains(efforts, word):
		t.Effort = word
	case err == nil && tokens > 0:
		t.Tokens = int32(tokens)
	case strings.ContainsAny(word, "0123456789"):
		return fmt.Errorf("thinking cannot take %.40q tokens; give a whole number from 1, like 4096, or false", word)
	default:
		return fmt.Errorf("thinking is true, false, a number of tokens or an effort, not %.40q; %s", word, yamldoc.Hint(word, efforts))
	}
	return nil
}
