// Package stored puts the content of the files that a prompt names into it. They are a bonus, since
// a model is also told their paths, so a note stands in for each one that cannot be shown.
package stored

import (
	"errors"
	"io"
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/filestore"
)

// cacheSize bounds the content that is kept for an agent's next turn.
const cacheSize = 64 * units.MiB

// Library reads files for prompts, and learns which ones models refuse. It is safe for concurrent use.
type Library struct {
	files    *filestore.Reader
	verdicts *verdicts

	mu sync.Mutex
	// cache is by a file's key, and cached is what its entries weigh.
	cache  *simplelru.LRU[string, content]
	cached units.Size
}

// content is a file as a model can take it, or the reason why none can.
type content struct {
	mimeType string
	data     []byte
	flaw     string
}

func (c content) weight() units.Size {
	return units.Size(cap(c.data)) + units.KiB
}

// New returns a library with an empty cache.
func New(files *filestore.Reader) *Library {
	l := &Library{files: files, verdicts: newVerdicts()}
	l.cache, _ = simplelru.NewLRU(math.MaxInt, func(_ string, c content) { l.cached -= c.weight() })
	return l
}

// load takes a file that was just looked up, so that the cache never serves one that is deleted.
func (l *Library) load(tenant string, file *corev1.File, from io.Reader) (content, error) {
	key := filestore.Key(tenant, file.GetId())
	l.mu.Lock()
	c, found := l.cache.Get(key)
	l.mu.Unlock()
	if found {
		return c, nil
	}
	data := make([]byte, file.GetSize())
	switch _, err := io.ReadFull(from, data); {
	case errors.Is(err, filestore.ErrDamaged), errors.Is(err, io.ErrUnexpectedEOF):
		c.flaw = damaged
	case err != nil:
		return c, err
	default:
		c = inspect(data)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.cache.Contains(key) {
		l.cache.Add(key, c)
		for l.cached += c.weight(); l.cached > cacheSize; {
			l.cache.RemoveOldest()
		}
	}
	return c, nil
}
