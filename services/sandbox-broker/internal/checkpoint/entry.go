package checkpoint

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	checkpointv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/checkpoint/v1"
)

// Kind is the type of an entry.
type Kind = checkpointv1.Kind

// The kinds of entry.
const (
	File    = checkpointv1.Kind_KIND_FILE
	Folder  = checkpointv1.Kind_KIND_FOLDER
	Symlink = checkpointv1.Kind_KIND_SYMLINK
	// HardLink is a further name of the entry whose path is its Target.
	HardLink = checkpointv1.Kind_KIND_HARD_LINK
	FIFO     = checkpointv1.Kind_KIND_FIFO
	// Whiteout hides what the image has at its path.
	Whiteout = checkpointv1.Kind_KIND_WHITEOUT

	removed = checkpointv1.Kind_KIND_UNSPECIFIED
)

// Entry is what a checkpoint has at one path.
type Entry struct {
	// Path is relative and clean, and need not be UTF-8.
	Path string
	Kind Kind
	// Mode is the permissions, with the set-id and sticky bits, as chmod takes them.
	Mode     uint32
	UID, GID uint32
	Modified time.Time
	// Target is where a link leads.
	Target string
	// Attributes are the extended ones.
	Attributes map[string]string
	// Size is a File's. Put sets it.
	Size int64

	chunks []chunk
	// draft is the number of the last draft that had the entry.
	draft int
}

// Equal reports whether two entries are the same in all but where their content is stored.
func (e *Entry) Equal(other *Entry) bool {
	return e.Path == other.Path && e.Kind == other.Kind && e.Mode == other.Mode && e.UID == other.UID && e.GID == other.GID &&
		e.Modified.Equal(other.Modified) && e.Target == other.Target && maps.Equal(e.Attributes, other.Attributes) &&
		e.SameContent(other)
}

// SameContent compares digests. A hole differs from zeros that were written out.
func (e *Entry) SameContent(other *Entry) bool {
	return slices.EqualFunc(e.chunks, other.chunks, func(a, b chunk) bool { return a.digest == b.digest && a.size == b.size })
}

// ComparePaths orders paths as a walk meets them, with a folder's content straight after it.
func ComparePaths(a, b string) int {
	for i := range min(len(a), len(b)) {
		switch {
		case a[i] == b[i]:
		case a[i] == '/':
			return -1
		case b[i] == '/':
			return 1
		default:
			return cmp.Compare(a[i], b[i])
		}
	}
	return cmp.Compare(len(a), len(b))
}

func validPath(path string) bool {
	for name := range strings.SplitSeq(path, "/") {
		if name == "" || name == "." || name == ".." || strings.Contains(name, "\x00") {
			return false
		}
	}
	return true
}

// change describes the entry, and refers to the chunks that it shares with the one before it.
func (e *Entry) change(before *Entry) *checkpointv1.Change {
	change := &checkpointv1.Change{
		Path: []byte(e.Path), Kind: e.Kind, Mode: e.Mode, Uid: e.UID, Gid: e.GID, Target: []byte(e.Target),
		ModifiedSeconds: e.Modified.Unix(), ModifiedNanos: int32(e.Modified.Nanosecond()),
	}
	for _, name := range slices.Sorted(maps.Keys(e.Attributes)) {
		change.Attributes = append(change.Attributes, &checkpointv1.Attribute{Name: []byte(name), Value: []byte(e.Attributes[name])})
	}
	var old []chunk
	if before != nil {
		old = before.chunks
	}
	places := make(map[chunk]uint32, len(old))
	for i, piece := range slices.Backward(old) {
		places[piece] = uint32(i)
	}
	span := new(checkpointv1.Span)
	for _, piece := range e.chunks {
		if next := int(span.First + span.Count); span.Count > 0 && next < len(old) && old[next] == piece {
			span.Count++
			continue
		}
		if first, ok := places[piece]; ok {
			span = &checkpointv1.Span{First: first, Count: 1}
		} else {
			span = &checkpointv1.Span{Chunk: piece.proto()}
		}
		change.Content = append(change.Content, span)
	}
	return change
}

// entryOf is the inverse of change.
func entryOf(change *checkpointv1.Change, before *Entry) (*Entry, error) {
	e := &Entry{
		Path: string(change.GetPath()), Kind: change.GetKind(), Mode: change.GetMode(), UID: change.GetUid(), GID: change.GetGid(),
		Modified: time.Unix(change.GetModifiedSeconds(), int64(change.GetModifiedNanos())), Target: string(change.GetTarget()),
	}
	if !validPath(e.Path) {
		return nil, fmt.Errorf("%w: %.200q is not a path inside a sandbox", ErrDamaged, e.Path)
	}
	for _, attribute := range change.GetAttributes() {
		if e.Attributes == nil {
			e.Attributes = map[string]string{}
		}
		e.Attributes[string(attribute.GetName())] = string(attribute.GetValue())
	}
	for _, span := range change.GetContent() {
		switch first, end := int(span.GetFirst()), int(span.GetFirst())+int(span.GetCount()); {
		case span.GetChunk() != nil:
			e.chunks = append(e.chunks, chunkOf(span.GetChunk()))
		case before != nil && end <= len(before.chunks):
			e.chunks = append(e.chunks, before.chunks[first:end]...)
		default:
			return nil, fmt.Errorf("%w: %.200q refers to content that it never had", ErrDamaged, e.Path)
		}
	}
	for _, piece := range e.chunks {
		e.Size += piece.size
	}
	return e, nil
}
