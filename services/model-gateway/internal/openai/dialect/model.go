package dialect

import (
	"regexp"
	"slices"
	"strings"

	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

// family is a line of OpenAI's models that reason alike.
type family struct {
	name *regexp.Regexp
	// efforts are those that it takes, in rising order. With none it does not reason.
	efforts []string
	// optIn says that it reasons only when asked to.
	optIn bool
}

// families is searched in order.
var families = []family{
	newFamily(`gpt-[34]|gpt-5-chat|chatgpt-`, "", false),
	newFamily(`o[134](-|$)|gpt-5(\.1)?-codex`, "low medium high", false),
	newFamily(`gpt-5-pro`, "high", false),
	newFamily(`gpt-5(-|$)`, "minimal low medium high", false),
	newFamily(`gpt-5\.\d+-chat`, "medium", false),
	newFamily(`gpt-5\.\d+-pro`, "medium high xhigh", false),
	newFamily(`gpt-5\.1(-|$)`, "none low medium high", true),
	newFamily(`gpt-5\.[234]`, "none low medium high xhigh", true),
	newFamily(`gpt-5\.5`, "none low medium high xhigh", false),
	newFamily(`gpt-5\.6|gpt-6-(sol|luna)|gpt-6\.1-terra`, "none low medium high xhigh max", false),
	newFamily(`gpt-6`, "low medium high xhigh max", false),
}

func newFamily(pattern, efforts string, optIn bool) family {
	return family{regexp.MustCompile(`^(ft:)?(` + pattern + `)`), strings.Fields(efforts), optIn}
}

// Model is a model on a server.
type Model struct {
	Server Server
	Name   string
	// family is zero unless the model is known to be one of OpenAI's.
	family family
}

// Model returns what is known of a model. Other servers translate what OpenAI's models would
// refuse, or give those names to other models.
func (s Server) Model(name string) Model {
	model := Model{Server: s, Name: name}
	if s == OpenAI || s == Azure {
		if i := slices.IndexFunc(families, func(f family) bool { return f.name.MatchString(name) }); i >= 0 {
			model.family = families[i]
		}
	}
	return model
}

// Reasons reports whether the model is one of OpenAI's that reason.
func (m Model) Reasons() bool { return len(m.family.efforts) > 0 }

// MayReason reports whether the model is not known to be without reasoning.
func (m Model) MayReason() bool { return m.family.name == nil || m.Reasons() }

func (m Model) reasoningIsOptional() bool {
	return m.Reasons() && m.family.efforts[0] == provider.NoEffort
}

// Capabilities returns all but what the model, its server or its API is known to lack.
func (m Model) Capabilities(lackedByAPI ...config.Capability) provider.Capabilities {
	can := provider.Has(config.AllCapabilities...)
	lacks := func(capabilities ...config.Capability) {
		for _, capability := range capabilities {
			delete(can, capability)
		}
	}
	lacks(lackedByAPI...)
	switch m.Server {
	case Ollama:
		lacks(config.ToolChoice, config.ParallelToolCalls, config.PDFs, config.MediaURLs, config.ToolResultMedia)
	case VLLM, LlamaCPP:
		lacks(config.PDFs, config.ToolResultMedia)
	case Google:
		lacks(config.ParallelToolCalls, config.PDFs, config.MediaURLs)
	case DeepSeek:
		lacks(config.ParallelToolCalls, config.PDFs, config.ToolResultMedia)
		if !strings.Contains(m.Name, "flash") {
			lacks(config.Images)
		}
		if m.Name == "deepseek-reasoner" {
			lacks(config.ToolChoice)
		}
	}
	switch {
	case !m.MayReason():
		lacks(config.Thinking)
	case m.reasoningIsOptional():
		lacks(config.Stop)
	case m.Reasons():
		lacks(config.Stop, config.Sampling)
	}
	return can
}

// Effort returns the effort to ask the model for, or "" to leave it to the model.
func (m Model) Effort(options *gatewayv1.Options) string {
	switch effort := provider.Effort(options.GetThinking()); {
	case effort == "" && m.Server == DeepSeek && options.GetToolChoice() == gatewayv1.ToolChoice_TOOL_CHOICE_REQUIRED:
		// It thinks unless told not to, and cannot be made to call a tool while it does.
		return provider.NoEffort
	case effort == "":
		return ""
	case m.reasoningIsOptional() && effort != provider.NoEffort:
		return provider.NearestEffort(effort, m.family.efforts[1:]...)
	case m.Reasons():
		return provider.NearestEffort(effort, m.family.efforts...)
	case m.Server == Google:
		return provider.NearestEffort(effort, provider.NoEffort, "minimal", "low", "medium", "high")
	default:
		return effort
	}
}
