package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/fault"
)

// keyName is where a request's _meta has the key that all attempts at a call share.
const keyName = "runmesh/idempotency-key"

// result is what a tool gave, scrubbed.
type result struct {
	value string
	blobs []blob
}

// link is a resource link as a result shows it.
type link struct {
	URI         string `json:"uri"`
	Name        string `json:"name,omitempty"`
	Description string `json:"description,omitempty"`
	MimeType    string `json:"mimeType,omitempty"`
}

func (a *attempt) callTool(ctx context.Context, s *session) (result, error) {
	arguments := cmp.Or(a.call.GetArguments().GetText(), jsontext.Null)
	if arguments == jsontext.Null {
		arguments = jsontext.Object()
	}
	call := a.call.GetMcp()
	answer, err := s.client.CallTool(ctx, &sdk.CallToolParams{
		Name: call.GetTool(), Arguments: json.RawMessage(arguments), Meta: sdk.Meta{keyName: call.GetIdempotencyKey()},
	})
	if err != nil {
		return result{}, err
	}
	text, blobs := a.split(answer.Content)
	structured := string(answer.StructuredContent.(json.RawMessage))
	if structured != jsontext.Null && (!answer.IsError || text == "") {
		if text, err = jsontext.Compact(structured); err != nil {
			return result{}, err
		}
	}
	text, isJSON := a.scrubber.Body(text)
	switch {
	case answer.IsError:
		return result{}, toolError(cmp.Or(text, "the tool failed, and did not say why"))
	case len(blobs) > mostBlobs:
		return result{}, serverError{fault.TooLarge, fmt.Errorf("its result has %d files, and the limit is %d", len(blobs), mostBlobs)}
	case !isJSON:
		text = jsontext.Of(text)
	}
	if len(text) > int(a.Limit) {
		return result{}, tooLarge(a.Limit)
	}
	return result{text, blobs}, nil
}

// split gives each readable part its own line, and sets the rest apart.
func (a *attempt) split(content []sdk.Content) (text string, blobs []blob) {
	var lines []string
	for _, part := range content {
		switch part := part.(type) {
		case *sdk.TextContent:
			lines = append(lines, part.Text)
		case *sdk.ResourceLink:
			lines = append(lines, jsontext.Of(link{part.URI, part.Name, part.Description, part.MIMEType}))
		case *sdk.ImageContent:
			blobs = append(blobs, blob{mimeType: part.MIMEType, data: part.Data})
		case *sdk.AudioContent:
			blobs = append(blobs, blob{mimeType: part.MIMEType, data: part.Data})
		case *sdk.EmbeddedResource:
			if resource := part.Resource; resource != nil && resource.Blob != nil {
				blobs = append(blobs, blob{resource.URI, resource.MIMEType, resource.Blob})
			} else if resource != nil {
				lines = append(lines, resource.Text)
			}
		}
	}
	return strings.Join(lines, "\n"), blobs
}
