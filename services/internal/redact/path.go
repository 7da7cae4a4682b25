package redact

import (
	"slices"
	"strings"
)

// The places that a path can start from.
const (
	Input    = "input"
	Output   = "output"
	Steps    = "steps"
	Metadata = "metadata"
)

// Arguments starts the paths, which only the engine writes, into what a step gives its child run.
const Arguments = "arguments"

// answers is a path that only the engine writes. It leads to the assistant's messages in a
// conversation's history, which no longer says from which step each came.
const answers = "answers"

// AnyKey is the part of a path that stands for all keys.
const AnyKey = "*"

// Split returns a path's keys. A path passes through lists, so a [*] in it says nothing more.
func Split(path string) []string {
	return strings.Split(strings.NewReplacer("[*]", "", "[]", "").Replace(path), ".")
}

// paths are places below some value. An empty one is that value itself.
type paths [][]string

// below returns what is left of the paths that lead through some keys.
func (p paths) below(keys ...string) paths {
	var rest paths
	for _, path := range p {
		if left, ok := Cut(path, keys); ok {
			rest = append(rest, left)
		}
	}
	return rest
}

// Cut returns what is left of a path after some keys, if it leads through them or ends above them.
func Cut(path, keys []string) (rest []string, ok bool) {
	for i, key := range keys[:min(len(keys), len(path))] {
		if path[i] != AnyKey && !strings.EqualFold(path[i], key) {
			return nil, false
		}
	}
	return path[min(len(keys), len(path)):], true
}

func (p paths) endHere() bool {
	return slices.ContainsFunc(p, func(path []string) bool { return len(path) == 0 })
}

// ofStep returns the paths into the output of a step, which is given as events give it.
func (p paths) ofStep(step string) paths {
	return p.below(Steps, idOf(step))
}

// enter reports whether any path leads into a step, which may be empty for none.
func (p paths) enter(step string) bool {
	return step != "" && len(p.ofStep(step)) > 0
}

func idOf(step string) string {
	return step[strings.LastIndexByte(step, '.')+1:]
}

// Move returns those of some paths that lead through one place, as they lead through another.
func Move(all []string, from, to string) []string {
	var moved []string
	for _, path := range all {
		if rest, ok := Cut(Split(path), Split(from)); ok {
			moved = append(moved, strings.Join(append([]string{to}, rest...), "."))
		}
	}
	return moved
}
