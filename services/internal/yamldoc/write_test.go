package yamldoc_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

func TestWrittenYAMLIsForPeople(t *testing.T) {
	text, err := yamldoc.Write(`{"step":"each[0].a","at":"1m2.5s","text":"one\ntwo\n","word":"no","n":9007199254740993,"list":[null,"7",{}]}`)
	require.NoError(t, err)
	assert.Equal(t, `step: each[0].a
at: 1m2.5s
text: |
  one
  two
word: "no"
"n": 9007199254740993
list:
  - null
  - "7"
  - {}
`, text)
}

func TestWrittenYAMLReadsBackTheSame(t *testing.T) {
	pieces := []string{
		"a", "word", " ", "  ", "\n", "\n", "\n\n", "\t", "\r", "#", ": ", "- ", "---", "...", "'", `"`, `\`, "é", "🙂", "\u0085", "\u2028", "\ufeff", "\x00",
		"1", "0x1f", "1e3", ".5", "s", "null", "True", "~", "<<", "&a", "*a", "!", "|", ">", "%", "[", "{", ",", "?",
	}
	random := rand.New(rand.NewPCG(1, 2))
	text := func() string {
		var built strings.Builder
		for range random.IntN(6) {
			built.WriteString(pieces[random.IntN(len(pieces))])
		}
		return built.String()
	}
	for range 5000 {
		value := jsontext.Object(jsontext.Member{Key: text(), Value: jsontext.Array(
			jsontext.Of(text()), jsontext.Object(jsontext.Member{Key: "k", Value: jsontext.Of(text())}), "-1.50", "[]",
		)})
		written, err := yamldoc.Write(value)
		require.NoError(t, err, value)
		var problems yamldoc.Problems
		root := yamldoc.Parse(written, yamldoc.Limits{Depth: 8, Expanded: units.MiB}, &problems)
		require.NoError(t, problems.Err(), written)
		require.Equal(t, value, root.JSON(), written)
	}
}
