// Package console serves the web console's files, which hold no data and so need no token.
package console

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"

	built "github.com/runmesh/runmesh/gen/console"
)

// policy lets the page run only its own script, and reach only its own origin. A data: image is a
// run's file, which the page has fetched with its token.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; " +
	"img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// The host's own table, which package mime reads, may be missing or wrong.
var mediaTypes = map[string]string{
	".css":  "text/css; charset=utf-8",
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
	".txt":  "text/plain; charset=utf-8",
}

// Handler serves GET /console/ and all below it.
func Handler() http.Handler { return &handler{files: map[string]*file{}} }

type handler struct {
	mu    sync.Mutex
	files map[string]*file
}

type file struct {
	plain, gzipped []byte
	digest         string
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")

	name := strings.TrimPrefix(r.URL.Path, "/console/")
	asset := strings.HasPrefix(name, "assets/")
	found := h.open(name)
	if found == nil && !asset {
		// Any other path is one of the page's own routes.
		name = "index.html"
		found = h.open(name)
	}
	if found == nil {
		http.Error(w, "this version of the console has no such file; reload the page", http.StatusNotFound)
		return
	}

	header.Set("Cache-Control", "no-cache")
	if asset { // Its name has a hash of its content.
		header.Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	content, tag := found.plain, found.digest
	if acceptsGzip(r) {
		content, tag = found.gzipped, tag+"-gzip"
		header.Set("Content-Encoding", "gzip")
	}
	header.Add("Vary", "Accept-Encoding")
	header.Set("Content-Type", mediaTypes[path.Ext(name)])
	header.Set("ETag", strconv.Quote(tag))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}

// open returns nil for a name that is no file's. It compresses on first use, to keep the server's start quick.
func (h *handler) open(name string) *file {
	h.mu.Lock()
	defer h.mu.Unlock()
	if found := h.files[name]; found != nil {
		return found
	}
	plain, err := fs.ReadFile(built.Site, "site/"+name)
	if err != nil {
		return nil
	}
	var gzipped bytes.Buffer
	writer := gzip.NewWriter(&gzipped)
	_, _ = writer.Write(plain) // A buffer cannot fail.
	_ = writer.Close()
	h.files[name] = &file{plain, gzipped.Bytes(), fmt.Sprintf("%.12x", sha256.Sum256(plain))}
	return h.files[name]
}

func acceptsGzip(r *http.Request) bool {
	for coding := range strings.SplitSeq(r.Header.Get("Accept-Encoding"), ",") {
		name, weight, weighted := strings.Cut(strings.ReplaceAll(coding, " ", ""), ";q=")
		if strings.EqualFold(name, "gzip") {
			return !weighted || strings.Trim(weight, "0.") != ""
		}
	}
	return false
}
