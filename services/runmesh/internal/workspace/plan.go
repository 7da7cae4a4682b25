package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// Conflict is a path at which a change cannot be made.
type Conflict struct {
	Path, Reason string
}

// ConflictError has every conflict of some changes, none of which was made.
type ConflictError []Conflict

func (e ConflictError) Error() string {
	const most = 20
	lines := []string{"nothing was applied:"}
	for _, conflict := range e[:min(len(e), most)] {
		lines = append(lines, Quote(conflict.Path)+": "+conflict.Reason)
	}
	if len(e) > most {
		lines = append(lines, fmt.Sprintf("… and %d more", len(e)-most))
	}
	return strings.Join(lines, "\n  ")
}

// step takes a path from what was found there to a result.
type step struct {
	path          string
	found, result Version
	// info is that of what was found, which may be a folder.
	info fs.FileInfo
	// merged means that the result has the user's edits too.
	merged bool
}

type planner struct {
	*Folder
	guarded func(string, fs.FileInfo) bool
	changes map[string]Change
	// deleted has the paths that the changes delete, by their lower case.
	deleted map[string]string
}

// plan only reads.
func (f *Folder) plan(changes []Change) (steps []step, _ error) {
	p := planner{f, f.guard(), map[string]Change{}, map[string]string{}}
	for _, c := range changes {
		if p.changes[c.Path] = c; c.After.Mode == 0 {
			p.deleted[strings.ToLower(c.Path)] = c.Path
		}
	}
	var conflicts ConflictError
	for _, c := range changes {
		s, err := p.step(c)
		if err != nil {
			conflicts = append(conflicts, Conflict{c.Path, cause(err).Error()})
		}
		steps = append(steps, s)
	}
	if conflicts != nil {
		return nil, conflicts
	}
	return steps, nil
}

func (p planner) step(c Change) (s step, err error) {
	s.path = c.Path
	if slices.ContainsFunc(strings.Split(c.Path, "/"), func(name string) bool { return name == "" || name == "." || name == ".." }) {
		return s, errors.New("it is not a path inside the folder")
	} else if inGit(c.Path) {
		return s, errors.New("nothing is ever written in a .git")
	}
	reachable, err := p.reach(c)
	if reachable {
		s.found, s.info, err = p.look(c.Path)
	}
	switch {
	case err != nil:
		return s, err
	case s.info == nil:
	case s.info.IsDir() && c.Before.Mode != 0 && !p.leadsInto(c.Path):
		return s, errors.New("it has become a folder here")
	case s.info.IsDir() && c.After.Mode != 0:
		err = p.checkEmptied(c.Path)
	case p.respells(c, s.info):
		s.found, s.info = Version{}, nil
	}
	if err == nil {
		s.result, err = reconcile(c, s.found)
	}
	s.merged = s.result != c.After
	return s, err
}

// reach reports whether every folder above a change is there. It fails if one is in the way, and will stay.
func (p planner) reach(c Change) (bool, error) {
	reachable := true
	for _, folder := range parents(c.Path) {
		other, changed := p.changes[folder]
		if other.After.Mode != 0 && c.After.Mode != 0 {
			return false, fmt.Errorf("the patch makes %s a file or a link", Quote(folder))
		} else if !reachable {
			continue
		}
		switch info, err := p.root.Lstat(folder); {
		case errors.Is(err, fs.ErrNotExist), err == nil && !info.IsDir() && changed:
			reachable = false
		case err != nil:
			return false, err
		case !info.IsDir():
			return false, notFolder(folder)
		case p.guarded(folder, info):
			return false, fmt.Errorf("%s is git's own folder or a mesh's data folder", Quote(folder))
		}
	}
	return reachable, nil
}

func notFolder(path string) error {
	return fmt.Errorf("%s is not a folder here, and no link is followed", Quote(path))
}

// look returns what is at a path. A folder is no Version, but has its info.
func (f *Folder) look(path string) (Version, fs.FileInfo, error) {
	info, err := f.root.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Version{}, nil, nil
	case err != nil || info.IsDir():
		return Version{}, info, err
	case info.Mode().Type() == fs.ModeSymlink:
		target, err := f.root.Readlink(path)
		return Version{Link, target}, info, err
	case info.Mode().IsRegular():
		content, err := f.readFile(path)
		return Version{fileMode(info.Mode()), string(content)}, info, err
	}
	return Version{}, nil, errors.New("it is a socket, a pipe or a device here")
}

func (p planner) leadsInto(folder string) bool {
	for path := range p.changes {
		if strings.HasPrefix(path, folder+"/") {
			return true
		}
	}
	return false
}

// checkEmptied fails unless the changes delete every file below a folder.
func (p planner) checkEmptied(folder string) error {
	found, err := p.list(folder)
	for _, info := range found {
		path := folder + "/" + info.Name()
		switch _, changed := p.changes[path]; {
		case err != nil:
		case info.IsDir() && !isGitName(info.Name()):
			err = p.checkEmptied(path)
		case !changed:
			err = fmt.Errorf("it is a folder here, and %s would be lost", Quote(path))
		}
	}
	return err
}

// respells reports whether a new file is one that the changes delete, on a file system that ignores case.
func (p planner) respells(c Change, info fs.FileInfo) bool {
	old, deleted := p.deleted[strings.ToLower(c.Path)]
	if !deleted || c.Before.Mode != 0 {
		return false
	}
	other, err := p.root.Lstat(old)
	return err == nil && os.SameFile(info, other)
}

// reconcile returns what a path is to have: the run's change, with all that the user has done meanwhile.
func reconcile(c Change, found Version) (Version, error) {
	switch {
	case found == c.Before, found == c.After:
		return c.After, nil
	case c.Before.Mode == 0:
		return found, errors.New("the run made it, and another is here")
	case found.Mode == 0:
		return found, errors.New("the run changed it, and it is not here")
	case c.After.Mode == 0:
		return found, errors.New("the run deleted it, and it has been changed here")
	case !found.Mode.isFile() || !c.Before.Mode.isFile() || !c.After.Mode.isFile():
		return found, errors.New("it has been changed here too")
	}
	result := found
	if c.After.Mode != c.Before.Mode {
		result.Mode = c.After.Mode
	}
	switch {
	case c.After.Content == c.Before.Content, c.After.Content == found.Content:
	case found.Content == c.Before.Content:
		result.Content = c.After.Content
	case found.Binary() || c.Before.Binary() || c.After.Binary():
		return found, errors.New("it has been changed here too, and is not text")
	default:
		var ok bool
		if result.Content, ok = mergeLines(c.Before.Content, found.Content, c.After.Content); !ok {
			return found, errors.New("the same lines have been changed here too")
		}
	}
	return result, nil
}
