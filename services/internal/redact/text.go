package redact

import (
	"encoding/json"
	"regexp"
	"strings"
)

const (
	// LongestKey is the most bytes of a key that is found in text, as it is written there.
	LongestKey = 256
	// longestGap is the most space between such a key and its colon.
	longestGap = 64
	space      = " \t\r\n"
)

// Text hides the value after each hidden key in any text: JSON that a command printed or a model
// wrote, with words around it, cut short, quoted inside other JSON, or in Python's single quotes.
func (r *Redactor) Text(text string) string {
	if r == nil || !r.goesByKey() {
		return text
	}
	var out strings.Builder
	for {
		colon, q := r.nextKey(text)
		if colon < 0 && out.Len() == 0 {
			return text
		} else if colon < 0 {
			return out.String() + text
		}
		start := q.skipSpace(text, colon+1)
		out.WriteString(text[:start])
		if text = text[start:]; text != "" {
			out.WriteString(q.String() + Mark + q.String())
			text = text[q.valueLength(text):]
		}
	}
}

// KeyBefore reports whether a hidden key starts before a place in a text, or soon after. If the text
// were cut there, the value might be left with no key to find it by.
func (r *Redactor) KeyBefore(text string, place int) bool {
	if r == nil || !r.goesByKey() {
		return false
	}
	colon, _ := r.nextKey(text)
	return colon >= 0 && colon < place+LongestKey+longestGap
}

// quote is how a key is quoted. Each level of quoting inside other JSON adds backslashes: 0, 1, 3, 7.
type quote struct {
	mark    byte
	escapes int
}

func (q quote) String() string {
	return strings.Repeat(`\`, q.escapes) + string(q.mark)
}

func isQuote(c byte) bool { return c == '"' || c == '\'' }

func escapesBefore(text string, i int) int {
	return i - len(strings.TrimRight(text[:i], `\`))
}

// nextKey returns the place of the colon after the first hidden key, or -1. It looks back from each
// colon, because a stray quote would put a reader that went forward out of step.
func (r *Redactor) nextKey(text string) (int, quote) {
	for colon := 0; ; colon++ {
		next := strings.IndexByte(text[colon:], ':')
		if next < 0 {
			return -1, quote{}
		}
		colon += next
		before := text[max(colon-LongestKey-longestGap, 0):colon]
		end := len(strings.TrimRight(before, space)) - 1
		if end < 0 || !isQuote(before[end]) {
			continue
		}
		q := quote{before[end], escapesBefore(before, end)}
		inside := before[:end-q.escapes]
		if start := strings.LastIndexByte(inside, q.mark); start >= 0 && r.hidesKey(unescape(inside[start+1:])) {
			return colon, q
		}
	}
}

var backslashes = regexp.MustCompile(`\\+`)

func unescape(key string) string {
	if strings.Contains(key, `\`) {
		_ = json.Unmarshal([]byte(`"`+backslashes.ReplaceAllLiteralString(key, `\`)+`"`), &key)
	}
	return key
}

// skipSpace passes the line breaks of JSON that is inside a string too.
func (q quote) skipSpace(text string, i int) int {
	for {
		i = len(text) - len(strings.TrimLeft(text[i:], space))
		escaped := strings.TrimLeft(text[i:], `\`)
		if q.escapes == 0 || len(escaped) == len(text[i:]) || escaped == "" || !strings.ContainsAny(escaped[:1], "nrt") {
			return i
		}
		i = len(text) - len(escaped) + 1
	}
}

// valueLength measures the value at the start of a text. One that never ends takes all the rest.
func (q quote) valueLength(text string) int {
	depth := 0
	var open byte
	for i := range len(text) {
		switch c := text[i]; {
		case isQuote(c) && (open == 0 || open == c):
			if open = q.toggle(open, c, escapesBefore(text, i)); open == 0 && depth == 0 {
				return i + 1
			}
		case open != 0:
		case c == '{' || c == '[' || c == '(':
			depth++
		case depth == 0 && strings.IndexByte(",}])\r\n", c) >= 0:
			return i
		case c == '}' || c == ']' || c == ')':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return len(text)
}

// toggle returns the mark of the string that is open after a quote, or 0.
func (q quote) toggle(open, c byte, escapes int) byte {
	own := q.escapes
	if c != q.mark {
		own = 0
	}
	switch {
	case open == 0:
		return c
	case escapes%(2*own+2) == own:
		return 0
	default:
		return open
	}
}
