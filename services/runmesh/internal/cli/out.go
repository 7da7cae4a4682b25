package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"google.golang.org/grpc/status"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

// makeOutFolder finds a bad --out before the run has cost anything.
func makeOutFolder(dir string) error {
	if dir == "" {
		return nil
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return usagef("--out takes a folder: %w", badFile(err))
	}
	return nil
}

// saveFiles downloads what a run that has ended made, unless dir is empty.
func (c console) saveFiles(ctx context.Context, s server, runID, dir string) error {
	if dir == "" {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return fmt.Errorf("saving the run's files: %w", err)
	}
	defer root.Close()
	folder := outFolder{root, map[string]int{}}
	for file, err := range s.Files(ctx, runID) {
		if err != nil {
			return about("listing the run's files", err)
		}
		name, err := folder.save(ctx, s, file)
		if err != nil {
			return fmt.Errorf("saving %s in %s: %s", file.GetName(), dir, status.Convert(err).Message())
		}
		c.log.Linef("saved %s", terminal.Line(terminal.Facts(filepath.Join(dir, name), units.Size(file.GetSize()).String())))
	}
	if len(folder.tries) == 0 {
		c.note("the run made no files")
	}
	return nil
}

// outFolder only ever adds files, so neither a run nor a link that is there can touch another.
type outFolder struct {
	root *os.Root
	// tries counts the numbers that each name has used up.
	tries map[string]int
}

func (f outFolder) save(ctx context.Context, s server, file *corev1.File) (name string, err error) {
	created, name, err := f.create(file.GetName())
	if err != nil {
		return "", err
	}
	_, err = s.Download(ctx, file.GetId(), created)
	if err = cmp.Or(err, created.Close()); err != nil {
		_ = f.root.Remove(name)
	}
	return name, err
}

// create makes NAME.EXT, or else the first of NAME-2.EXT, NAME-3.EXT and so on that is free.
func (f outFolder) create(wanted string) (file *os.File, name string, err error) {
	stem, extension := splitName(wanted)
	for err = fs.ErrExist; errors.Is(err, fs.ErrExist); {
		name = stem + extension
		if f.tries[name]++; f.tries[name] > 1 {
			name = fmt.Sprintf("%s-%d%s", stem, f.tries[name], extension)
		}
		file, err = f.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	}
	return file, name, err
}

// splitName makes any text the name of one file, with room for a number within the usual 255 bytes.
func splitName(name string) (stem, extension string) {
	const longestStem, longestExtension = 220, 20
	name = strings.Map(func(r rune) rune {
		if r == '/' || r == '\\' || unicode.IsControl(r) {
			return '_'
		}
		return r
	}, name)
	if strings.Trim(name, ".") == "" {
		return "file", ""
	}
	if extension = filepath.Ext(name); extension == name || len(extension) > longestExtension {
		extension = ""
	}
	stem = strings.TrimSuffix(name, extension)
	return strings.ToValidUTF8(stem[:min(len(stem), longestStem)], ""), extension
}
