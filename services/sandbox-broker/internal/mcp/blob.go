package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"mime"
	"net/url"
	"path"
	"strings"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/files"
)

// mostBlobs bounds the files of one result, each of which the journal names.
const mostBlobs = 1000

// extensions are the usual ones of types that have several, or that Go knows only from the host.
var extensions = map[string]string{
	"image/jpeg": ".jpg", "audio/mpeg": ".mp3", "audio/wav": ".wav", "audio/ogg": ".ogg",
	"text/plain": ".txt", "text/html": ".html", "application/octet-stream": ".bin",
}

// blob is an image, a sound or a binary resource. Only a resource has a URI.
type blob struct {
	uri, mimeType string
	data          []byte
}

// store makes files of a result's blobs: all of them, or none.
func (a *attempt) store(ctx context.Context, outcome result) (*brokerv1.CallToolResponse, error) {
	stored := make([]*corev1.File, len(outcome.blobs))
	for i, blob := range outcome.blobs {
		// One that is no media type is inferred.
		mimeType, _, _ := mime.ParseMediaType(a.scrubber.Text(blob.mimeType))
		if !strings.Contains(mimeType, "/") {
			mimeType = ""
		}
		name, content := a.fileName(i, blob.uri, mimeType), a.scrubber.Text(string(blob.data))
		err := a.Runner.UntilStored(ctx, a.run, func() (err error) {
			stored[i], err = a.Files.Put(ctx, a.run.Tenant, name, mimeType, strings.NewReader(content))
			return err
		})
		if err != nil {
			return nil, sandboxError{errors.Join(fmt.Errorf("storing %q: %w", name, err), a.Files.Discard(ctx, a.run.Tenant, stored[:i]))}
		}
	}
	return &brokerv1.CallToolResponse{Result: &brokerv1.CallToolResponse_Value{Value: &corev1.Json{Text: outcome.value}}, Attachments: stored}, nil
}

// fileName has the call's key in it, so that the files of a run's calls can share /mnt/files.
func (a *attempt) fileName(i int, uri, mimeType string) string {
	call := a.call.GetMcp()
	stem, extension := call.GetTool(), extensions[mimeType]
	if known, _ := mime.ExtensionsByType(mimeType); extension == "" && len(known) > 0 {
		extension = known[0]
	}
	if address, err := url.Parse(uri); err == nil {
		if base := a.scrubber.Text(path.Base(address.Path)); strings.Trim(base, "./") != "" {
			stem, extension = strings.TrimSuffix(base, path.Ext(base)), cmp.Or(path.Ext(base), extension)
		}
	}
	return files.NamesFor([]string{fmt.Sprintf("%.60s-%.8s-%d%.16s", stem, call.GetIdempotencyKey(), i+1, extension)})[0]
}
