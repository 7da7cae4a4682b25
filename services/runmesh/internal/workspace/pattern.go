package workspace

import (
	"regexp"
	"slices"
	"strings"
)

// pattern is a line of a .gitignore. Like git's, it matches bytes and not characters.
// go-git has such a type, but it parts from git on [!a], on ** and on the common `*` with `!*/`.
type pattern struct {
	parts []part
	// An anchored pattern matches a whole path, and any other a name.
	negated, folderOnly, anchored bool
}

// part matches one name of a path. One that is nil is **, which matches any number.
type part []*byteSet

// byteSet matches one byte of a name. One that is nil is *, which matches any number.
type byteSet [256]bool

var (
	anyName = part{nil}
	// singles are shared, since most of a pattern is plain text.
	singles = func() (sets [256]byteSet) {
		for b := range sets {
			sets[b][b] = true
		}
		return sets
	}()
)

// parsePattern returns false for a line that can match nothing: a blank one, a comment or a mistake.
func parsePattern(line string) (p pattern, ok bool) {
	if strings.HasPrefix(line, "#") {
		return p, false
	}
	line, p.negated = strings.CutPrefix(trimSpaces(line), "!")
	line, p.folderOnly = strings.CutSuffix(line, "/")
	p.anchored = strings.Contains(line, "/")
	for rest, more := strings.TrimPrefix(line, "/"), true; more; {
		var next part
		if next, rest, more = parsePart(rest); len(next) == 0 {
			return p, false
		}
		switch doubleStar := p.anchored && len(next) > 1 && !slices.ContainsFunc(next, func(set *byteSet) bool { return set != nil }); {
		case doubleStar && more:
			p.parts = append(p.parts, nil)
		case doubleStar:
			// At the end it stands for all inside a folder, and not for the folder.
			p.parts = append(p.parts, anyName, nil)
		default:
			p.parts = append(p.parts, next)
		}
	}
	return p, true
}

// trimSpaces keeps a space at the end only if it is escaped.
func trimSpaces(line string) string {
	trimmed := strings.TrimRight(line, " ")
	if backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`)); backslashes%2 == 1 && trimmed != line {
		return trimmed + " "
	}
	return trimmed
}

// parsePart reads up to a slash, and reports whether there was one. After a mistake the part is empty.
func parsePart(text string) (sets part, rest string, more bool) {
	for text != "" {
		switch text[0] {
		case '*':
			sets, text = append(sets, nil), text[1:]
		case '?':
			sets, text = append(sets, new(byteSet).invert()), text[1:]
		case '[':
			set, after := parseBrackets(text[1:])
			if set == nil {
				return nil, "", false
			}
			sets, text = append(sets, set), after
		default:
			b, after, ok := parseByte(text)
			if !ok {
				return nil, "", false
			} else if b == '/' {
				return sets, after, true
			}
			sets, text = append(sets, &singles[b]), after
		}
	}
	return sets, "", false
}

func parseByte(text string) (b byte, rest string, ok bool) {
	if text = strings.TrimPrefix(text, `\`); text == "" {
		return 0, "", false
	}
	return text[0], text[1:], true
}

var namedClass = regexp.MustCompile(`^\[:[^\]]*:\]`)

// parseBrackets reads what follows a "[", and returns nil for a mistake.
func parseBrackets(text string) (set *byteSet, rest string) {
	negated := strings.HasPrefix(text, "!") || strings.HasPrefix(text, "^")
	if negated {
		text = text[1:]
	}
	set = new(byteSet)
	for first := true; first || !strings.HasPrefix(text, "]"); first = false {
		var ok bool
		if class := namedClass.FindString(text); class != "" {
			text, ok = text[len(class):], set.addClass(class)
		} else {
			text, ok = set.addRange(text)
		}
		if !ok {
			return nil, ""
		}
	}
	if negated {
		set.invert()
	}
	return set, text[1:]
}

// addClass takes one such as [:digit:].
func (s *byteSet) addClass(class string) bool {
	members, err := regexp.Compile("[" + class + "]")
	if err != nil {
		return false
	}
	for b := range byte(128) {
		s[b] = s[b] || members.Match([]byte{b})
	}
	return true
}

// addRange reads one byte, or a range such as a-z.
func (s *byteSet) addRange(text string) (rest string, ok bool) {
	low, rest, ok := parseByte(text)
	high := low
	if strings.HasPrefix(rest, "-") && !strings.HasPrefix(rest, "-]") {
		high, rest, ok = parseByte(rest[1:])
	}
	for b := int(low); b <= int(max(low, high)); b++ {
		s[b] = true
	}
	return rest, ok
}

func (s *byteSet) invert() *byteSet {
	for b := range s {
		s[b] = !s[b]
	}
	return s
}

// matches takes the names of a path from the pattern's own folder.
func (p pattern) matches(names []string, isFolder bool) bool {
	if !p.anchored {
		names = names[len(names)-1:]
	}
	return (isFolder || !p.folderOnly) && glob(len(p.parts), len(names),
		func(i int) bool { return p.parts[i] == nil },
		func(i, j int) bool { return p.parts[i].matches(names[j]) })
}

// leadsInto reports whether an anchored pattern may match something inside a folder.
func (p pattern) leadsInto(names []string) bool {
	for i, part := range p.parts {
		if part == nil || i == len(names) {
			return true
		} else if !part.matches(names[i]) {
			break
		}
	}
	return false
}

func (p part) matches(name string) bool {
	return glob(len(p), len(name), func(i int) bool { return p[i] == nil }, func(i, j int) bool { return p[i][name[j]] })
}

// glob matches a sequence of terms against one of items. A star takes any number of items, and any
// other term one that fits. Only the latest star is tried again, so no pattern takes long.
func glob(terms, items int, isStar func(term int) bool, fits func(term, item int) bool) bool {
	star, taken := -1, 0
	for term, item := 0, 0; term < terms || item < items; {
		switch {
		case term < terms && isStar(term):
			star, taken, term = term, item, term+1
		case term < terms && item < items && fits(term, item):
			term, item = term+1, item+1
		case star >= 0 && taken < items:
			taken++
			term, item = star+1, taken
		default:
			return false
		}
	}
	return true
}
