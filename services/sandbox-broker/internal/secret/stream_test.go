package secret

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAStreamIsScrubbedHoweverItIsSplit(t *testing.T) {
	scrubber := Set{{Info{Name: "A"}, "abca"}, {Info{Name: "B"}, "abcabd/"}}.Scrubber()
	const text = "ababca abcabd%2F abcabd/abcab YWJjYQ abc"
	for size := 1; size <= len(text); size++ {
		var out strings.Builder
		stream := scrubber.Stream(&out)
		for piece := range slices.Chunk([]byte(text), size) {
			_, err := stream.Write(piece)
			require.NoError(t, err)
		}
		require.NoError(t, stream.Flush())
		require.Equal(t, "ab[secret A] [secret B] [secret B][secret A]b [secret A] abc", out.String())
	}
}

func TestWhatAStreamHoldsBackSaysNothingOfTheSecret(t *testing.T) {
	passed := func(text string) int {
		var out strings.Builder
		_, err := Set{{Info{Name: "A"}, "tok_9f3a71"}}.Scrubber().Stream(&out).Write([]byte(text))
		require.NoError(t, err)
		return out.Len()
	}
	const line, start = "an event\n", "a line that is longer than any spelling "
	require.Equal(t, passed(start+"tok_9e"), passed(start+"tok_9f"))
	require.Equal(t, len(line), passed(line+"tok_9e"))
	require.Equal(t, len(line), passed(line+"tok_9f"))
}

func TestAStreamThatIsCutLosesOnlyTheStartOfASecretThatItsWriterHad(t *testing.T) {
	given, lent := Secret{Info{Name: "A"}, "tok_9f3a71t"}, Secret{Info{Name: "B"}, "key_55e1"}
	for text, want := range map[string]string{
		"progress: 42": "progress: 42", "is tok_9f": "is ", "is dG9rXz": "is ", "tok_9f3a71t": "[secret A]",
		"key_55e1 to": "[secret B] ", "is key_55": "is key_55",
	} {
		var out strings.Builder
		stream := Set{given, lent}.Scrubber().Stream(&out)
		_, err := stream.Write([]byte(text))
		require.NoError(t, err)
		require.NoError(t, stream.Cut(Set{given}.Scrubber()))
		require.Equal(t, want, out.String())
	}
}
