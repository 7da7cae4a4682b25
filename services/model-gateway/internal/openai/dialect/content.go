package dialect

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

// Content returns a message's content: a string, which every server takes, unless it has files.
// Then it is a list of what newPart makes of each text or file.
func Content[Part any](message *modelv1.Message, newPart func(string, *modelv1.Media) Part) any {
	if !slices.ContainsFunc(message.GetParts(), func(part *modelv1.Part) bool { return part.GetMedia() != nil }) {
		return provider.Text(message)
	}
	var parts []Part
	for _, part := range message.GetParts() {
		if part.GetText() != "" || part.GetMedia() != nil {
			parts = append(parts, newPart(part.GetText(), part.GetMedia()))
		}
	}
	return parts
}

// ResultContent is Content for a tool's result.
func ResultContent[Part any](result *modelv1.ToolResult, newPart func(string, *modelv1.Media) Part) any {
	if len(result.GetMedia()) == 0 {
		return result.GetText()
	}
	var parts []Part
	if result.GetText() != "" {
		parts = append(parts, newPart(result.GetText(), nil))
	}
	for _, media := range result.GetMedia() {
		parts = append(parts, newPart("", media))
	}
	return parts
}

// IsImage tells an image from a PDF, which is all the other media that an adapter is given.
func IsImage(media *modelv1.Media) bool { return strings.HasPrefix(media.GetMimeType(), "image/") }

// URL returns a file's URL, or one that holds its data.
func URL(media *modelv1.Media) string {
	if media.GetUrl() != "" {
		return media.GetUrl()
	}
	return "data:" + media.GetMimeType() + ";base64," + base64.StdEncoding.EncodeToString(media.GetData())
}

// Filename returns a PDF's name, without which OpenAI refuses it.
func Filename(media *modelv1.Media) string {
	name := cmp.Or(media.GetName(), "document")
	if !strings.HasSuffix(strings.ToLower(name), ".pdf") {
		name += ".pdf"
	}
	return name
}
