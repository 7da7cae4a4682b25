// Package compare tells how two checkpoints differ, by the paths that their files have in the sandbox.
package compare

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/checkpoint"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// View is some of a checkpoint's files, by their paths in the sandbox. The zero View has none.
type View struct {
	files  map[string]*checkpoint.Entry
	reader *checkpoint.Reader
}

// Source is where views come from.
type Source struct {
	Store   *checkpoint.Store
	Drivers map[string]driver.Driver
}

// View returns the file at a clean, absolute path, or all below the folder there. An empty id has no files.
func (s Source) View(ctx context.Context, tenant, id, selected string) (View, error) {
	below := strings.TrimSuffix(selected, "/") + "/"
	return s.view(ctx, tenant, id, func(name string, e *checkpoint.Entry) bool {
		return (name == selected && e.Kind != checkpoint.Folder) || (name != selected && strings.HasPrefix(name, below))
	})
}

// Pick returns what is at some clean, absolute paths, and nothing below them.
func (s Source) Pick(ctx context.Context, tenant, id string, paths [][]byte) (View, error) {
	picked := map[string]bool{}
	for _, name := range paths {
		picked[string(name)] = true
	}
	return s.view(ctx, tenant, id, func(name string, _ *checkpoint.Entry) bool { return picked[name] })
}

func (s Source) view(ctx context.Context, tenant, id string, wanted func(string, *checkpoint.Entry) bool) (View, error) {
	if id == "" {
		return View{}, nil
	}
	saved, err := s.Store.Load(ctx, tenant, id)
	if err != nil {
		return View{}, err
	}
	mapper, ok := s.Drivers[saved.Driver()].(driver.Mapper)
	if !ok {
		return View{}, driver.UnsupportedError(fmt.Sprintf("the files were saved by the %s driver, and this broker cannot list them", saved.Driver()))
	}
	v := View{map[string]*checkpoint.Entry{}, saved.Reader()}
	layout := mapper.Layout()
	for e := range saved.All() {
		name, ok := place(layout, e.Path)
		if !ok || e.Kind == checkpoint.Whiteout || !wanted(name, e) {
			continue
		}
		if e.Kind == checkpoint.HardLink {
			if e = saved.Entry(e.Target); e == nil {
				return View{}, fmt.Errorf("%w: %.200q is a hard link to nothing", checkpoint.ErrDamaged, name)
			}
		}
		// Where layers overlap, the one that is mounted further in hides the other.
		if other := v.files[name]; other == nil || len(layout[layerOf(layout, e.Path)]) > len(layout[layerOf(layout, other.Path)]) {
			v.files[name] = e
		}
	}
	return v, nil
}

// place returns the path that a saved one has in the sandbox. A layer that is mounted inside another
// is there even when it is not used, so its own folder has none.
func place(layout driver.Layout, saved string) (string, bool) {
	layer := layerOf(layout, saved)
	if layer == "" || (saved == layer && path.Dir(layout[layer]) != "/") {
		return "", false
	}
	return path.Join(layout[layer], saved[len(layer):]), true
}

func layerOf(layout driver.Layout, saved string) string {
	for layer := range layout {
		if rest, ok := strings.CutPrefix(saved, layer); ok && (rest == "" || rest[0] == '/') {
			return layer
		}
	}
	return ""
}
