package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runmesh/runmesh/internal/units"
)

const (
	// mostEntries leaves the run half of what a checkpoint holds.
	mostEntries = 500_000
	// lookBeyond is how many entries a scan sees past its limit, to tell which things are the largest.
	lookBeyond = 50_000
)

// Selection chooses among a workspace's files, on the way in or out.
type Selection struct {
	Filters []Filter
	// Limit bounds the bytes of those that are chosen.
	Limit units.Size
}

// Listing is what a folder has to send.
type Listing struct {
	// Files counts links too.
	Files int
	Size  units.Size
	// LeftOut has the outermost paths that stay behind. A folder's ends in a slash.
	LeftOut []string
	// Warnings say why files that the user expects may be missing.
	Warnings []string

	folder   *Folder
	manifest manifest
	entries  []entry
}

type entry struct {
	path string
	info fs.FileInfo
}

type scan struct {
	*Listing
	limit   units.Size
	guarded func(string, fs.FileInfo) bool
	// tracked has the files that git tracks, and the folders above them.
	tracked map[string]bool
	// gitFailure is why some of those may be unknown.
	gitFailure error
	// matched has the indexes of the filters that have matched a path.
	matched map[int]bool
	beyond  int
}

var errSeenEnough = errors.New("the folder is far over its limit")

// Scan lists what is to be sent. It reads no files but those with rules, so it is quick to refuse.
func (f *Folder) Scan(ctx context.Context, chosen Selection) (_ *Listing, err error) {
	s := &scan{Listing: &Listing{folder: f}, limit: chosen.Limit, guarded: f.guard(), tracked: map[string]bool{}, matched: map[int]bool{}}
	if r, ok := f.repository(); ok {
		if s.manifest, err = r.outerRules(ctx, f.path); err != nil {
			return nil, err
		}
		s.track(ctx, "")
	}
	s.manifest.Filters = chosen.Filters
	switch err = s.walk(ctx, "", s.manifest.top()); {
	case err != nil && !errors.Is(err, errSeenEnough):
		return nil, err
	case s.Size > s.limit:
		return nil, &TooLargeError{s.Size, s.limit, err != nil, largest(s.sizes())}
	case len(s.entries) > mostEntries:
		return nil, fmt.Errorf("the folder has more than %d files and folders to send; leave some out with --exclude", mostEntries)
	}
	s.warn()
	return s.Listing, nil
}

// warn refuses no include, since one may be meant for files that the run will make.
func (s *scan) warn() {
	if s.gitFailure != nil {
		s.Warnings = append(s.Warnings, fmt.Sprintf("ignored files are left out even if git tracks them, because git did not list those: %v", s.gitFailure))
	}
	for i, filter := range s.manifest.Filters {
		if filter.Include && !s.matched[i] {
			s.Warnings = append(s.Warnings, fmt.Sprintf("--include %q matches nothing to send; a pattern starts at the top of the workspace, "+
				"and needs a slash to look inside an ignored folder", filter.Pattern))
		}
	}
}

func (l *Listing) sizes() map[string]units.Size {
	sizes := map[string]units.Size{}
	for _, e := range l.entries {
		if e.info.Mode().IsRegular() {
			sizes[e.path] = units.Size(e.info.Size())
		}
	}
	return sizes
}

// track asks git, whose index has too many formats for another program to keep up with.
func (s *scan) track(ctx context.Context, dir string) {
	files, err := git(ctx, filepath.Join(s.folder.path, dir), "ls-files", "-z")
	s.gitFailure = cmp.Or(s.gitFailure, err)
	for _, file := range files {
		file = path.Join(dir, file)
		for _, each := range append(parents(file), file) {
			s.tracked[each] = true
		}
	}
}

func (s *scan) walk(ctx context.Context, dir string, v verdict) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	found, err := s.folder.list(dir)
	if err != nil {
		return unreadable(dir, err)
	}
	if err := s.readRules(ctx, dir, &v, found); err != nil {
		return err
	}
	for _, info := range found {
		if err := s.visit(ctx, entry{path.Join(dir, info.Name()), info}, v); err != nil {
			return err
		}
	}
	return nil
}

