// Package jsontext builds and takes apart JSON as text, so that numbers and the order of keys
// stay exactly as they were written.
package jsontext

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// Null is the JSON text of no value.
const Null = "null"

// Member is one key of an object, with the JSON text of its value.
type Member struct {
	Key   string
	Value string
}

// Compact checks that text is one JSON value within MaxDepth, and removes the space between its tokens.
func Compact(text string) (string, error) {
	if !utf8.ValidString(text) {
		return "", errors.New("the text is not UTF-8")
	}
	if err := CheckDepth(text); err != nil {
		return "", err
	}
	var out bytes.Buffer
	if json.Compact(&out, []byte(text)) == nil {
		return out.String(), nil
	}
	// Only Unmarshal says where the mistake is.
	err := json.Unmarshal([]byte(text), new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		before := text[:max(syntax.Offset-1, 0)]
		column := utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]) + 1
		return "", fmt.Errorf("%d:%d: %w%s", strings.Count(before, "\n")+1, column, err, slip(before, text[len(before):]))
	}
	return "", err
}

// slip names what usually causes a mistake, from the text on each side of it.
func slip(before, after string) string {
	before, after = strings.TrimSpace(before), strings.TrimSpace(after)
	starts := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(after, prefix) })
	}
	switch {
	case before == "" && after == "":
		return "; it is empty, so write {} for no values"
	case starts("```"):
		return "; remove the Markdown code fence"
	case starts("//", "/*", "#"):
		return "; JSON has no comments"
	case starts("}", "]") && strings.HasSuffix(before, ","):
		return "; remove the comma before it"
	case starts("'", "“", "‘"):
		return `; JSON's quotes are plain double ones, like "a"`
	case starts("NaN", "Infinity"):
		return "; JSON has no NaN or Infinity, so write null or a string"
	case starts("True", "False", "None"):
		return "; write true, false or null"
	default:
		return ""
	}
}

// MaxDepth is how deeply a value may nest. Each level that an expression enters costs a pass over
// the text below it, and most JSON libraries refuse a few times this depth.
const MaxDepth = 128

// CheckDepth refuses a value that nests deeper than MaxDepth.
func CheckDepth(text string) error {
	_, err := Count(text)
	return err
}

// Count is CheckDepth, and also returns about how many values there are inside.
func Count[Text string | []byte](text Text) (values int, _ error) {
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == ']' || c == '}':
			depth--
		case c == '[' || c == '{':
			if depth++; depth > MaxDepth {
				return values, fmt.Errorf("it nests deeper than the limit of %d levels", MaxDepth)
			}
			values++
		case c == ',':
			values++
		}
	}
	return values, nil
}

// Of returns the JSON text of a string, a finite number or a struct of such things, and panics
// on a value that has none. Invalid UTF-8 becomes U+FFFD.
func Of(value any) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return strings.TrimSuffix(out.String(), "\n")
}

// Object joins members into an object.
func Object(members ...Member) string {
	parts := make([]string, len(members))
	for i, member := range members {
		parts[i] = Of(member.Key) + ":" + member.Value
	}
	return "{" + strings.Join(parts, ",") + "}"
}

// Array joins JSON values into an array.
func Array(items ...string) string {
	return "[" + strings.Join(items, ",") + "]"
}

// Members splits an object into its members, in order.
func Members(object string) ([]Member, error) {
	decoder := json.NewDecoder(strings.NewReader(object))
	if open, err := decoder.Token(); err != nil || open != json.Delim('{') {
		return nil, errors.New("expected a JSON object")
	}
	var members []Member
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		value, err := Next(decoder, object)
		if err != nil {
			return nil, err
		}
		name, _ := key.(string)
		members = append(members, Member{name, value})
	}
	_, err := decoder.Token()
	return members, err
}

// Next returns the next value of a decoder that reads text. It is a part of text and no copy, so
// that going down through a value's levels does not multiply its size.
func Next(decoder *json.Decoder, text string) (string, error) {
	var size length
	if err := decoder.Decode(&size); err != nil {
		return "", err
	}
	end := int(decoder.InputOffset())
	return text[end-int(size) : end], nil
}

type length int

func (l *length) UnmarshalJSON(value []byte) error {
	*l = length(len(value))
	return nil
}

// Items splits an array into its values.
func Items(array string) ([]string, error) {
	var values []json.RawMessage
	if err := json.Unmarshal([]byte(array), &values); err != nil {
		return nil, errors.New("expected a JSON array")
	}
	items := make([]string, len(values))
	for i, value := range values {
		items[i] = string(value)
	}
	return items, nil
}

// Canonical returns one text for all that have the same value: compact, with sorted keys and the fewest
// escapes. Numbers stay as they are written.
func Canonical(text string) (string, error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return "", err
	}
	return Of(value), nil
}
