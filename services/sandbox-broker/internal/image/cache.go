// Package image fetches OCI images and keeps them unpacked, as the root file systems of sandboxes.
package image

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/egress"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/files"
)

// longestFetch bounds the download and unpacking of one image.
const longestFetch = 30 * time.Minute

// The cache's folders.
const (
	// unpacked has a folder for each image, which is whole from the moment that it is there.
	unpacked = "unpacked"
	// holders has a file for each sandbox, which names its image.
	holders = "holders"
	// partial has what is being made or deleted.
	partial = "partial"
)

// Cache is the images of one broker. It touches the disk only once an image is asked for.
type Cache struct {
	Dir string
	// Owner is the user and group of the images' files. Zero means our own.
	Owner  int
	Config *config.Config
	// Egress carries every request to a registry, since a workflow chooses the host.
	Egress *egress.Guard
	// Files has the archives that users upload.
	Files *files.Store
	// Life ends the fetches. One outlasts whoever asked for it, so that a step which gives up on a
	// large image finds it there when it is retried.
	Life context.Context

	fetches singleflight.Group
	// fetching is held for reading by each fetch.
	fetching sync.RWMutex
	// mu keeps Sweep from removing an image as it gains a holder.
	mu sync.Mutex
}

// Image is an unpacked image.
type Image struct {
	// Name will always mean these files.
	Name string
	// Root is the path of its "/".
	Root string
	Env  map[string]string
}

// source is an image whose name has been resolved.
type source struct {
	pinned string
	// key is its folder in the cache.
	key string
	// open may keep files in scratch, a folder that lasts while the layers are read.
	open func(ctx context.Context, scratch string) (*content, error)
}

func (c *Cache) folder(key string) string {
	return filepath.Join(c.Dir, unpacked, key)
}

// fetch unpacks an image unless it is there, once however many ask.
func (c *Cache) fetch(ctx context.Context, from source) error {
	result := c.fetches.DoChan(from.key+" "+from.pinned, func() (any, error) {
		c.fetching.RLock()
		defer c.fetching.RUnlock()
		if exists(c.folder(from.key)) {
			return nil, nil
		}
		ctx, cancel := context.WithTimeout(c.Life, longestFetch)
		defer cancel()
		return nil, c.install(ctx, from)
	})
	select {
	case <-ctx.Done():
		return ctx.Err()
	case done := <-result:
		return done.Err
	}
}

// Wait returns when the fetches have ended, which they soon do after Life.
func (c *Cache) Wait() {
	c.fetching.Lock()
	defer c.fetching.Unlock()
}

func (c *Cache) install(ctx context.Context, from source) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	scratch, err := c.scratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	found, err := from.open(ctx, scratch)
	if err != nil {
		return err
	}
	defer found.close()
	dir := filepath.Join(scratch, "image")
	if err := found.unpack(ctx, filepath.Join(dir, "root"), c.Owner, c.Config.Sandboxes.Native.ImageSize); err != nil {
		return err
	}
	env, err := json.Marshal(found.env)
	if err := cmp.Or(err, os.WriteFile(filepath.Join(dir, "env.json"), env, 0o600)); err != nil {
		return err
	}
	if err := cmp.Or(os.MkdirAll(c.folder(""), 0o700), syncAll(dir)); err != nil {
		return err
	}
	// The same image may have arrived meanwhile under another name.
	if err := os.Rename(dir, c.folder(from.key)); err != nil && !exists(c.folder(from.key)) {
		return err
	}
	return nil
}

func (c *Cache) load(from source) (*Image, error) {
	loaded := &Image{Name: from.pinned, Root: filepath.Join(c.folder(from.key), "root")}
	data, err := os.ReadFile(filepath.Join(c.folder(from.key), "env.json"))
	if err := cmp.Or(err, json.Unmarshal(data, &loaded.Env)); err != nil {
		return nil, fmt.Errorf("the unpacked image is damaged; delete %s: %w", c.folder(from.key), err)
	}
	return loaded, nil
}

func (c *Cache) scratch() (string, error) {
	dir := filepath.Join(c.Dir, partial)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(dir, "")
}

// RemoveLeftovers removes what a crash left half made. It must come before the first Hold.
func (c *Cache) RemoveLeftovers() error {
	return os.RemoveAll(filepath.Join(c.Dir, partial))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
