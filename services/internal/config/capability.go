package config

import (
	"maps"
	"slices"

	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// Capability is something that a model can do, and that a request may need.
type Capability string

// The capabilities.
const (
	// Tools is calling tools.
	Tools Capability = "tools"
	// ToolChoice is being made to call a tool.
	ToolChoice Capability = "tool_choice"
	// ParallelToolCalls is calling several tools in one answer, and being told not to.
	ParallelToolCalls Capability = "parallel_tool_calls"
	// Images is reading images.
	Images Capability = "images"
	// PDFs is reading PDF documents.
	PDFs Capability = "pdfs"
	// MediaURLs is fetching an image or a document by itself.
	MediaURLs Capability = "media_urls"
	// ToolResultMedia is reading images and documents inside a tool's result.
	ToolResultMedia Capability = "tool_result_media"
	// Thinking is being told how much to reason.
	Thinking Capability = "thinking"
	// JSONOutput is being held to an answer in JSON.
	JSONOutput Capability = "json_output"
	// JSONSchema is being held to an answer that fits a schema.
	JSONSchema Capability = "json_schema"
	// Sampling is taking a temperature and a top_p.
	Sampling Capability = "sampling"
	// Stop is ending an answer at a given text.
	Stop Capability = "stop"
	// Caching is keeping the start of a prompt from one call to the next.
	Caching Capability = "caching"
)

// AllCapabilities lists the capabilities in the order in which they are shown.
var AllCapabilities = []Capability{
	Tools, ToolChoice, ParallelToolCalls, Images, PDFs, MediaURLs, ToolResultMedia, Thinking, JSONOutput, JSONSchema, Sampling, Stop, Caching,
}

// CapabilitiesOf returns what an adapter assumes of a PROVIDER/MODEL, as the config corrects it.
func (m *Models) CapabilitiesOf(reference string, assumed map[Capability]bool) map[Capability]bool {
	corrections := matching(m.Capabilities, reference)
	if len(corrections) == 0 {
		return assumed
	}
	can := map[Capability]bool{}
	maps.Copy(can, assumed)
	for _, correction := range corrections {
		for name, has := range correction {
			can[Capability(name)] = has
		}
	}
	return can
}

func checkCapabilities(models []yamldoc.Field, problems *yamldoc.Problems) {
	var known []string
	for _, capability := range AllCapabilities {
		known = append(known, string(capability))
	}
	for _, model := range models {
		for _, entry := range model.Value.Fields {
			if !slices.Contains(known, entry.Key.Text) {
				problems.Add(entry.Key, "unknown capability %s; %s", entry.Key, yamldoc.Hint(entry.Key.Text, known))
			}
		}
	}
}
