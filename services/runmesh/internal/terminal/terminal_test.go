package terminal

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTextIsShownAndNotObeyed(t *testing.T) {
	for text, want := range map[string]string{
		"naïve 日本語 👩‍💻":              "naïve 日本語 👩‍💻",
		"\x1b[1;31mred\x1b[0m":       "red",
		"\x1b]52;c;AAAA\x07 \x1b[2J": "␛]52;c;AAAA␇ ␛[2J",
		"\x1b\x1b[m[2J":              "␛[2J",
		"\u009b2J \xff \u202egpj":    "�2J � �gpj",
		"10%\r100%\r\ndone\n":        "100%\ndone",
		"a\t日本\tb":                   "a       日本    b",
	} {
		assert.Equal(t, want, Text(text))
	}
}

func FuzzNoControlCharacterGetsThrough(f *testing.F) {
	f.Add("\x1b[2J\u009b\x7f\r\n\t\xc2")
	f.Fuzz(func(t *testing.T, text string) {
		assert.False(t, strings.ContainsFunc(Line(text), unicode.IsControl))
		assert.True(t, utf8.ValidString(Line(text)))

		value, err := json.Marshal(text)
		require.NoError(t, err)
		var out strings.Builder
		require.NoError(t, WriteJSON(&out, value))
		assert.False(t, strings.ContainsFunc(strings.TrimSuffix(out.String(), "\n"), unicode.IsControl))
		assert.JSONEq(t, string(value), out.String())
	})
}

func TestAPipeGetsAlignedColumnsWithNoStyle(t *testing.T) {
	var out strings.Builder
	NewWriter(&out).Table([][]string{Header("NAME", "STATUS"), {"日本語", Good.Render("completed")}, {"a", ""}})
	assert.Equal(t, "NAME    STATUS\n日本語  completed\na\n", out.String())
}

func TestDuration(t *testing.T) {
	for d, want := range map[time.Duration]string{
		-time.Second: "0ms", 999 * time.Millisecond: "999ms", 59999 * time.Millisecond: "59.9s",
		61 * time.Second: "1m01s", 90 * time.Minute: "1h30m", 49 * time.Hour: "2d01h",
	} {
		assert.Equal(t, want, Duration(d))
	}
}
