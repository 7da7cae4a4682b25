package workspace

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// Applied counts the changes by what became of them.
type Applied struct {
	// Merged are those of Made whose files the user had edited too.
	Made, Merged, AlreadyThere int
}

// Apply makes all of the changes, or none. A [ConflictError] says which stand in the way.
func (f *Folder) Apply(changes []Change) (applied Applied, err error) {
	steps, err := f.plan(changes)
	if err != nil {
		return applied, err
	}
	for _, s := range steps {
		if s.found == s.result {
			applied.AlreadyThere++
		} else if applied.Made++; s.merged {
			applied.Merged++
		}
	}
	if applied.Made == 0 {
		return applied, nil
	}
	return applied, f.commit(steps)
}

// transaction changes a folder by moves alone, each of which it can take back.
type transaction struct {
	*Folder
	// staging is a folder in the workspace. Its new/ has the results, and its old/ what they replace.
	staging string
	undo    []func() error
	// needed has the folders above the results.
	needed map[string]bool
}

func (f *Folder) commit(steps []step) error {
	t := &transaction{Folder: f, staging: ".runmesh-apply-" + rand.Text(), needed: map[string]bool{}}
	if err := f.root.Mkdir(t.staging, 0o700); err != nil {
		return fmt.Errorf("nothing was applied, because %s cannot be written: %w", f.path, cause(err))
	}
	failure := t.run(steps)
	if failure != nil {
		var stuck error
		for _, undo := range slices.Backward(t.undo) {
			stuck = cmp.Or(stuck, undo())
		}
		if stuck != nil {
			return fmt.Errorf("%s: %s, and not all could be put back: %w; the files that were replaced are in %s",
				Quote(failure[0].Path), failure[0].Reason, stuck, filepath.Join(f.path, t.staging, "old"))
		}
	}
	if err := f.root.RemoveAll(t.staging); failure == nil {
		return err
	}
	return failure
}

// run writes all that is new before it moves anything, and deletes before it adds.
func (t *transaction) run(steps []step) ConflictError {
	for _, phase := range []func(step) error{t.stage, t.delete, t.prune, t.put} {
		for _, s := range steps {
			if err := phase(s); err != nil {
				return ConflictError{{s.path, cause(err).Error()}}
			}
		}
	}
	return nil
}

// staged returns a path's place in new/ or old/, and makes the folders above that.
func (t *transaction) staged(side, name string) (string, error) {
	place := path.Join(t.staging, side, name)
	return place, t.root.MkdirAll(path.Dir(place), 0o700)
}

func (t *transaction) stage(s step) error {
	if s.result.Mode == 0 {
		return nil
	}
	for _, folder := range parents(s.path) {
		t.needed[folder] = true
	}
	if s.result == s.found {
		return nil
	}
	place, err := t.staged("new", s.path)
	if err != nil {
		return err
	} else if s.result.Mode == Link {
		return t.root.Symlink(s.result.Content, place)
	}
	file, err := t.root.OpenFile(place, os.O_WRONLY|os.O_CREATE|os.O_EXCL, s.result.Mode.perm()|0o022)
	if err != nil {
		return err
	}
	if _, err = file.WriteString(s.result.Content); err == nil && s.found.Mode.isFile() {
		// A power cut must not take both the old file and the new.
		err = cmp.Or(file.Chmod(s.permissions()), file.Sync())
	}
	return cmp.Or(err, file.Close())
}

// permissions are those of the file that was found, but for whether it can be run.
func (s step) permissions() fs.FileMode {
	switch own := s.info.Mode().Perm(); s.result.Mode {
	case s.found.Mode:
		return own
	case Executable:
		return own | 0o100 | own&0o044>>2
	default:
		return own &^ 0o111
	}
}

func (t *transaction) delete(s step) error {
	if s.found.Mode == 0 || s.result.Mode != 0 {
		return nil
	}
	return t.setAside(s)
}

var errMeanwhile = errors.New("it changed while the patch was being applied")

// setAside looks at a file again once it is out of an editor's reach, so that no late edit is lost.
func (t *transaction) setAside(s step) error {
	place, err := t.staged("old", s.path)
	if err == nil {
		err = t.checkParents(s.path, false)
	}
	if err == nil {
		err = t.root.Rename(s.path, place)
	}
	if err != nil {
		return err
	}
	t.undo = append(t.undo, func() error { return t.moveIn(place, s.path) })
	return t.checkHas(place, s.found)
}

func (t *transaction) checkHas(path string, expected Version) error {
	found, _, err := t.look(path)
	if err == nil && found != expected {
		return errMeanwhile
	}
	return err
}

// prune removes the folders that a deletion has left empty, as git does.
func (t *transaction) prune(s step) error {
	if s.found.Mode == 0 || s.result.Mode != 0 {
		return nil
	}
	for _, folder := range slices.Backward(parents(s.path)) {
		if t.needed[folder] || t.removeFolder(folder) != nil {
			break
		}
	}
	return nil
}

// removeFolder fails unless the folder is empty.
func (t *transaction) removeFolder(folder string) error {
	info, err := t.root.Lstat(folder)
	if err != nil {
		return err
	} else if !info.IsDir() {
		return errMeanwhile
	}
	if err = t.root.Remove(folder); err == nil {
		t.undo = append(t.undo, func() error {
			return cmp.Or(t.root.Mkdir(folder, 0o700), t.root.Chmod(folder, info.Mode()))
		})
	}
	return err
}

// removeFolders removes a folder that holds only folders, if it is still there.
func (t *transaction) removeFolders(folder string) error {
	found, err := t.list(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, info := range found {
		if err == nil && info.IsDir() {
			err = t.removeFolders(folder + "/" + info.Name())
		}
	}
	if err != nil {
		return err
	}
	return t.removeFolder(folder)
}

func (t *transaction) put(s step) error {
	if s.result.Mode == 0 {
		return nil
	} else if s.result == s.found {
		// The file system may take its name and a deleted one for the same.
		return t.checkHas(s.path, s.found)
	}
	err := t.checkParents(s.path, true)
	if err == nil && s.found.Mode != 0 {
		err = t.setAside(s)
	} else if err == nil && s.info != nil {
		err = t.removeFolders(s.path)
	}
	if err == nil {
		err = t.moveIn(path.Join(t.staging, "new", s.path), s.path)
	}
	if err == nil {
		t.undo = append(t.undo, func() error { return t.root.Remove(s.path) })
	}
	return err
}

// checkParents asks the file system itself just before a move, since it may take two names for one.
func (t *transaction) checkParents(name string, create bool) error {
	for _, folder := range parents(name) {
		info, err := t.root.Lstat(folder)
		if create && errors.Is(err, fs.ErrNotExist) {
			if err = t.root.Mkdir(folder, 0o777); err == nil {
				t.undo = append(t.undo, func() error { return t.root.Remove(folder) })
			}
		} else if err == nil && !info.IsDir() {
			err = notFolder(folder)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// moveIn replaces nothing. A hard link makes sure of that, where the file system has them.
func (t *transaction) moveIn(from, to string) error {
	if t.root.Link(from, to) == nil {
		return nil
	}
	if _, err := t.root.Lstat(to); !errors.Is(err, fs.ErrNotExist) {
		return cmp.Or(err, errMeanwhile)
	}
	return t.root.Rename(from, to)
}