// list returns what is in a folder, by name.
func (f *Folder) list(dir string) ([]fs.FileInfo, error) {
	opened, err := f.root.Open(cmp.Or(dir, "."))
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	found, err := opened.Readdir(0)
	slices.SortFunc(found, func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) })
	return found, err
}

// readRules adds a folder's own to its verdict.
func (s *scan) readRules(ctx context.Context, dir string, v *verdict, found []fs.FileInfo) error {
	if dir != "" && slices.ContainsFunc(found, func(info fs.FileInfo) bool { return info.Name() == gitName }) {
		inner, _ := repositoryAt(filepath.Join(s.folder.path, dir))
		text, err := readIgnoreFile(inner.excludesFile())
		if err != nil {
			return err
		}
		v.obey(text)
		s.manifest.Unsent = append(s.manifest.Unsent, ignoreFile{[]byte(dir), text})
		s.track(ctx, dir)
	}
	if slices.ContainsFunc(found, func(info fs.FileInfo) bool { return info.Name() == ignoreName && info.Mode().IsRegular() }) {
		name := path.Join(dir, ignoreName)
		text, err := s.folder.readFile(name)
		if err != nil {
			return fmt.Errorf("the ignore file %q cannot be read: %w", name, cause(err))
		}
		if v.obey(text); !s.sends(name, v.child(ignoreName, false)) {
			s.manifest.Unsent = append(s.manifest.Unsent, ignoreFile{[]byte(dir), text})
		}
	}
	return nil
}

func (s *scan) sends(path string, v verdict) bool {
	return v.kept() || s.tracked[path] && !v.excluded()
}

func (s *scan) visit(ctx context.Context, e entry, above verdict) error {
	v, barred := above.child(e.info.Name(), e.info.IsDir()), s.barred(e)
	if strings.EqualFold(e.info.Name(), gitName) {
		v.forced, v.ignored, barred = true, false, barred || !s.asksForGit(v, e.info.IsDir())
	}
	for i, filter := range v.filters {
		s.matched[i] = s.matched[i] || !barred && filter.matches(v.names[v.lead:], e.info.IsDir())
	}
	sent, entries, leftOut := !barred && s.sends(e.path, v), len(s.entries), len(s.LeftOut)
	if sent || !barred && e.info.IsDir() && v.searched() {
		if err := s.add(ctx, e, v); err != nil {
			return err
		}
	}
	if !sent && len(s.entries) <= entries+1 {
		s.entries, s.LeftOut = s.entries[:entries], append(s.LeftOut[:leftOut], label(e.path, e.info.IsDir()))
	}
	return nil
}

// barred reports whether something stays behind whatever the rules say, as sockets, pipes and devices do.
func (s *scan) barred(e entry) bool {
	if e.info.IsDir() {
		return s.guarded(e.path, e.info)
	}
	return !e.info.Mode().IsRegular() && e.info.Mode().Type() != fs.ModeSymlink
}

// asksForGit takes only an include that spells the name out, since git's config may hold a token.
func (s *scan) asksForGit(v verdict, isFolder bool) bool {
	for i, filter := range v.filters {
		if filter.negated && !v.excluded() && path.Base(s.manifest.Filters[i].Pattern) == gitName && filter.matches(v.names[v.lead:], isFolder) {
			return true
		}
	}
	return false
}

func (s *scan) add(ctx context.Context, e entry, v verdict) error {
	s.entries = append(s.entries, e)
	if s.Size > s.limit || len(s.entries) > mostEntries {
		if s.beyond++; s.beyond > lookBeyond {
			return errSeenEnough
		}
	}
	if e.info.IsDir() {
		return s.walk(ctx, e.path, v)
	}
	if s.Files++; e.info.Mode().IsRegular() {
		s.Size += units.Size(e.info.Size())
	}
	return nil
}

func label(path string, isFolder bool) string {
	if isFolder {
		return path + "/"
	}
	return path
}

func unreadable(path string, err error) error {
	return fmt.Errorf("%q in the workspace cannot be sent: %w; try again, or leave it out with --exclude", cmp.Or(path, "."), cause(err))
}
