package route

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOllamaHostTakesOllamasForms(t *testing.T) {
	for value, want := range map[string]string{
		"":                          "http://127.0.0.1:11434/v1",
		":8000":                     "http://127.0.0.1:8000/v1",
		"0.0.0.0":                   "http://127.0.0.1:11434/v1",
		"[::]:8000":                 "http://[::1]:8000/v1",
		"::1":                       "http://[::1]:11434/v1",
		"[::1]":                     "http://[::1]:11434/v1",
		"gpu.test":                  "http://gpu.test:11434/v1",
		"gpu.test:8000/":            "http://gpu.test:8000/v1",
		"http://gpu.test":           "http://gpu.test:80/v1",
		"https://gpu.test/ollama/":  "https://gpu.test:443/ollama/v1",
		"https://gpu.test:8443/v1/": "https://gpu.test:8443/v1",
		"ollama.com":                "https://ollama.com:443/v1",
	} {
		assert.Equal(t, want, ollamaBase(value), value)
	}
}

func TestAVendorsOwnAddressNeedsAKey(t *testing.T) {
	remotes := builtIn(func(string) string { return "" })
	for name, variable := range map[string]string{"openai": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY", "gemini": "GEMINI_API_KEY"} {
		assert.Equal(t, variable, remotes[name].APIKeyEnv)
		assert.True(t, remotes[name].needsKey, name)
	}
}
