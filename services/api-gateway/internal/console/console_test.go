package console

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func get(t *testing.T, path string, header http.Header) *httptest.ResponseRecorder {
	t.Helper()
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil)
	request.Header = header
	reply := httptest.NewRecorder()
	Handler().ServeHTTP(reply, request)
	return reply
}

func TestEveryRouteGetsThePage(t *testing.T) {
	for _, path := range []string{"/console/", "/console/runs/run_1", "/console/workflows/triage@1.2", "/console/../embed.go"} {
		reply := get(t, path, nil)
		assert.Equal(t, http.StatusOK, reply.Code, path)
		assert.Contains(t, reply.Body.String(), `<div id="root">`, path)
		assert.Equal(t, "no-cache", reply.Header().Get("Cache-Control"), path)
		assert.Contains(t, reply.Header().Get("Content-Security-Policy"), "default-src 'none'", path)
	}
}

func TestWhatThePageLoadsIsThere(t *testing.T) {
	links := regexp.MustCompile(`(?:src|href)="([^"]+)"`).FindAllStringSubmatch(get(t, "/console/", nil).Body.String(), -1)
	require.NotEmpty(t, links)
	for _, link := range links {
		reply := get(t, link[1], nil)
		assert.Equal(t, http.StatusOK, reply.Code, link[1])
		assert.Regexp(t, "javascript|css|svg", reply.Header().Get("Content-Type"), link[1])
		if link[1] != "/console/icon.svg" {
			assert.Contains(t, reply.Header().Get("Cache-Control"), "immutable", link[1])
		}
	}
	assert.Contains(t, get(t, "/console/licenses.txt", nil).Body.String(), "react-dom")
}

func TestAnotherVersionsAssetIsNotFound(t *testing.T) {
	reply := get(t, "/console/assets/index-old.js", nil)
	assert.Equal(t, http.StatusNotFound, reply.Code)
	assert.Empty(t, reply.Header().Get("Cache-Control"))
}

func TestFilesAreCompressedAndRevalidated(t *testing.T) {
	plain := get(t, "/console/", http.Header{"Accept-Encoding": {"br, gzip; q=0.0"}})
	assert.Empty(t, plain.Header().Get("Content-Encoding"))

	zipped := get(t, "/console/", http.Header{"Accept-Encoding": {"br, gzip;q=0.5"}})
	assert.Equal(t, "gzip", zipped.Header().Get("Content-Encoding"))
	reader, err := gzip.NewReader(zipped.Body)
	require.NoError(t, err)
	unzipped, err := io.ReadAll(reader)
	require.NoError(t, err)
	assert.Equal(t, plain.Body.String(), string(unzipped))

	assert.Equal(t, http.StatusNotModified, get(t, "/console/", http.Header{"If-None-Match": {plain.Header().Get("ETag")}}).Code)
	assert.Equal(t, http.StatusOK, get(t, "/console/", http.Header{"If-None-Match": {zipped.Header().Get("ETag")}}).Code)
}
