package workspace

import (
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

func linesOf(text string) []string {
	return slices.Collect(strings.Lines(text))
}

// pair is the place of a line in the old text, and in the new.
type pair struct{ old, new int }

// diffLines returns edits in order, with a line or more between any two. lcs gives up after a hundred
// changed lines and replaces the rest whole, so it is given only the stretches between anchors.
func diffLines(before, after []string) (edits []lcs.Diff) {
	var from pair
	for _, to := range append(anchors(before, after), pair{len(before), len(after)}) {
		if a, b := before[from.old:to.old], after[from.new:to.new]; !slices.Equal(a, b) {
			for _, d := range lcs.DiffLines(a, b) {
				edits = append(edits, lcs.Diff{Start: from.old + d.Start, End: from.old + d.End, ReplStart: from.new + d.ReplStart, ReplEnd: from.new + d.ReplEnd})
			}
		}
		from = pair{to.old + 1, to.new + 1}
	}
	return edits
}

// anchors returns the most lines that each text has once, and that both have in the same order.
func anchors(before, after []string) []pair {
	inBefore, inAfter := solePlaces(before), solePlaces(after)
	type chain struct {
		pair
		earlier *chain
	}
	// best[n] is the chain of n+1 anchors that ends first in the new text.
	var best []*chain
	for i, line := range before {
		j, shared := inAfter[line]
		if !shared || j < 0 || inBefore[line] < 0 {
			continue
		}
		next := &chain{pair: pair{i, j}}
		n, _ := slices.BinarySearchFunc(best, j, func(c *chain, j int) int { return c.new - j })
		if n > 0 {
			next.earlier = best[n-1]
		}
		if n == len(best) {
			best = append(best, nil)
		}
		best[n] = next
	}
	found := make([]pair, len(best))
	for n := range slices.Backward(best) {
		if found[n] = best[n].pair; n > 0 {
			best[n-1] = best[n].earlier
		}
	}
	return found
}

// solePlaces returns the place of each line, or -1 for one that comes more than once.
func solePlaces(lines []string) map[string]int {
	places := make(map[string]int, len(lines))
	for i, line := range lines {
		if _, repeated := places[line]; repeated {
			i = -1
		}
		places[line] = i
	}
	return places
}

// Lines returns how many a change of text adds and removes.
func (c Change) Lines() (added, removed int) {
	for _, edit := range diffLines(linesOf(c.Before.Content), linesOf(c.After.Content)) {
		added, removed = added+edit.ReplEnd-edit.ReplStart, removed+edit.End-edit.Start
	}
	return added, removed
}

// mergeLines joins two sides' edits of a text. As in git, it fails where they differ and touch.
func mergeLines(base, mine, theirs string) (merged string, ok bool) {
	type edit struct {
		start, end int
		text       string
	}
	var edits []edit
	lines := linesOf(base)
	for _, side := range [][]string{linesOf(mine), linesOf(theirs)} {
		for _, d := range diffLines(lines, side) {
			edits = append(edits, edit{d.Start, d.End, strings.Join(side[d.ReplStart:d.ReplEnd], "")})
		}
	}
	slices.SortFunc(edits, func(a, b edit) int { return a.start - b.start })
	var text strings.Builder
	done := 0
	for i, e := range slices.Compact(edits) {
		if i > 0 && e.start <= done {
			return "", false
		}
		text.WriteString(strings.Join(lines[done:e.start], "") + e.text)
		done = e.end
	}
	return text.String() + strings.Join(lines[done:], ""), true
}
