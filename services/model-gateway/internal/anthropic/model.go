package anthropic

import (
	"cmp"
	"regexp"
	"strconv"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

// modelName matches claude-opus-4-6, claude-3-7-sonnet and claude-mythos-preview, and takes no date
// for a minor version.
var modelName = regexp.MustCompile(`claude-([a-z]*)-?(?:(\d)(?:[-.](\d)\b)?)?`)

// model is what a model's name tells.
type model struct {
	family  string
	version float64
}

// modelOf takes a name that tells nothing, such as another maker's, for a Claude 4.
func modelOf(name string) model {
	match := modelName.FindStringSubmatch(name)
	if match == nil {
		return model{version: 4}
	}
	m, major := model{family: match[1]}, "4"
	if m.alwaysThinks() {
		major = "5"
	}
	m.version, _ = strconv.ParseFloat(cmp.Or(match[2], major)+"."+match[3], 64)
	return m
}

func (m model) adaptive() bool    { return m.version >= 4.6 }
func (m model) takesBudget() bool { return m.version < 4.7 }

func (m model) alwaysThinks() bool {
	return m.family == "fable" || m.family == "mythos" || m.version >= 5.5 && m.family != "haiku"
}

func (m model) efforts() []string {
	if m.version < 4.7 {
		return []string{"low", "medium", "high", "max"}
	}
	return []string{"low", "medium", "high", "xhigh", "max"}
}

// longestOutput is an output limit that the model is sure to take, if it takes a thinking budget.
func (m model) longestOutput() int32 {
	if m.version < 4.5 {
		return 32000
	}
	return 64000
}

// capabilities leaves out JSON output, because the API holds a model only to a schema.
func (m model) capabilities() provider.Capabilities {
	can := provider.Has(config.Tools, config.ParallelToolCalls, config.Images, config.MediaURLs, config.ToolResultMedia, config.Stop, config.Caching)
	can[config.ToolChoice] = !m.alwaysThinks() || m.version <= 5
	can[config.PDFs] = m.version >= 3.5
	can[config.Thinking] = m.version >= 3.7
	can[config.JSONSchema] = m.version >= 4.5
	can[config.Sampling] = m.version < 4.7
	return can
}
