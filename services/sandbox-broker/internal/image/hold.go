package image

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// hold is a file of holders.
type hold struct {
	Name string `json:"name"`
	Key  string `json:"key"`
}

// holdPath is flat, and no ID has a plus sign.
func (c *Cache) holdPath(id driver.ID) string {
	return filepath.Join(c.Dir, holders, id.Tenant+"+"+id.Name)
}

// Hold makes an image the sandbox's, and keeps it until Release. What the workflow's author or the
// operator must mend is a driver.UnsupportedError.
func (c *Cache) Hold(ctx context.Context, id driver.ID, name string) (*Image, error) {
	from, err := c.resolve(ctx, id.Tenant, name)
	for held := false; err == nil && !held; {
		if err = c.fetch(ctx, from); err == nil {
			held, err = c.record(id, hold{from.pinned, from.key})
		}
	}
	if err != nil {
		return nil, cmp.Or(ctx.Err(), blame(name, err))
	}
	return c.load(from)
}

// Held returns the sandbox's image, or nil if it has none.
func (c *Cache) Held(ctx context.Context, id driver.ID) (*Image, error) {
	held, err := readHold(c.holdPath(id))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case !exists(c.folder(held.Key)):
		return c.Hold(ctx, id, held.Name)
	}
	return c.load(source{pinned: held.Name, key: held.Key})
}

// Release succeeds when the sandbox has no image.
func (c *Cache) Release(id driver.ID) error {
	held, err := readHold(c.holdPath(id))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err == nil {
		_ = os.Chtimes(c.folder(held.Key), time.Time{}, time.Now())
	}
	return os.RemoveAll(c.holdPath(id))
}

// record is false if the image was swept just after it was found. It syncs the hold, without which
// a sandbox would wake on the host's programs.
func (c *Cache) record(id driver.ID, held hold) (bool, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !exists(c.folder(held.Key)) {
		return false, nil
	}
	path, draft := c.holdPath(id), filepath.Join(c.Dir, "hold.new")
	data, err := json.Marshal(held)
	if err := cmp.Or(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(draft, data, 0o600), syncOne(draft)); err != nil {
		return false, err
	}
	return true, cmp.Or(os.Rename(draft, path), syncOne(filepath.Dir(path)), syncOne(c.Dir))
}

func readHold(path string) (held hold, err error) {
	data, err := os.ReadFile(path)
	if err == nil && json.Unmarshal(data, &held) != nil {
		err = fmt.Errorf("%s, which names a sandbox's image, is damaged", path)
	}
	return held, err
}

// Sweep deletes the images that no sandbox has held since a moment.
func (c *Cache) Sweep(since time.Time) error {
	discarded, err := c.discard(since)
	for _, dir := range discarded {
		err = errors.Join(err, os.RemoveAll(dir))
	}
	return err
}

// discard moves images out of sight, where deleting them keeps nobody waiting.
func (c *Cache) discard(since time.Time) (discarded []string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	holds, err := os.ReadDir(filepath.Join(c.Dir, holders))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	needed := map[string]bool{}
	for _, file := range holds {
		held, err := readHold(filepath.Join(c.Dir, holders, file.Name()))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		needed[held.Key] = true
	}
	images, _ := os.ReadDir(c.folder(""))
	for _, entry := range images {
		if info, err := entry.Info(); err != nil || needed[entry.Name()] || info.ModTime().After(since) {
			continue
		}
		bin, err := c.scratch()
		if err != nil {
			return discarded, err
		}
		discarded = append(discarded, bin)
		if err := os.Rename(c.folder(entry.Name()), filepath.Join(bin, "image")); err != nil {
			return discarded, err
		}
	}
	return discarded, nil
}

func syncOne(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return cmp.Or(file.Sync(), file.Close())
}
