package workspace

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	historyv1 "github.com/runmesh/runmesh/gen/go/runmesh/history/v1"
	"github.com/runmesh/runmesh/pkg/client"
)

// pageSize is that of a diff.
const pageSize = 1000

// sieve chooses the changes that come back, as `git add -A` would: all to what was sent, and the new files
// that the rules do not cover as they stand at the end.
type sieve struct {
	span
	manifest manifest
	sent     map[string]bool
	// folders have their verdicts with their own ignore files obeyed.
	folders map[string]verdict
	// kept have files and links, and nothing else, on their sides.
	kept    []*historyv1.FileChange
	leftOut []string
}

func (s *sieve) sift(ctx context.Context) (err error) {
	s.folders = map[string]verdict{}
	for startAfter, more := "", true; more && err == nil; more = startAfter != "" {
		startAfter, err = s.siftAfter(ctx, startAfter)
	}
	return err
}

// siftAfter stops at a page that ends inside a folder of which nothing can come back, and returns that
// folder. So a node_modules costs one page, whatever its size.
func (s *sieve) siftAfter(ctx context.Context, startAfter string) (skip string, _ error) {
	var page []*historyv1.FileChange
	for change, err := range s.mesh.Diff(ctx, s.run, s.first, client.StateFilesOptions{Seq: s.last, OmitPatches: true, StartAfter: startAfter}) {
		if err != nil {
			return "", err
		}
		if page = append(page, change); len(page) < pageSize {
			continue
		}
		if err := s.take(ctx, page); err != nil {
			return "", err
		}
		for _, folder := range parents(pathOf(change)) {
			if s.closed(folder) {
				return inSandbox + folder, nil
			}
		}
		page = nil
	}
	return "", s.take(ctx, page)
}

// closed reports whether nothing in a folder can come back.
func (s *sieve) closed(folder string) bool {
	v := s.folders[folder]
	return inGit(folder) || !s.sent[folder] && !v.kept() && !v.searched()
}

func (s *sieve) take(ctx context.Context, page []*historyv1.FileChange) error {
	if err := s.learnFolders(ctx, page); err != nil {
		return err
	}
	for _, change := range page {
		name := pathOf(change)
		before, after := fileOrLink(change.GetBefore()), fileOrLink(change.GetAfter())
		if !s.sent[name] {
			// What a snapshot brought is not in the user's folder.
			before = nil
		}
		folders, v := parents(name), s.folders[parentOf(name)].child(path.Base(name), false)
		switch closed := slices.IndexFunc(folders, s.closed); {
		case before == nil && after == nil:
		case closed >= 0:
			s.leaveOut(label(folders[closed], true))
		case inGit(name), v.excluded(), v.ignored && before == nil:
			s.leaveOut(name)
		default:
			s.kept = append(s.kept, &historyv1.FileChange{Before: before, After: after})
		}
	}
	return nil
}

func (s *sieve) leaveOut(label string) {
	if len(s.leftOut) == 0 || s.leftOut[len(s.leftOut)-1] != label {
		s.leftOut = append(s.leftOut, label)
	}
}

// learnFolders gives a verdict to each folder above the changes, for which it reads their .gitignore files.
func (s *sieve) learnFolders(ctx context.Context, page []*historyv1.FileChange) error {
	var folders, files []string
	for _, change := range page {
		for _, folder := range append([]string{""}, parents(pathOf(change))...) {
			if _, known := s.folders[folder]; !known {
				s.folders[folder] = verdict{}
				folders, files = append(folders, folder), append(files, path.Join(inSandbox, folder, ignoreName))
			}
		}
	}
	texts, err := s.mesh.ReadStateFiles(ctx, s.run, client.StateFilesOptions{Seq: s.last}, files)
	if err != nil {
		return err
	}
	for i, folder := range folders {
		var v verdict
		if folder == "" {
			v = s.manifest.top()
		} else {
			v = s.folders[parentOf(folder)].child(path.Base(folder), true)
		}
		for _, file := range s.manifest.Unsent {
			if string(file.Folder) == folder {
				v.obey(file.Text)
			}
		}
		if text := texts[files[i]]; len(text) > 0 {
			v.obey(text)
		}
		s.folders[folder] = v
	}
	return nil
}

func parentOf(name string) string {
	return name[:max(strings.LastIndexByte(name, '/'), 0)]
}

func pathOf(change *historyv1.FileChange) string {
	file := cmp.Or(change.GetAfter(), change.GetBefore())
	return strings.TrimPrefix(cmp.Or(string(file.GetRawPath()), file.GetPath()), inSandbox)
}

func fileOrLink(file *historyv1.StateFile) *historyv1.StateFile {
	if kind := file.GetKind(); kind != historyv1.FileKind_FILE_KIND_FILE && kind != historyv1.FileKind_FILE_KIND_LINK {
		return nil
	}
	return file
}
