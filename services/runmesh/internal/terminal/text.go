package terminal

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// styling matches the sequences with which programs colour their output and redraw a progress bar.
// They are dropped; the start of any other sequence is made visible, which hides nothing after it.
var styling = regexp.MustCompile(`\x1b\[[0-9;:?]*[mKGhl]`)

// Lines splits other people's text into lines that a terminal shows and does not obey. A final
// line break starts no new line.
func Lines(text string) []string {
	var lines []string
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\r\n")
		// A carriage return redraws a progress bar, of which only the last state matters.
		line = line[strings.LastIndexByte(line, '\r')+1:]
		lines = append(lines, expand(styling.ReplaceAllString(line, "")))
	}
	return lines
}

// Line is Lines for a place that has room for one line.
func Line(text string) string {
	return strings.Join(Lines(text), " ")
}

// Text is Lines, joined again.
func Text(text string) string {
	return strings.Join(Lines(text), "\n")
}

// Unquoted returns a JSON string's text, and any other value as it is.
func Unquoted(value string) string {
	var text string
	if !strings.HasPrefix(value, `"`) || json.Unmarshal([]byte(value), &text) != nil {
		return value
	}
	return text
}

// expand turns tabs into spaces, whose width does not depend on where the line is put.
func expand(line string) string {
	const tabStop = 8
	cells := strings.Split(line, "\t")
	for i, cell := range cells {
		cells[i] = strings.Map(visible, cell)
		if i < len(cells)-1 {
			cells[i] += strings.Repeat(" ", tabStop-ansi.StringWidth(cells[i])%tabStop)
		}
	}
	return strings.Join(cells, "")
}

func visible(r rune) rune {
	const controlPictures = '␀'
	switch {
	case r < ' ':
		return controlPictures + r
	case isCommand(r):
		return unicode.ReplacementChar
	default:
		return r
	}
}

// isCommand reports whether a terminal acts on a character, by moving the cursor or by reordering
// the text around it.
func isCommand(r rune) bool {
	return unicode.IsControl(r) || r >= '\u202a' && r <= '\u202e' || r >= '\u2066' && r <= '\u2069'
}

// WriteJSON writes one JSON value, indented. Its numbers and its order of keys stay as they are, and
// the characters that JSON allows in a string but a terminal would obey become escapes.
func WriteJSON(w io.Writer, value []byte) error {
	var indented bytes.Buffer
	if err := json.Indent(&indented, bytes.TrimSpace(value), "", "  "); err != nil {
		return err
	}
	var out bytes.Buffer
	for _, r := range indented.String() + "\n" {
		if r != '\n' && isCommand(r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	_, err := out.WriteTo(w)
	return err
}
