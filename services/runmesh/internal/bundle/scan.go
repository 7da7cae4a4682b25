package bundle

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

type tokenKind int

const (
	endOfFile tokenKind = iota
	// endOfLine ends a statement of Python's.
	endOfLine
	word
	number
	quoted
	// unclosed is a string with no end.
	unclosed
	sign
)

type token struct {
	kind   tokenKind
	text   string
	offset int
}

// scanner reads the tokens of Python, or of those parts of JavaScript that constants are made of.
type scanner struct {
	token
	source string
	python bool
	// rest is the offset after the token, and open has the brackets that it is inside.
	rest int
	open []token
}

var (
	pythonSpace     = regexp.MustCompile(`^([ \t\f]|\\\n|#.*)*`)
	bracketedSpace  = regexp.MustCompile(`^(\s|\\\n|#.*)*`)
	javaScriptSpace = regexp.MustCompile(`^(\s|//.*|/\*(?s:.*?)\*/)*`)

	quotePattern  = regexp.MustCompile(`^(?i:[rbuft]{0,2})("""|'''|"|')`)
	wordPattern   = regexp.MustCompile(`^[\pL_$][\pL\pN\pM_$]*`)
	numberPattern = regexp.MustCompile(`^(?i:0[xob]\w+|(\d[\d_]*\.?[\d_]*|\.\d[\d_]*)(e[-+]?\d+)?\w*)`)
	signPattern   = regexp.MustCompile(`^(\.\.\.|\*\*|[-+*/%|&^=!<>]=|(?s:.))`)
)

func scan(source string, offset int, python bool) *scanner {
	s := &scanner{source: source, python: python, rest: offset}
	s.next()
	return s
}

// next moves on, and returns the token that it leaves.
func (s *scanner) next() token {
	left, space := s.token, javaScriptSpace
	switch {
	case left.kind != sign:
	case strings.ContainsAny(left.text, "([{"):
		s.open = append(s.open, left)
	case strings.ContainsAny(left.text, ")]}") && len(s.open) > 0:
		s.open = s.open[:len(s.open)-1]
	}
	if s.python && len(s.open) == 0 {
		space = pythonSpace
	} else if s.python {
		space = bracketedSpace
	}
	start := s.rest + len(space.FindString(s.source[s.rest:]))
	kind, length := tokenIn(s.source[start:])
	s.rest = start + length
	s.token = token{kind, s.source[start:s.rest], start}
	return left
}

// skip moves on from a word or a sign, if that is the token.
func (s *scanner) skip(text string) bool {
	if s.text != text {
		return false
	}
	s.next()
	return true
}

func (s *scanner) endsStatement() bool {
	return s.kind == endOfFile || s.kind == endOfLine || s.text == ";"
}

func tokenIn(text string) (kind tokenKind, length int) {
	if text == "" {
		return endOfFile, 0
	} else if text[0] == '\n' {
		return endOfLine, 1
	}
	if opening := quotePattern.FindStringSubmatch(text); opening != nil {
		inner, closed := stringLength(text[len(opening[0]):], opening[1], strings.ContainsAny(opening[0], "fFtT"))
		if !closed {
			return unclosed, len(opening[0]) + inner
		}
		return quoted, len(opening[0]) + inner
	}
	if found := wordPattern.FindString(text); found != "" {
		return word, len(found)
	} else if found := numberPattern.FindString(text); found != "" {
		return number, len(found)
	}
	return sign, len(signPattern.FindString(text))
}

// stringLength counts from after a string's opening quote to after its closing one. The fields of a formatted
// string may hold strings with the same quote.
func stringLength(text, quote string, formatted bool) (length int, closed bool) {
	fields := 0
	for length < len(text) {
		rest := text[length:]
		_, step := utf8.DecodeRuneInString(rest)
		switch {
		case fields > 0 && (rest[0] == '"' || rest[0] == '\''):
			if kind, inner := tokenIn(rest); kind == quoted {
				step = inner
			}
		case strings.HasPrefix(rest, quote):
			return length + len(quote), true
		case rest[0] == '\n' && len(quote) == 1 && fields == 0:
			return length, false
		case rest[0] == '\\' && !strings.HasPrefix(rest, `\{`), fields == 0 && strings.HasPrefix(rest, "{{"):
			step = min(2, len(rest))
		case formatted && rest[0] == '{':
			fields++
		case fields > 0 && rest[0] == '}':
			fields--
		}
		length += step
	}
	return length, false
}

// lineStartsOf returns offsets, the first of which is 0.
func lineStartsOf(text string) []int {
	starts := []int{0}
	for line := range strings.Lines(text) {
		starts = append(starts, starts[len(starts)-1]+len(line))
	}
	return starts
}
