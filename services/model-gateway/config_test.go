package modelgateway

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/config"
)

// load reads the text of a config file, in a folder of its own.
func load(t *testing.T, text string) (*config.Config, error) {
	path := filepath.Join(t.TempDir(), config.DefaultFile)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return config.Load(path)
}

func TestEveryMistakeInTheConfigHasItsPlace(t *testing.T) {
	_, err := load(t, `models:
  header_timeout: 0s
  providers:
    a: {kind: opnai}
    b: {base_url: "http://b.test"}
    c: {kind: openai, file: c.yaml}
    d: {kind: openai, base_url: "d.test:8080", api_key_env: sk-SECRET}
    e: {kind: openai, base_url: "http://me:SECRET@e.test", api_key_env: gsk_SECRET0123456789abcdefghijkl}
    f: {kind: openai, base_url: "http://f.test/v1/chat/completions", silence_timeout: 0ms}
    g: {kind: script, api_key_env: KEY}
    h/i: {kind: anthropic, base_url: "http://h.test:99999"}
  aliases:
    fast: [olama/m, m, a/m, openai/org/m]
    none: []
    one: a/m
  prices: {a/m: {input: 1}, b/m: {input: -1, output: 1}, olama/m: {input: 1, output: 1}}
  capabilities: {"*": {image: false}}
budgets: {daily: {}, timezone: Berlin}
`)
	require.Error(t, err)
	var lines []string
	for line := range strings.Lines(err.Error()) {
		_, problem, _ := strings.Cut(line, config.DefaultFile+":")
		lines = append(lines, problem)
	}
	assert.Equal(t, `2:19: header_timeout must be more than 0
4:15: unknown kind "opnai"; did you mean "openai"?
5:8: a provider needs a "kind"; expected one of anthropic, gemini, openai, openai-responses, script
6:8: a provider of kind openai needs a "base_url"
6:23: a provider of kind openai has no "file"
7:33: base_url is not an http or https URL; write it like http://127.0.0.1:8080/v1
7:61: api_key_env takes a variable's name, like OPENAI_API_KEY, with no "$"; the key itself goes in that variable
8:33: base_url holds a user or a password; a key goes in the provider's key variable
8:73: api_key_env takes a variable's name, like OPENAI_API_KEY, with no "$"; the key itself goes in that variable
9:33: base_url ends in /chat/completions, which runmesh adds; leave that out
9:87: silence_timeout must be more than 0
10:8: a provider of kind script needs a "file"
10:23: a provider of kind script has no "api_key_env"
11:5: "h/i" cannot be a name; use letters, digits, ".", "_" and "-"
11:38: base_url has a port over 65535
13:12: the provider "olama" is not in models.providers; did you mean "ollama"?
13:21: "m" is not of the form PROVIDER/MODEL
14:5: the alias "none" has no models; list them like [PROVIDER/MODEL, …]
15:10: expected a list, found "a/m"
16:17: a price needs both input and output, in US dollars for a million tokens
16:42: input must be at least 0, not "-1"
16:58: the provider "olama" is not in models.providers; did you mean "ollama"?
17:24: unknown capability "image"; did you mean "images"?
18:18: a budget needs usd, tokens or both
18:32: unknown time zone "Berlin"; write it like Europe/Berlin`, strings.Join(lines, ""))
}

func TestAProvidersOwnBoundsComeFirst(t *testing.T) {
	loaded, err := load(t, `models:
  header_timeout: 10s
  silence_timeout: 20s
  providers:
    slow: {kind: openai, base_url: "http://slow.test", header_timeout: 1h}
`)
	require.NoError(t, err)
	want := config.Bounds{HeaderTimeout: units.Duration(time.Hour), SilenceTimeout: units.Duration(20 * time.Second), ResponseLimit: 128 * units.MiB}
	want.CallTimeout, want.DefaultOutputTokens = units.Duration(time.Hour), 8192
	assert.Equal(t, want, loaded.Models.BoundsOf("slow"))
	want.HeaderTimeout = units.Duration(10 * time.Second)
	assert.Equal(t, want, loaded.Models.BoundsOf("ollama"))
}
