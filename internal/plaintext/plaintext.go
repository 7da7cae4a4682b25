// Package plaintext turns a file, as an editor saved it, into clean UTF-8 text.
package plaintext

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/runmesh/runmesh/internal/units"
)

// Read returns the decoded text of a file, and refuses one over limit without reading the rest.
func Read(path string, limit units.Size) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()

	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if err != nil {
		return "", err
	}
	if units.Size(len(data)) > limit {
		return "", fmt.Errorf("%s: the file is over the limit of %s", path, limit)
	}
	text, err := Decode(data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

// Decode reads UTF-8 or UTF-16, and cleans it. It refuses other encodings rather than guess.
func Decode(data []byte) (string, error) {
	if order, ok := utf16Order(data); ok {
		decoded, err := unicode.UTF16(order, unicode.UseBOM).NewDecoder().Bytes(data)
		if err != nil || len(data)%2 != 0 {
			return "", errors.New("the file is cut short or is not UTF-16; save it as UTF-8")
		}
		data = decoded
	}
	text := Clean(string(data))
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		line, column := firstBadByte(text)
		return "", fmt.Errorf("line %d, column %d is not UTF-8 text; save the file as UTF-8", line, column)
	}
	return text, nil
}

// Clean drops a byte order mark and makes every line end in "\n".
func Clean(text string) string {
	text = strings.ReplaceAll(strings.TrimLeft(text, "\ufeff"), "\r\n", "\n")
	return strings.ReplaceAll(text, "\r", "\n")
}

// utf16Order detects UTF-16 as YAML does: by its mark, or by the zero in a first ASCII character.
func utf16Order(data []byte) (unicode.Endianness, bool) {
	switch {
	case len(data) < 2:
		return unicode.BigEndian, false
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}), data[0] == 0:
		return unicode.BigEndian, true
	default:
		return unicode.LittleEndian, bytes.HasPrefix(data, []byte{0xff, 0xfe}) || data[1] == 0
	}
}

func firstBadByte(text string) (line, column int) {
	line, column = 1, 1
	for i, c := range text {
		if c == 0 || c == utf8.RuneError && !strings.HasPrefix(text[i:], "\ufffd") {
			break
		}
		if column++; c == '\n' {
			line, column = line+1, 1
		}
	}
	return line, column
}
