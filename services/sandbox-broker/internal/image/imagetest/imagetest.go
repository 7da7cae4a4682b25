// Package imagetest makes images for tests, and serves them on loopback.
package imagetest

import (
	"archive/tar"
	"bytes"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/internal/config"
)

// Entry is one entry of a layer.
type Entry struct {
	tar.Header
	Content string
}

// File returns an executable file.
func File(name, content string) Entry {
	return Entry{tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o755, Size: int64(len(content))}, content}
}

// Link returns a symbolic link.
func Link(name, target string) Entry {
	return Entry{Header: tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}}
}

// Tar returns entries as a tar.
func Tar(t testing.TB, entries ...Entry) []byte {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, entry := range entries {
		require.NoError(t, writer.WriteHeader(&entry.Header))
		_, err := io.WriteString(writer, entry.Content)
		require.NoError(t, err)
	}
	require.NoError(t, writer.Close())
	return archive.Bytes()
}

// New returns an image for this host.
func New(t testing.TB, env []string, layers ...[]Entry) v1.Image {
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, Config: v1.Config{Env: env}})
	require.NoError(t, err)
	for _, entries := range layers {
		data := Tar(t, entries...)
		layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }, tarball.WithCompressedCaching)
		require.NoError(t, err)
		image, err = mutate.AppendLayers(image, layer)
		require.NoError(t, err)
	}
	return image
}

// Save writes an image as `docker save` would, and returns the path.
func Save(t testing.TB, image v1.Image) string {
	path := filepath.Join(t.TempDir(), "image.tar")
	require.NoError(t, tarball.WriteToFile(path, name.MustParseReference("saved"), image))
	return path
}

// Registry is a registry that lasts as long as a test.
type Registry struct {
	*httptest.Server
	Host string
	// Intercept, if it is set, may answer a request in the registry's place.
	Intercept func(http.ResponseWriter, *http.Request) (answered bool)
}

// Serve starts a registry, and lets a config pull from it.
func Serve(t testing.TB, server *config.Config) *Registry {
	r, handler := &Registry{}, registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if r.Intercept == nil || !r.Intercept(w, request) {
			handler.ServeHTTP(w, request)
		}
	}))
	t.Cleanup(r.Close)
	r.Host = strings.TrimPrefix(r.URL, "http://")
	server.Egress.AllowPrivate = []config.Subnet{{Prefix: netip.MustParsePrefix("127.0.0.1/32")}}
	server.Sandboxes.Native.Registries = map[string]config.Registry{r.Host: {PlainHTTP: true}}
	return r
}

// Push stores an image or an index, and returns its whole name.
func (r *Registry) Push(t testing.TB, tag string, image remote.Taggable) string {
	reference, err := name.ParseReference(r.Host + "/" + tag)
	require.NoError(t, err)
	require.NoError(t, remote.Push(reference, image))
	return reference.Name()
}
