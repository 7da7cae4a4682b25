package secret

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"html"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/runmesh/runmesh/internal/jsontext"
)

// Scrubber takes secrets out of what a host says, which may echo the request.
type Scrubber struct {
	replacer *strings.Replacer
	// longest is the length of the longest text that is replaced.
	longest int
	// pairs has each such text, the longest first, followed by its mark.
	pairs []string
}

// Scrubber returns one that writes "[secret NAME]" in place of each of the secrets.
func (s Set) Scrubber() Scrubber {
	marks := map[string]string{}
	for _, secret := range s {
		for _, spelling := range spellings(secret.Value) {
			marks[spelling] = "[secret " + secret.Name + "]"
		}
	}
	// The longest goes first, or a secret that starts with another would keep its end.
	var scrubber Scrubber
	for _, spelling := range slices.SortedFunc(maps.Keys(marks), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		scrubber.pairs = append(scrubber.pairs, spelling, marks[spelling])
		scrubber.longest = max(scrubber.longest, len(spelling))
	}
	scrubber.replacer = strings.NewReplacer(scrubber.pairs...)
	return scrubber
}

// spellings are the forms in which servers, and net/http's errors, commonly quote a value.
func spellings(value string) []string {
	unquote := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	inJSON := unquote(jsontext.Of(value))
	return []string{
		value, inJSON, strings.ReplaceAll(inJSON, "/", `\/`), unquote(strconv.Quote(value)),
		url.QueryEscape(value), url.PathEscape(value), html.EscapeString(value),
		base64.RawStdEncoding.EncodeToString([]byte(value)), base64.RawURLEncoding.EncodeToString([]byte(value)),
	}
}

// Text scrubs a whole text.
func (s Scrubber) Text(text string) string {
	if s.longest == 0 {
		return text
	}
	return s.replacer.Replace(text)
}

// Body scrubs a text that may be JSON, and makes it compact if it is.
func (s Scrubber) Body(body string) (text string, isJSON bool) {
	if compact, err := jsontext.Compact(body); err == nil {
		return s.JSON(compact), true
	}
	return s.Text(body), false
}

// Start scrubs a text that was cut short, and drops its end, which may be the start of a secret.
func (s Scrubber) Start(text string) string {
	text = s.Text(text)
	return text[:max(len(text)-s.longest, 0)]
}

// JSON scrubs compact JSON however its strings are escaped, and changes only the tokens that held a
// secret. A secret that spans tokens turns the whole into a string.
func (s Scrubber) JSON(text string) string {
	if s.longest == 0 {
		return text
	}
	var out strings.Builder
	out.Grow(len(text))
	// kept is the text since the last token that changed.
	kept := 0
	for at := 0; at < len(text); {
		token := firstToken(text[at:])
		plain := token
		if token[0] == '"' {
			if plain = token[1 : len(token)-1]; strings.Contains(plain, `\`) {
				_ = json.Unmarshal([]byte(token), &plain)
			}
		}
		if scrubbed := s.Text(plain); scrubbed != plain {
			out.WriteString(s.Text(text[kept:at]) + jsontext.Of(scrubbed))
			kept = at + len(token)
		}
		at += len(token)
	}
	out.WriteString(s.Text(text[kept:]))
	if !json.Valid([]byte(out.String())) {
		return jsontext.Of(out.String())
	}
	return out.String()
}

// firstToken returns the string, the number, the word or the punctuation that starts compact JSON.
func firstToken(text string) string {
	if text[0] == '"' {
		end := 1
		for ; text[end] != '"'; end++ {
			if text[end] == '\\' {
				end++
			}
		}
		return text[:end+1]
	}
	if end := strings.IndexAny(text, "{}[]:,"); end >= 0 {
		return text[:max(end, 1)]
	}
	return text
}

// InAnyCase reports whether a text holds a secret, though its case may have been changed.
func (s Scrubber) InAnyCase(text string) bool {
	text = strings.ToLower(text)
	for i := 0; i < len(s.pairs); i += 2 {
		if strings.Contains(text, strings.ToLower(s.pairs[i])) {
			return true
		}
	}
	return false
}
