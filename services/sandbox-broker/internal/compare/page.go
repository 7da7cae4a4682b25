package compare

import (
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	historyv1 "github.com/runmesh/runmesh/gen/go/runmesh/history/v1"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/checkpoint"
)

const (
	// pageBytes leaves room under gRPC's default limit.
	pageBytes = 3 << 20
	// pageReads bounds the work of a page whose files are large and whose patches are not.
	pageReads = 32 << 20
)

var kinds = map[checkpoint.Kind]historyv1.FileKind{
	checkpoint.File:    historyv1.FileKind_FILE_KIND_FILE,
	checkpoint.Folder:  historyv1.FileKind_FILE_KIND_FOLDER,
	checkpoint.Symlink: historyv1.FileKind_FILE_KIND_LINK,
	checkpoint.FIFO:    historyv1.FileKind_FILE_KIND_PIPE,
}

// Query selects a page of changes.
type Query struct {
	// Offset is how many to pass over, and Count the most to return. Neither is negative.
	Offset, Count int64
	// StartAfter passes over a path, all below it and all before it, ahead of Offset.
	StartAfter string
	// Patches is the only reason for which content is read.
	Patches bool
}

// Page returns changes, each folder before its content, and whether more follow. However large the
// first is, it is returned.
func Page(ctx context.Context, before, after View, query Query) (page []*historyv1.FileChange, more bool, err error) {
	names := changed(before, after)
	if last := query.StartAfter; last != "" {
		names = slices.DeleteFunc(names, func(name string) bool {
			return checkpoint.ComparePaths(name, last) <= 0 || strings.HasPrefix(name, last+"/")
		})
	}
	names = names[min(query.Offset, int64(len(names))):]
	patches, size := patcher{before: before, after: after}, 0
	for _, name := range names[:min(query.Count, int64(len(names)))] {
		change := &historyv1.FileChange{Before: before.show(name), After: after.show(name)}
		if query.Patches {
			if change.Patch, err = patches.patch(ctx, name); err != nil {
				return nil, false, err
			}
		}
		if size += proto.Size(change); size > pageBytes && page != nil {
			break
		}
		if page = append(page, change); size >= pageBytes || patches.read >= pageReads {
			break
		}
	}
	return page, len(page) < len(names), nil
}

// All returns every change, with no patch.
func All(before, after View) (changes []*historyv1.FileChange) {
	for _, name := range changed(before, after) {
		changes = append(changes, &historyv1.FileChange{Before: before.show(name), After: after.show(name)})
	}
	return changes
}

func changed(before, after View) (names []string) {
	for name, old := range before.files {
		if e := after.files[name]; e == nil || e.Kind != old.Kind || e.Mode != old.Mode || e.Target != old.Target || !e.SameContent(old) {
			names = append(names, name)
		}
	}
	for name := range after.files {
		if before.files[name] == nil {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, checkpoint.ComparePaths)
	return names
}

func (v View) show(name string) *historyv1.StateFile {
	e := v.files[name]
	if e == nil {
		return nil
	}
	return &historyv1.StateFile{
		Path: asText(name), RawPath: unlessText(name), Kind: kinds[e.Kind], Size: e.Size, Mode: e.Mode,
		Target: asText(e.Target), RawTarget: unlessText(e.Target),
	}
}

func unlessText(name string) []byte {
	if utf8.ValidString(name) {
		return nil
	}
	return []byte(name)
}

func asText(name string) string {
	return strings.ToValidUTF8(name, "\uFFFD")
}
