package route

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/internal/config"
	pt "github.com/runmesh/runmesh/services/model-gateway/internal/providertest"
)

func TestWatchersHearOnlyTheFirstModelThatSpeaks(t *testing.T) {
	const whole = `{"choices":[{"delta":{"reasoning":"b","content":"b","tool_calls":[{"function":{"name":"post","arguments":"{}"}}]}}]}`
	for delta, want := range map[string]*pt.Watcher{
		`{"role":"assistant"}`: {Thoughts: []string{"b"}, Texts: []string{"b"}, Inputs: map[int]string{0: "{}"}},
		`{"content":"a"}`:      {Texts: []string{"a"}},
		`{"reasoning":"a"}`:    {Thoughts: []string{"a"}},
		`{"tool_calls":[{"function":{"name":"post","arguments":"{"}}]}`: {Inputs: map[int]string{0: "{"}},
	} {
		server := pt.Serve(t, pt.Stream(pt.Events(`{"choices":[{"delta":`+delta+`}]}`)...), pt.Stream(pt.Events(whole, "[DONE]")...))
		router, err := New(&config.Config{Models: config.Models{
			Providers: map[string]config.Provider{"p": {Kind: config.KindOpenAI, BaseURL: server.URL}},
			Aliases:   map[string][]string{"m": {"p/a", "p/b"}},
		}}, func(string) string { return "" }, slog.New(slog.DiscardHandler))
		require.NoError(t, err)

		watcher := &pt.Watcher{}
		got, err := router.Generate(t.Context(), pt.Ask(), watcher)
		require.NoError(t, err)
		assert.Equal(t, "p/b", got.GetMessage().GetModel())
		assert.Len(t, got.GetMessage().GetParts(), 3)
		assert.Equal(t, want, watcher, delta)
	}
}
