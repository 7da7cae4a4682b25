package route

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"

	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/model-gateway/internal/anthropic"
	"github.com/runmesh/runmesh/services/model-gateway/internal/endpoint"
	"github.com/runmesh/runmesh/services/model-gateway/internal/openai"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
	"github.com/runmesh/runmesh/services/model-gateway/internal/script"
)

// adapters has the wire format of each kind of provider that is reached over HTTP.
var adapters = map[string]func(*endpoint.Endpoint) provider.Provider{
	config.KindOpenAI:    openai.New,
	config.KindAnthropic: anthropic.New,
}

// remote describes a provider that is reached over HTTP.
type remote struct {
	kind              string
	base, baseSetting string
	keyVariable       string
	needsKey          bool
}

func newProviders(server *config.Config, getenv func(string) string) (map[string]provider.Provider, error) {
	providers, remotes := map[string]provider.Provider{}, builtIn(getenv)
	var mistakes []error
	for _, name := range slices.Sorted(maps.Keys(server.Models.Providers)) {
		p := server.Models.Providers[name]
		if p.Kind != config.KindScript {
			remotes[name] = remote{p.Kind, p.BaseURL, "models.providers." + name + ".base_url", p.APIKeyEnv, p.APIKeyEnv != ""}
			continue
		}
		delete(remotes, name)
		player, err := script.New(server.Path(p.File))
		providers[name], mistakes = player, append(mistakes, err)
	}
	for name, r := range remotes {
		providers[name] = r.open(getenv, server.Models.BoundsOf(name))
	}
	return providers, errors.Join(mistakes...)
}

// builtIn describes the providers that need no config, by the variables that their makers' own
// clients read.
func builtIn(getenv func(string) string) map[string]remote {
	vendor := func(kind, base, baseVariable, keyVariable string) remote {
		// Another address may be a local server's, which takes no key.
		other := setting(getenv, baseVariable)
		return remote{kind, cmp.Or(other, base), baseVariable, keyVariable, other == ""}
	}
	return map[string]remote{
		config.ProviderOpenAI:    vendor(config.KindOpenAI, "https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY"),
		config.ProviderAnthropic: vendor(config.KindAnthropic, "https://api.anthropic.com", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"),
		config.ProviderOllama:    {kind: config.KindOpenAI, base: ollamaBase(setting(getenv, "OLLAMA_HOST")), baseSetting: "OLLAMA_HOST"},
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

func (r remote) open(getenv func(string) string, bounds config.Bounds) provider.Provider {
	base, err := config.ParseBaseURL(r.base)
	if err != nil {
		return unusable{fmt.Errorf("%s %w", r.baseSetting, err)}
	}
	at := &endpoint.Endpoint{Base: base, BaseSetting: r.baseSetting, KeyVariable: r.keyVariable, Bounds: bounds}
	if r.keyVariable != "" {
		at.Key = setting(getenv, r.keyVariable)
	}
	switch {
	case at.Key == "" && r.needsKey:
		return unusable{fmt.Errorf("the provider has no key; set %s in the server's environment, and restart the server", r.keyVariable)}
	case strings.ContainsFunc(at.Key, func(c rune) bool { return c < ' ' || c > '~' }):
		return unusable{fmt.Errorf("%s holds a line break or another character that no key has; set it to the key alone", r.keyVariable)}
	}
	return adapters[r.kind](at)
}

// unusable is a provider whose variables are wrong. That fails its own calls and not the server,
// because most servers use only some of their providers.
type unusable struct {
	why error
}

func (u unusable) Generate(context.Context, provider.Request, provider.Live) (*gatewayv1.Completion, error) {
	return nil, u.why
}

func (unusable) Capabilities(string) provider.Capabilities { return nil }
