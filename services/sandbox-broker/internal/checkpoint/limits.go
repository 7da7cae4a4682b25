package checkpoint

import (
	"fmt"

	"github.com/runmesh/runmesh/internal/units"
)

// The limits of one checkpoint. They bound the memory of the broker that saves or restores it.
const (
	// MostEntries counts files, folders and links.
	MostEntries = 1_000_000
	// LongestPath is what Linux takes in one call.
	LongestPath = 4095
	// MostBytes counts the content of files, without their holes.
	MostBytes = 64 * units.GiB
	// mostIndex counts names, links' targets, attributes and references to chunks.
	mostIndex = 256 * units.MiB
	// chunkWeight is the memory that a reference to a chunk takes.
	chunkWeight = 72
)

// LimitError says which limit a sandbox's files are past. Trying again does not help.
type LimitError string

func (e LimitError) Error() string {
	return "the sandbox's files cannot be saved, because " + string(e) + "; delete what is not needed before the command ends"
}

// ErrTooManyEntries is the LimitError for MostEntries.
var ErrTooManyEntries = LimitError(fmt.Sprintf("there are more than %d files, folders and links", MostEntries))

// tally is how much of the limits a checkpoint uses.
type tally struct{ entries, bytes, index int64 }

func (t *tally) addEntry(e *Entry) error {
	if len(e.Path) > LongestPath {
		return LimitError(fmt.Sprintf("the path that starts %.100q is longer than %d bytes", e.Path, LongestPath))
	}
	t.entries++
	t.index += int64(len(e.Path) + len(e.Target))
	for name, value := range e.Attributes {
		t.index += int64(len(name) + len(value))
	}
	return t.addChunks(e.chunks...)
}

func (t *tally) addChunks(chunks ...chunk) error {
	for _, piece := range chunks {
		t.index += chunkWeight
		if !piece.hole() {
			t.bytes += piece.size
		}
	}
	switch {
	case t.entries > MostEntries:
		return ErrTooManyEntries
	case t.bytes > int64(MostBytes):
		return LimitError(fmt.Sprintf("they hold more than %s", MostBytes))
	case t.index > int64(mostIndex):
		return LimitError(fmt.Sprintf("their names, attributes and layout take more than %s", mostIndex))
	}
	return nil
}
