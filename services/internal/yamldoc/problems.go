package yamldoc

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// These keep a report readable, and small enough for a gRPC status.
const mostProblems, longestMessage = 100, 1000

// mostReports counts repeats too, of which aliases can make millions.
const mostReports = 10 * mostProblems

// Problem is one mistake in a document.
type Problem struct {
	Position
	Message string
}

// Problems collects a document's mistakes. As an error it has one LINE:COLUMN: line for each.
type Problems struct {
	// File, when set, starts each line.
	File string
	List []Problem

	reports int
}

// Add records a mistake at a node.
func (p *Problems) Add(at *Node, format string, args ...any) {
	if p.Full() {
		return
	}
	p.reports++
	// An anchored node is checked once for each alias to it.
	if problem := (Problem{at.Position, oneLine(fmt.Sprintf(format, args...))}); !slices.Contains(p.List, problem) {
		p.List = append(p.List, problem)
	}
}

// Full reports whether no more mistakes will be recorded, so that there is no use in looking for any.
func (p *Problems) Full() bool {
	return len(p.List) >= mostProblems || p.reports >= mostReports
}

// oneLine shortens a message, and spells out what a terminal would act on.
func oneLine(message string) string {
	var line strings.Builder
	for _, r := range message {
		switch {
		case line.Len() >= longestMessage:
			return line.String() + "…"
		case unicode.IsControl(r):
			line.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		default:
			line.WriteRune(r)
		}
	}
	return line.String()
}

// Err returns p in the document's order, or nil when it is empty.
func (p *Problems) Err() error {
	if len(p.List) == 0 {
		return nil
	}
	slices.SortStableFunc(p.List, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	return p
}

func (p *Problems) Error() string {
	prefix := ""
	if p.File != "" {
		prefix = p.File + ":"
	}
	lines := make([]string, len(p.List))
	for i, problem := range p.List {
		lines[i] = fmt.Sprintf("%s%d:%d: %s", prefix, problem.Line, problem.Column, problem.Message)
	}
	return strings.Join(lines, "\n")
}

// Hint says what could stand in place of an unknown name: the nearest known one, or else all.
func Hint(name string, known []string) string {
	const longestName, mostCompared, mostListed = 64, 1000, 20
	nearest, distance := "", max(len(name)/3, 1)+1
	if len(name) <= longestName {
		for _, candidate := range known[:min(len(known), mostCompared)] {
			if len(candidate) > 2*longestName {
				continue
			}
			if d := editDistance(strings.ToLower(name), strings.ToLower(candidate)); d < distance {
				nearest, distance = candidate, d
			}
		}
	}
	switch {
	case nearest != "":
		return fmt.Sprintf("did you mean %q?", nearest)
	case len(known) == 0:
		return "there are none"
	case len(known) > mostListed:
		return "expected one of " + strings.Join(known[:mostListed], ", ") + ", …"
	default:
		return "expected one of " + strings.Join(known, ", ")
	}
}

// editDistance counts two swapped letters, the commonest slip in a short word, as one edit.
func editDistance(a, b string) int {
	distance := levenshtein.ComputeDistance(a, b)
	if distance == 2 && slices.Equal(slices.Sorted(slices.Values([]rune(a))), slices.Sorted(slices.Values([]rune(b)))) {
		return 1
	}
	return distance
}
