package terminal

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/runmesh/runmesh/internal/jsontext"
)

var plainKey = regexp.MustCompile(`^[\w.-]+$`)

// Exact writes a JSON value for someone who must vouch for it, so nothing is dropped and no two types
// look alike. An object's keys are labels, and text of several lines is a block after a "|".
func Exact(value string) (lines []string) {
	members, _ := jsontext.Members(value)
	if len(members) == 0 {
		return exactValue(value)
	}
	for _, member := range members {
		label, below := member.Key, exactValue(member.Value)
		if !plainKey.MatchString(label) {
			label = escapeUnseen(jsontext.Of(label))
		}
		lines = append(append(lines, Faint.Render(label+":")+" "+below[0]), below[1:]...)
	}
	return lines
}

func exactValue(value string) []string {
	if text := Unquoted(value); text != value && strings.Contains(text, "\n") && !strings.ContainsFunc(text, unseen) {
		lines := []string{"|"}
		for _, line := range Lines(text) {
			lines = append(lines, "  "+line)
		}
		return lines
	}
	var indented bytes.Buffer
	if json.Indent(&indented, []byte(value), "", "  ") == nil {
		value = indented.String()
	}
	return strings.Split(escapeUnseen(value), "\n")
}

// unseen reports whether a character leaves no mark of its own, as a zero-width one does not.
func unseen(r rune) bool {
	return r != '\n' && r != '\t' && !unicode.IsPrint(r) || unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

func escapeUnseen(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if !unseen(r) {
			escaped.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
	}
	return escaped.String()
}
