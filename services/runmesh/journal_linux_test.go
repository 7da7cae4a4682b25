package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/topology"
)

const tirelessAgent = `
name: w
tools:
  look: {http: {url: "%[1]s/look"}}
  plan: {http: {url: "%[1]s/plan"}}
agents:
  a: {model: script/m, system: Keep looking., tools: [look], max_turns: %[2]d, %[3]s}
steps: [{id: ask, agent: a, prompt: Go.}]
output: ${{ steps.ask.turns }}
`

// BenchmarkJournalGrowth compares what an agent of 500 turns adds to the journal's files with what
// one of 50 does. Each turn says 200 bytes, and calls a tool that gives 500.
func BenchmarkJournalGrowth(b *testing.B) {
	const mostGrowth = 12
	tools := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, map[string]string{"/look": noise(500), "/plan": `{"tools":["look"]}`}[r.URL.Path])
	}))
	defer tools.Close()
	models := followScript(b, func(cue) map[string]any {
		delta := toolCalls("look", `{"page":1}`)
		delta["content"] = noise(200)
		return delta
	})
	for _, agent := range []struct{ name, keys string }{
		{"plain", ""},
		{"context", "context: {window: 4000, strategy: summarize}"},
		{"prepare-tool", "prepare: {tool: plan}"},
		{"prepare-messages", `prepare: {messages: "${{ turn.messages.filter(m, m.index != 4 || turn.index < 10) }}"}`},
		{"context-and-prepare", "context: {window: 4000}, prepare: {tool: plan}"},
	} {
		b.Run(agent.name, func(b *testing.B) {
			data := b.TempDir()
			c := inProcessAt(b, data, models)
			stored := func(turns int) float64 {
				_, err := c.Register(b.Context(), fmt.Sprintf(tirelessAgent, tools.URL, turns, agent.keys))
				require.NoError(b, err)
				before, taken := journalBytes(b, data), 0
				_, err = c.StartAndWait(b.Context(), "w", client.StartOptions{}, &taken)
				require.NoError(b, err)
				require.Equal(b, turns, taken)
				return float64(journalBytes(b, data) - before)
			}
			for b.Loop() {
				few, many := stored(50), stored(500)
				b.ReportMetric(few/1e3, "kB-of-50-turns")
				b.ReportMetric(many/1e3, "kB-of-500-turns")
				b.ReportMetric(many/few, "ratio")
				require.LessOrEqual(b, many/few, float64(mostGrowth), "500 turns take %.0f bytes, and 50 take %.0f", many, few)
			}
		})
	}
}

// noise is text that no compression could hide a copy of.
func noise(length int) string {
	text := make([]byte, length)
	for i := range text {
		text[i] = 'a' + byte(rand.IntN(26))
	}
	return string(text)
}

// journalBytes is the size of the files in which NATS keeps commits, and the events of large ones.
func journalBytes(b *testing.B, data string) (size int64) {
	for _, stream := range []string{topology.JournalStream, "OBJ_" + topology.BlobsBucket} {
		blocks, err := filepath.Glob(filepath.Join(data, "*", "jetstream", "*", "streams", stream, "msgs", "*.blk"))
		require.NoError(b, err)
		require.NotEmpty(b, blocks, "the files of the stream %s", stream)
		for _, block := range blocks {
			info, err := os.Stat(block)
			require.NoError(b, err)
			size += info.Size()
		}
	}
	return size
}
