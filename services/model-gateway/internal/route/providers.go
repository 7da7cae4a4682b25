package route

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/model-gateway/internal/anthropic"
	"github.com/runmesh/runmesh/services/model-gateway/internal/endpoint"
	"github.com/runmesh/runmesh/services/model-gateway/internal/gemini"
	"github.com/runmesh/runmesh/services/model-gateway/internal/openai"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
	"github.com/runmesh/runmesh/services/model-gateway/internal/responses"
	"github.com/runmesh/runmesh/services/model-gateway/internal/script"
)

// adapters has the wire format of each kind of provider that is reached over HTTP.
var adapters = map[string]func(*endpoint.Endpoint) provider.Provider{
	config.KindOpenAI:          openai.New,
	config.KindOpenAIResponses: responses.New,
	config.KindAnthropic:       anthropic.New,
	config.KindGemini:          gemini.New,
}

// source is a provider as it is set up.
type source struct {
	provider.Provider
	kind string
	// unusable says what is wrong with its variables. That fails its own calls and not the server,
	// because most servers use only some of their providers.
	unusable error
}

// remote describes a provider that is reached over HTTP.
type remote struct {
	config.Provider
	baseSetting string
	needsKey    bool
}

func newSources(server *config.Config, getenv func(string) string) (map[string]source, error) {
	sources, remotes := map[string]source{}, builtIn(getenv)
	var mistakes []error
	for _, name := range slices.Sorted(maps.Keys(server.Models.Providers)) {
		p := server.Models.Providers[name]
		if p.Kind != config.KindScript {
			remotes[name] = remote{p, "models.providers." + name + ".base_url", p.APIKeyEnv != ""}
			continue
		}
		delete(remotes, name)
		player, err := script.New(server.Path(p.File))
		sources[name], mistakes = source{Provider: player, kind: p.Kind}, append(mistakes, err)
	}
	for name, r := range remotes {
		at, err := r.endpoint(getenv, server.Models.BoundsOf(name))
		sources[name] = source{adapters[r.Kind](at), r.Kind, err}
	}
	return sources, errors.Join(mistakes...)
}

// builtIn describes the providers that need no config, by the variables that their makers' own
// clients read.
func builtIn(getenv func(string) string) map[string]remote {
	vendor := func(kind, base, baseVariable, keyVariable string) remote {
		// Another address may be a local server's, which takes no key.
		other := setting(getenv, baseVariable)
		return remote{config.Provider{Kind: kind, BaseURL: cmp.Or(other, base), APIKeyEnv: keyVariable}, baseVariable, other == ""}
	}
	geminiKey := "GEMINI_API_KEY"
	if setting(getenv, geminiKey) == "" && setting(getenv, "GOOGLE_API_KEY") != "" {
		geminiKey = "GOOGLE_API_KEY"
	}
	// OpenAI's chat completions refuse tools to its newest models, and most other servers have only those.
	openAIKind := config.KindOpenAIResponses
	if setting(getenv, "OPENAI_BASE_URL") != "" {
		openAIKind = config.KindOpenAI
	}
	ollama := config.Provider{Kind: config.KindOpenAI, Server: "ollama", BaseURL: ollamaBase(setting(getenv, "OLLAMA_HOST"))}
	return map[string]remote{
		config.ProviderOpenAI:    vendor(openAIKind, "https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY"),
		config.ProviderAnthropic: vendor(config.KindAnthropic, "https://api.anthropic.com", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"),
		config.ProviderGemini:    vendor(config.KindGemini, "https://generativelanguage.googleapis.com", "GOOGLE_GEMINI_BASE_URL", geminiKey),
		config.ProviderOllama:    {Provider: ollama, baseSetting: "OLLAMA_HOST"},
	}
}

// setting reads a variable without the quotes and line ends that files of variables leave on it.
func setting(getenv func(string) string, name string) string {
	return strings.Trim(getenv(name), " \t\r\n\"'")
}

// ollamaBase reads OLLAMA_HOST as Ollama's envconfig.Host does: [SCHEME://][HOST][:PORT][/PATH].
func ollamaBase(value string) string {
	if value == "ollama.com" {
		value = "https://" + value
	}
	scheme, rest, hasScheme := strings.Cut(value, "://")
	usualPort := map[string]string{"http": "80", "https": "443"}[scheme]
	if !hasScheme {
		scheme, rest, usualPort = "http", value, "11434"
	}
	address, path, _ := strings.Cut(rest, "/")
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host = strings.Trim(address, "[]")
	}
	// The same variable tells Ollama where to listen, so it often names every interface.
	switch ip, _ := netip.ParseAddr(host); {
	case host == "" || ip == netip.IPv4Unspecified():
		host = "127.0.0.1"
	case ip.IsUnspecified():
		host = "::1"
	}
	path = strings.TrimSuffix(strings.TrimRight("/"+path, "/"), "/v1")
	return scheme + "://" + net.JoinHostPort(host, cmp.Or(port, usualPort)) + path + "/v1"
}

// endpoint returns one even with an error, so that its adapter can still say what it could do.
func (r remote) endpoint(getenv func(string) string, bounds config.Bounds) (*endpoint.Endpoint, error) {
	at := &endpoint.Endpoint{Base: &url.URL{}, BaseSetting: r.baseSetting, KeyVariable: r.APIKeyEnv, Server: r.Server, Headers: r.Headers, Bounds: bounds}
	base, err := config.ParseBaseURL(r.BaseURL)
	if err != nil {
		return at, fmt.Errorf("%s %w", r.baseSetting, err)
	}
	if at.Base = base; r.Body != nil {
		at.Body = r.Body.JSON()
	}
	if r.APIKeyEnv != "" {
		at.Key = setting(getenv, r.APIKeyEnv)
	}
	switch {
	case at.Key == "" && r.needsKey:
		return at, fmt.Errorf("the provider has no key; set %s in the server's environment, and restart the server", r.APIKeyEnv)
	case strings.ContainsFunc(at.Key, func(c rune) bool { return c < ' ' || c > '~' }):
		return at, fmt.Errorf("%s holds a line break or another character that no key has; set it to the key alone", r.APIKeyEnv)
	}
	return at, nil
}
