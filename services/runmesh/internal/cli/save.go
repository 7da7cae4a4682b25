package cli

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/runmesh/runmesh/services/runmesh/internal/mesh"
)

// standardOutput stands in place of a file's path.
const standardOutput = "-"

// destination is where a command puts the one file that it makes.
type destination struct {
	path  string
	force bool
}

func (d *destination) addFlags(command *cobra.Command, usage string) {
	command.Flags().StringVar(&d.path, "out", "", usage)
	command.Flags().BoolVar(&d.force, "force", false, "replace the file if it is there")
}

// save writes text to a destination, or to usual if the user named none.
func (c console) save(to destination, usual, text string) error {
	path := cmp.Or(to.path, usual)
	if path == standardOutput {
		_, err := io.WriteString(c.raw, text)
		return err
	}
	err := createFile(path, []byte(text))
	switch {
	case errors.Is(err, fs.ErrExist) && to.force:
		err = replaceFile(path, []byte(text))
	case errors.Is(err, fs.ErrExist):
		err = usagef("%s is there already; replace it with --force, or name another file with --out", path)
	case err != nil:
		err = usagef("%s cannot be written: %v", path, errors.Unwrap(err))
	}
	if err == nil {
		c.done("saved " + path)
	}
	return err
}

func createFile(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = cmp.Or(err, file.Close()); err != nil {
		_ = os.Remove(path)
	}
	return err
}

// replaceFile is writeWhole for a file that keeps its permissions, and the links that lead to it.
func replaceFile(path string, content []byte) error {
	info, err := os.Stat(path)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return badFile(err)
	}
	return writeWhole(path, info.Mode().Perm(), func(to io.Writer) error {
		_, err := to.Write(content)
		return err
	})
}

// writeWhole replaces a file only with all of its new content.
func writeWhole(path string, mode fs.FileMode, write func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return usagef("%s is not a file; name one, or - for standard output", path)
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return usagef("%s cannot be written: %v", path, errors.Unwrap(err))
	}
	defer os.Remove(draft.Name())
	// Some file systems have no permissions to set.
	_ = draft.Chmod(mode)
	if err := cmp.Or(write(draft), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return mesh.Rename(draft.Name(), path)
}
