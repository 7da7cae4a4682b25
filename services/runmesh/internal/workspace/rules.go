package workspace

import (
	"fmt"
	"slices"
	"strings"

	"github.com/runmesh/runmesh/internal/plaintext"
)

const ignoreName = ".gitignore"

// Filter is an --include or an --exclude. Of those that match a path or a folder above it, the last decides.
type Filter struct {
	Include bool `json:"include,omitempty"`
	// Pattern is written like a line of a .gitignore at the top of the workspace.
	Pattern string `json:"pattern"`
}

// ParseFilter refuses a pattern that could match nothing.
func ParseFilter(include bool, text string) (Filter, error) {
	// A shell completes a path in this way.
	if strings.HasPrefix(text, "./") {
		text = text[1:]
	}
	if p, ok := parsePattern(text); !ok || p.negated {
		return Filter{}, fmt.Errorf(`%.100q is not a pattern; write it like dist/, '*.log' or 'src/**/*.go', with \ before a first ! or #`, text)
	}
	return Filter{include, text}, nil
}

// manifest is what it takes to choose among a workspace's files, besides the .gitignore files that are sent.
// It travels in the archive, so that any machine can make the same choice later.
type manifest struct {
	Filters []Filter `json:"filters,omitempty"`
	// Lead is the path from the top of the repository to the workspace.
	Lead []byte `json:"lead,omitempty"`
	// Outer are the ignore files from outside the workspace, the weakest first. Their folders are part of Lead.
	Outer []ignoreFile `json:"outer,omitempty"`
	// Unsent are those inside it that stay behind.
	Unsent []ignoreFile `json:"unsent,omitempty"`
}

// ignoreFile is the text of one, and the folder that its patterns start from. Neither need be UTF-8.
type ignoreFile struct {
	Folder []byte `json:"folder,omitempty"`
	Text   []byte `json:"text"`
}

// layer is the patterns of one ignore file, over those of the folders above it.
type layer struct {
	patterns []pattern
	// depth is the number of names in the path of its folder.
	depth  int
	weaker *layer
}

func (l *layer) with(text []byte, depth int) *layer {
	decoded, err := plaintext.Decode(text)
	if err != nil {
		// Names in another encoding match files whose names are in it too.
		decoded = plaintext.Clean(string(text))
	}
	top := &layer{depth: depth, weaker: l}
	for line := range strings.SplitSeq(decoded, "\n") {
		if p, ok := parsePattern(line); ok {
			top.patterns = append(top.patterns, p)
		}
	}
	return top
}

func (l *layer) ignores(names []string, isFolder bool) bool {
	for ; l != nil; l = l.weaker {
		for _, p := range slices.Backward(l.patterns) {
			if p.matches(names[l.depth:], isFolder) {
				return !p.negated
			}
		}
	}
	return false
}

// verdict is what the rules say of a path. That of a folder gives those of the paths in it.
type verdict struct {
	// names is the path from the top of the repository, of which the first lead are above the workspace.
	names  []string
	lead   int
	layers *layer
	// filters has the includes as negated patterns, and decider is the last that has matched, from 1.
	filters []pattern
	decider int
	// Both pass from a folder to all in it. A path is forced if an include has lifted its being ignored.
	ignored, forced bool
}

// top returns the verdict of the workspace's own folder, which nothing leaves out.
func (m *manifest) top() verdict {
	v := verdict{names: split(string(m.Lead))}
	v.lead = len(v.names)
	for _, file := range m.Outer {
		v.layers = v.layers.with(file.Text, min(len(split(string(file.Folder))), v.lead))
	}
	for _, filter := range m.Filters {
		if p, ok := parsePattern(filter.Pattern); ok {
			p.negated = filter.Include
			v.filters = append(v.filters, p)
		}
	}
	return v
}

func split(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
}

// obey adds an ignore file of the folder.
func (v *verdict) obey(text []byte) {
	v.layers = v.layers.with(text, len(v.names))
}

func (v verdict) child(name string, isFolder bool) verdict {
	v.names = append(slices.Clip(v.names), name)
	included := false
	for i, filter := range v.filters {
		if filter.matches(v.names[v.lead:], isFolder) {
			v.decider, included = max(v.decider, i+1), filter.negated
		}
	}
	if !v.forced && (v.ignored || v.layers.ignores(v.names, isFolder)) {
		v.ignored, v.forced = !included, included
	}
	return v
}

func (v verdict) excluded() bool {
	return v.decider > 0 && !v.filters[v.decider-1].negated
}

func (v verdict) kept() bool {
	return !v.excluded() && !v.ignored
}

// searched reports whether an include may match inside a folder that is not kept. One with no slash does
// not reach into what is ignored, or `--include .env` would search node_modules.
func (v verdict) searched() bool {
	later := v.filters
	if v.excluded() {
		later = later[v.decider:]
	}
	return slices.ContainsFunc(later, func(p pattern) bool {
		return p.negated && (p.anchored && p.leadsInto(v.names[v.lead:]) || !p.anchored && !v.ignored)
	})
}
