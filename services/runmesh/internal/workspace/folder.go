// Package workspace sends a folder into a run, and brings back what the run changed in it.
//
// [Folder.Scan] chooses the files, and [Listing.Pack] writes the archive that the run unpacks. [Fetch]
// compares the run's checkpoints, and gives the changes that [Patch] prints and [Folder.Apply] makes.
// Paths are relative to the folder, have slashes, and need not be UTF-8.
package workspace

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"unicode"
)

const gitName = ".git"

// Folder is a workspace on this machine. Nothing outside it is sent or written.
type Folder struct {
	root *os.Root
	// path is absolute, and has no link in it.
	path      string
	isDataDir func(path string) bool
}

// Open returns the folder at a path. isDataDir tells the folders that hold a mesh's keys, which are
// neither sent nor written.
func Open(dir string, isDataDir func(path string) bool) (*Folder, error) {
	path, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	if path, err = absolute(path); err != nil {
		return nil, err
	}
	for above := path; above != filepath.Dir(above); above = filepath.Dir(above) {
		if isGitName(filepath.Base(above)) || isDataDir(above) {
			return nil, fmt.Errorf("%s cannot be a workspace, because %s is git's own folder or a mesh's data folder", dir, above)
		}
	}
	root, err := os.OpenRoot(dir)
	return &Folder{root, path, isDataDir}, err
}

// absolute does not trust $PWD, which may lead through a link.
func absolute(path string) (string, error) {
	if filepath.IsAbs(path) {
		return path, nil
	}
	here, err := syscall.Getwd()
	return filepath.Join(here, path), err
}

// Close lets go of the folder.
func (f *Folder) Close() error {
	return f.root.Close()
}

// gitNames has the spellings that Windows takes for .git too.
var gitNames = regexp.MustCompile(`(?i)(^|\\)(\.git|git~1)[. ]*($|[:\\])`)

// isGitName reports whether some file system takes a name for .git. That of macOS skips invisible characters.
func isGitName(name string) bool {
	return gitNames.MatchString(strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, name))
}

func inGit(path string) bool {
	return slices.ContainsFunc(strings.Split(path, "/"), isGitName)
}

// parents returns the folders above a path, outermost first.
func parents(path string) (folders []string) {
	for i := range len(path) {
		if path[i] == '/' {
			folders = append(folders, path[:i])
		}
	}
	return folders
}

var errMoving = errors.New("it changed while it was being read")

// openFile opens a regular file, and neither follows a link nor waits on a pipe that has taken its place.
func (f *Folder) openFile(path string) (*os.File, fs.FileInfo, error) {
	seen, err := f.root.Lstat(path)
	if err != nil {
		return nil, nil, err
	} else if !seen.Mode().IsRegular() {
		return nil, nil, errMoving
	}
	file, err := f.root.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err != nil || !os.SameFile(seen, info) {
		_ = file.Close()
		return nil, nil, errMoving
	}
	return file, info, nil
}

func (f *Folder) readFile(path string) ([]byte, error) {
	file, _, err := f.openFile(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

// cause drops the system call and the paths from an error, for a message that names the file itself.
func cause(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	return err
}
