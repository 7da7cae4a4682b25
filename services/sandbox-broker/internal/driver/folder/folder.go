// Package folder keeps the files of sandboxes on this host's disk, one folder for each.
package folder

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/checkpoint"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/tree"
)

// The folders that every sandbox has.
const (
	// Attachments holds the files of driver.Attachments.
	Attachments = "mnt/files"
	// Commands holds the script and the output folder of each command that is running.
	Commands = "mnt/exec"
)

// Store is one driver's folders.
type Store struct {
	// Name is the driver's, by which its checkpoints are told from another's.
	Name string
	// Checkpoints is where Kept is saved. Without it, no sandbox can be saved or restored.
	Checkpoints *checkpoint.Store
	// Dir holds a folder for each tenant, which holds one for each sandbox.
	Dir string
	// Kept are the driver's folders that last as long as the sandbox.
	Kept []string
	// Scratch are the driver's folders that are emptied at each start, and never synced.
	Scratch []string
	// Owner is the user and group that commands run as. Zero means our own.
	Owner int
}

// Folder is one sandbox's.
type Folder struct {
	Path  string
	store *Store
	// history is nil until the folder is saved or restored.
	history *history
}

// Create makes a sandbox's folder, unless it is there.
func (s *Store) Create(id driver.ID) (*Folder, error) {
	f, err := s.Begin(id)
	if err != nil {
		return nil, err
	}
	return f, f.Complete()
}

// Begin is Create for a caller who has other work to start before it calls Complete.
func (s *Store) Begin(id driver.ID) (*Folder, error) {
	if f, err := s.Open(id); !errors.Is(err, driver.ErrNotFound) {
		return f, err
	}
	f := s.folder(id)
	return f, f.renew()
}

// renew leaves the folder empty, whatever a crash left in it.
func (f *Folder) renew() error {
	if err := f.store.Destroy(context.Background(), f.id()); err != nil {
		return err
	}
	if err := os.MkdirAll(f.Path, 0o700); err != nil {
		return err
	}
	return f.own(".")
}

// Complete makes the folders that are missing. Open needs Attachments, which is not saved, so a
// sandbox does not exist before this.
func (f *Folder) Complete() error {
	for _, name := range slices.Concat(f.store.scratch(), f.store.kept()) {
		if _, err := os.Lstat(filepath.Join(f.Path, name)); err == nil {
			continue
		}
		if err := f.mkdirAll(name); err != nil {
			return err
		}
	}
	return nil
}

// Open readies a sandbox's folder for a start, or returns driver.ErrNotFound.
func (s *Store) Open(id driver.ID) (*Folder, error) {
	f := s.folder(id)
	for _, name := range s.kept() {
		if _, err := os.Lstat(filepath.Join(f.Path, name)); errors.Is(err, fs.ErrNotExist) {
			return nil, driver.ErrNotFound
		} else if err != nil {
			return nil, err
		}
	}
	for _, name := range s.scratch() {
		if err := tree.Tree(f.Path).RemoveAll(name); err != nil {
			return nil, err
		}
		if err := f.mkdirAll(name); err != nil {
			return nil, err
		}
	}
	return f, nil
}

// Destroy implements driver.Driver. Attachments goes first, so that a crash leaves no part to be
// taken for the whole.
func (s *Store) Destroy(_ context.Context, id driver.ID) error {
	dir := id.Tenant + "/" + id.Name
	_ = tree.Tree(s.Dir).RemoveAll(dir + "/" + Attachments)
	return tree.Tree(s.Dir).RemoveAll(dir)
}

// List implements driver.Driver.
func (s *Store) List(context.Context) ([]driver.ID, error) {
	paths, err := fs.Glob(os.DirFS(s.Dir), "*/*")
	ids := make([]driver.ID, len(paths))
	for i, path := range paths {
		ids[i].Tenant, ids[i].Name, _ = strings.Cut(path, "/")
	}
	return ids, err
}

func (s *Store) folder(id driver.ID) *Folder {
	return &Folder{Path: filepath.Join(s.Dir, id.Tenant, id.Name), store: s}
}

func (f *Folder) id() driver.ID {
	return driver.ID{Tenant: filepath.Base(filepath.Dir(f.Path)), Name: filepath.Base(f.Path)}
}

func (s *Store) kept() []string    { return slices.Concat(s.Kept, []string{Attachments}) }
func (s *Store) scratch() []string { return slices.Concat(s.Scratch, []string{Commands}) }

// Exec gives run a file that holds the script and an empty output folder, as paths from the
// sandbox's folder. The output folder stays if run succeeds.
func (f *Folder) Exec(text string, run func(script, output string) (int, error)) (exit driver.Exit, err error) {
	output := Commands + "/" + rand.Text()
	script := output + ".script"
	defer func() {
		_ = os.Remove(filepath.Join(f.Path, script))
		if err != nil {
			_ = tree.Tree(f.Path).RemoveAll(output)
		}
	}()
	if err := os.WriteFile(filepath.Join(f.Path, script), []byte(text), 0o400); err != nil {
		return exit, err
	}
	if err := cmp.Or(os.Mkdir(filepath.Join(f.Path, output), 0o755), f.own(output), f.own(script)); err != nil {
		return exit, err
	}
	code, err := run(script, output)
	return driver.Exit{Code: code, Output: "/" + output}, err
}

func (f *Folder) mkdirAll(name string) error {
	if err := os.MkdirAll(filepath.Join(f.Path, name), 0o755); err != nil {
		return err
	}
	for ; name != "."; name = filepath.Dir(name) {
		if err := f.own(name); err != nil {
			return err
		}
	}
	return nil
}

func (f *Folder) own(name string) error {
	if f.store.Owner == 0 {
		return nil
	}
	return os.Lchown(filepath.Join(f.Path, name), f.store.Owner, f.store.Owner)
}
