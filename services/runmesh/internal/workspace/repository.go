package workspace

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// repository is a folder that has a .git.
type repository struct {
	top string
	// store is the folder with git's own files, which worktrees share.
	store string
}

func repositoryAt(dir string) (r repository, ok bool) {
	r = repository{dir, filepath.Join(dir, gitName)}
	info, err := os.Stat(r.store)
	if err == nil && info.Mode().IsRegular() {
		r.store = follow(dir, gitName, "gitdir: ")
		r.store = follow(r.store, "commondir", "")
	}
	return r, err == nil
}

// follow returns the folder that a file in dir names, or else dir.
func follow(dir, name, prefix string) string {
	text, _ := os.ReadFile(filepath.Join(dir, name))
	named := strings.TrimPrefix(strings.TrimSpace(string(text)), prefix)
	if filepath.IsAbs(named) {
		return named
	}
	return filepath.Join(dir, named)
}

// repository returns the one that the folder is in.
func (f *Folder) repository() (repository, bool) {
	for dir := f.path; ; dir = filepath.Dir(dir) {
		if r, ok := repositoryAt(dir); ok || dir == filepath.Dir(dir) {
			return r, ok
		}
	}
}

// guard returns a test of whether a folder in this one is a mesh's, or git's under another name than .git.
func (f *Folder) guard() func(path string, info fs.FileInfo) bool {
	var store fs.FileInfo
	if r, ok := f.repository(); ok {
		store, _ = os.Stat(r.store)
	}
	return func(path string, info fs.FileInfo) bool {
		return os.SameFile(info, store) && info.Name() != gitName || f.isDataDir(filepath.Join(f.path, path))
	}
}

func (r repository) excludesFile() string {
	return filepath.Join(r.store, "info", "exclude")
}

// outerRules returns the ignore files that reach a folder of the repository from outside it.
func (r repository) outerRules(ctx context.Context, dir string) (m manifest, err error) {
	add := func(file, folder string) {
		text, failure := readIgnoreFile(file)
		if err = cmp.Or(err, failure); len(text) > 0 {
			m.Outer = append(m.Outer, ignoreFile{[]byte(folder), text})
		}
	}
	add(usersExcludesFile(ctx, dir), "")
	add(r.excludesFile(), "")
	lead := ""
	for _, name := range split(strings.TrimPrefix(dir, r.top)) {
		file := filepath.Join(r.top, lead, ignoreName)
		if info, err := os.Lstat(file); err == nil && info.Mode().IsRegular() {
			add(file, lead)
		}
		lead = path.Join(lead, name)
	}
	m.Lead = []byte(lead)
	return m, err
}

// readIgnoreFile fails for one that is there and cannot be read, since it may be what keeps a secret in.
func readIgnoreFile(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		return nil, fmt.Errorf("the ignore file %s cannot be read: %w", path, cause(err))
	}
	return text, nil
}

func usersExcludesFile(ctx context.Context, dir string) string {
	if named, err := git(ctx, dir, "config", "-z", "--path", "core.excludesFile"); err == nil && len(named) > 0 {
		return named[0]
	}
	return filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(os.Getenv("HOME"), ".config")), "git", "ignore")
}

// git returns the items of a command that ends each with a NUL.
func git(ctx context.Context, dir string, args ...string) ([]string, error) {
	// A repository's config may name a program as its monitor.
	command := exec.CommandContext(ctx, "git", append([]string{"-c", "core.fsmonitor=false"}, args...)...)
	// In a hook, these name the hook's own repository.
	command.Dir, command.Env = dir, slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return name == "GIT_DIR" || name == "GIT_WORK_TREE" || name == "GIT_INDEX_FILE"
	})
	output, err := command.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		reason, _, _ := bytes.Cut(exit.Stderr, []byte("\n"))
		err = errors.New(string(reason))
	}
	return strings.FieldsFunc(string(output), func(r rune) bool { return r == 0 }), err
}
