// Package tree carries out a sandbox's file calls below one folder, which no link can leave.
package tree

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// Tree is the path of the folder that stands for "/".
type Tree string

// Write implements driver.Sandbox's WriteFile.
func (t Tree) Write(name string, content io.Reader, mode fs.FileMode) error {
	root, err := os.OpenRoot(string(t))
	if err != nil {
		return err
	}
	defer root.Close()
	name = relative(name)
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	// The name is the same each time, so that what a crash left is cleared by the next try.
	hash := fnv.New64a()
	_, _ = io.WriteString(hash, name)
	partial := path.Join(path.Dir(name), fmt.Sprintf(".partial-%x", hash.Sum64()))
	_ = root.Remove(partial)
	file, err := root.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err = cmp.Or(err, file.Sync(), file.Close()); err == nil {
		err = root.Rename(partial, name)
	}
	if err != nil {
		_ = root.Remove(partial)
	}
	return err
}

// Open implements driver.Sandbox's ReadFile.
func (t Tree) Open(name string) (io.ReadCloser, error) {
	root, err := os.OpenRoot(string(t))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	// Without O_NONBLOCK, opening a named pipe would wait for a writer.
	file, err := root.OpenFile(relative(name), os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		_ = file.Close()
		return nil, cmp.Or(err, fmt.Errorf("%q is not a regular file", name))
	}
	return file, nil
}

// List implements driver.Sandbox's ListFiles.
func (t Tree) List(dir string) ([]driver.File, error) {
	root, err := os.OpenRoot(string(t))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	var files []driver.File
	err = list(root, relative(dir), "", &files)
	slices.SortFunc(files, func(a, b driver.File) int { return strings.Compare(a.Path, b.Path) })
	return files, err
}

// list does not use fs.WalkDir, which refuses names that are not UTF-8.
func list(parent *os.Root, name, prefix string, files *[]driver.File) error {
	dir, entries, err := enter(parent, name)
	if err != nil {
		return err
	}
	defer dir.Close()
	for _, entry := range entries {
		switch {
		case entry.IsDir():
			err = list(dir, entry.Name(), prefix+entry.Name()+"/", files)
		case entry.Mode().IsRegular():
			*files = append(*files, driver.File{Path: prefix + entry.Name(), Size: entry.Size()})
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// RemoveAll implements driver.Sandbox's RemoveAll.
func (t Tree) RemoveAll(name string) error {
	root, err := os.OpenRoot(string(t))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer root.Close()
	name = relative(name)
	if err := root.RemoveAll(name); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	unlock(root, name)
	return root.RemoveAll(name)
}

// unlock gives every folder from name down back to its owner. What it cannot, the removal reports.
func unlock(parent *os.Root, name string) {
	_ = parent.Chmod(name, 0o700)
	dir, entries, err := enter(parent, name)
	if err != nil {
		return
	}
	defer dir.Close()
	for _, entry := range entries {
		if entry.IsDir() {
			unlock(dir, entry.Name())
		}
	}
}

func enter(parent *os.Root, name string) (*os.Root, []fs.FileInfo, error) {
	// The dot makes the call fail at once if name has become a named pipe.
	dir, err := parent.OpenRoot(name + "/.")
	if err != nil {
		return nil, nil, err
	}
	file, err := dir.Open(".")
	if err != nil {
		return nil, nil, errors.Join(err, dir.Close())
	}
	defer file.Close()
	entries, err := file.Readdir(0)
	if err != nil {
		return nil, nil, errors.Join(err, dir.Close())
	}
	return dir, entries, nil
}

func relative(name string) string {
	return path.Join(".", path.Clean("/"+name))
}
