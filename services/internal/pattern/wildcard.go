package pattern

import (
	"cmp"
	"strings"
)

// Match reports whether a name fits a pattern in which each * stands for any text.
func Match(pattern, name string) bool {
	head, pattern, wild := strings.Cut(pattern, "*")
	name, fits := strings.CutPrefix(name, head)
	if !fits || !wild {
		return fits && name == ""
	}
	for {
		piece, rest, more := strings.Cut(pattern, "*")
		if !more {
			return strings.HasSuffix(name, piece)
		}
		if _, name, fits = strings.Cut(name, piece); !fits {
			return false
		}
		pattern = rest
	}
}

// ByExactness orders patterns from the loosest to the one that spells out the most.
func ByExactness(a, b string) int {
	starsA, starsB := strings.Count(a, "*"), strings.Count(b, "*")
	return cmp.Or(cmp.Compare(len(a)-starsA, len(b)-starsB), cmp.Compare(starsB, starsA), cmp.Compare(a, b))
}
