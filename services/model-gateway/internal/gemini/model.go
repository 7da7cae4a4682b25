package gemini

import (
	"regexp"
	"strconv"
	"strings"

	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

var (
	versionInName = regexp.MustCompile(`gemini-(\d+(?:\.\d+)?)`)
	earlyGemma    = regexp.MustCompile(`gemma-[123]`)
)

// model is what a model's name tells.
type model struct {
	// version is 0 for a Gemma that takes only users' messages.
	version     float64
	flash, lite bool
}

// modelOf takes a name with no version, such as gemini-flash-latest, for an early Gemini 3.
func modelOf(name string) model {
	m := model{version: 3, flash: strings.Contains(name, "flash"), lite: strings.Contains(name, "lite")}
	if match := versionInName.FindStringSubmatch(name); match != nil {
		m.version, _ = strconv.ParseFloat(match[1], 64)
	} else if earlyGemma.MatchString(name) {
		m.version = 0
	} else {
		// Such a name moves on to newer models, so it gets only the levels that all of them have.
		m.flash = false
	}
	return m
}

// capabilities leaves out parallel calls: Gemini makes them, and cannot be told not to.
func (m model) capabilities() provider.Capabilities {
	if m.version == 0 {
		return provider.Has(config.Images, config.Sampling, config.Stop)
	}
	can := provider.Has(config.Tools, config.ToolChoice, config.Images, config.PDFs, config.JSONOutput, config.JSONSchema, config.Stop)
	can[config.Thinking], can[config.MediaURLs], can[config.Caching] = m.version >= 2.5, m.version >= 2.5, m.version >= 2.5
	can[config.ToolResultMedia] = m.version >= 3
	can[config.Sampling] = m.version < 3.5 || m.version == 3.5 && !m.lite
	return can
}

type thinkingConfig struct {
	IncludeThoughts bool   `json:"includeThoughts,omitempty"`
	Budget          *int32 `json:"thinkingBudget,omitempty"`
	Level           string `json:"thinkingLevel,omitempty"`
}

// thinking asks Gemini 3 for a level and earlier models for a budget. One that cannot stop thinking
// is asked for its least.
func (m model) thinking(options *gatewayv1.Options) *thinkingConfig {
	effort := provider.Effort(options.GetThinking())
	if effort == "" {
		return nil
	}
	asked := &thinkingConfig{IncludeThoughts: effort != provider.NoEffort}
	if m.version >= 3 {
		asked.Level = strings.ToUpper(provider.NearestEffort(effort, m.levels()...))
		return asked
	}
	switch budget := provider.ThinkingWithin(options.GetThinking(), options.GetMaxOutputTokens()); {
	case !m.flash:
		asked.Budget = new(min(max(budget, 128), 32768))
	case m.lite && budget < 512, budget == 0:
		asked.Budget, asked.IncludeThoughts = new(int32(0)), false
	default:
		asked.Budget = new(min(budget, 24576))
	}
	return asked
}

func (m model) levels() []string {
	switch {
	case m.flash && m.version < 3.7:
		return []string{"minimal", "low", "medium", "high"}
	case m.version == 3:
		return []string{"low", "high"}
	default:
		return []string{"low", "medium", "high"}
	}
}
