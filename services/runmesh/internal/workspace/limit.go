package workspace

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/runmesh/runmesh/internal/units"
)

// TooLargeError says that the files to send, or the changes to bring back, are over their limit.
type TooLargeError struct {
	size, limit units.Size
	// partial means that not all were counted.
	partial bool
	largest []thing
}

// thing is a file, or a folder with all in it.
type thing struct {
	path string
	size units.Size
}

func (e *TooLargeError) Error() string {
	var text strings.Builder
	if e.partial {
		text.WriteString("at least ")
	}
	fmt.Fprintf(&text, "%s of files is over the workspace's limit of %s. The largest:\n", e.size, e.limit)
	for _, each := range e.largest {
		fmt.Fprintf(&text, "%10s  %s\n", each.size, Quote(each.path))
	}
	return text.String() + "Leave some out with --exclude PATTERN, or raise --workspace-limit."
}

// largest returns the largest things at the top. A folder that is nearly all one thing gives way to that.
func largest(files map[string]units.Size) (things []thing) {
	const most = 5
	contents := map[string]map[string]units.Size{}
	for file, size := range files {
		folder := ""
		for name := range strings.SplitAfterSeq(file, "/") {
			if contents[folder] == nil {
				contents[folder] = map[string]units.Size{}
			}
			contents[folder][folder+name] += size
			folder += name
		}
	}
	ranked := func(folder string) (inside []thing) {
		for _, path := range slices.Sorted(maps.Keys(contents[folder])) {
			inside = append(inside, thing{path, contents[folder][path]})
		}
		slices.SortStableFunc(inside, func(a, b thing) int { return cmp.Compare(b.size, a.size) })
		return inside[:min(len(inside), most)]
	}
	for _, each := range ranked("") {
		for inside := ranked(each.path); len(inside) > 0 && inside[0].size >= each.size-each.size/10; inside = ranked(each.path) {
			each = inside[0]
		}
		things = append(things, each)
	}
	return things
}
