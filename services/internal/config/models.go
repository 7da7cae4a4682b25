package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/runmesh/runmesh/services/internal/units"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// Models configures the model-gateway.
type Models struct {
	// Providers are the providers by name, beside the built-in ones. One that has a built-in
	// provider's name replaces it.
	Providers map[string]Provider `yaml:"providers"`
	// Aliases give a name to a list of PROVIDER/MODEL, which are tried in order.
	Aliases map[string][]string `yaml:"aliases"`
	// Bounds apply to every provider that does not set its own.
	Bounds
}

// Provider is one source of models.
type Provider struct {
	// Kind is the wire format: openai, anthropic or script.
	Kind string `yaml:"kind"`
	// BaseURL is where the provider's API starts.
	BaseURL string `yaml:"base_url"`
	// APIKeyEnv names the variable that holds the key. Without it no key is sent.
	APIKeyEnv string `yaml:"api_key_env"`
	// File holds the turns of a script provider.
	File string `yaml:"file"`
	Bounds
}

// Bounds say when a call to a provider is given up. A zero field is one that is not set.
type Bounds struct {
	// HeaderTimeout is how long a provider may take to start its response. The default, 5m, lets
	// a local server load a model.
	HeaderTimeout units.Duration `yaml:"header_timeout"`
	// SilenceTimeout is how long it may then send nothing. The default, 5m, lets a model think.
	SilenceTimeout units.Duration `yaml:"silence_timeout"`
	// ResponseLimit bounds one response as it is on the wire, where a streamed token takes a few
	// hundred bytes. The default is 128MiB.
	ResponseLimit units.Size `yaml:"response_limit"`
}

// The kinds of provider.
const (
	KindOpenAI    = "openai"
	KindAnthropic = "anthropic"
	KindScript    = "script"
)

// The providers that need no config.
const (
	ProviderOpenAI    = "openai"
	ProviderAnthropic = "anthropic"
	ProviderOllama    = "ollama"
)

// kindKeys lists the keys that each kind takes beside "kind". The first is required.
var kindKeys = map[string][]string{KindOpenAI: httpKeys, KindAnthropic: httpKeys, KindScript: {"file"}}

var (
	httpKeys = []string{"base_url", "api_key_env", "header_timeout", "silence_timeout", "response_limit"}

	modelNamePattern = regexp.MustCompile(`^[A-Za-z0-9][\w.-]*$`)
	variablePattern  = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	// Some keys would pass for a variable's name, were it not for their long run of random characters.
	randomPattern = regexp.MustCompile(`[A-Za-z0-9]{24}`)
)

// BoundsOf returns a provider's bounds with every field set.
func (m *Models) BoundsOf(provider string) Bounds {
	own := m.Providers[provider].Bounds
	return Bounds{
		HeaderTimeout:  cmp.Or(own.HeaderTimeout, m.HeaderTimeout, units.Duration(5*time.Minute)),
		SilenceTimeout: cmp.Or(own.SilenceTimeout, m.SilenceTimeout, units.Duration(5*time.Minute)),
		ResponseLimit:  cmp.Or(own.ResponseLimit, m.ResponseLimit, 128*units.MiB),
	}
}

// Split takes PROVIDER/MODEL apart, and refuses one whose provider is not known. The model may
// hold further slashes.
func (m *Models) Split(reference string) (provider, model string, err error) {
	known := slices.AppendSeq([]string{ProviderOpenAI, ProviderAnthropic, ProviderOllama}, maps.Keys(m.Providers))
	slices.Sort(known)
	provider, model, _ = strings.Cut(reference, "/")
	switch {
	case provider == "" || model == "":
		return "", "", fmt.Errorf("%.80q is not of the form PROVIDER/MODEL", reference)
	case !slices.Contains(known, provider):
		return "", "", fmt.Errorf("the provider %.80q is not in models.providers; %s", provider, yamldoc.Hint(provider, slices.Compact(known)))
	}
	return provider, model, nil
}

// CheckYAML checks the names of providers and aliases, and what each alias stands for.
func (m *Models) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	checkTimeouts(node, problems)
	providers, aliases := entries(node, "providers"), entries(node, "aliases")
	for _, named := range slices.Concat(providers, aliases) {
		if !modelNamePattern.MatchString(named.Key.Text) {
			problems.Add(named.Key, `%s cannot be a name; use letters, digits, ".", "_" and "-"`, named.Key)
		}
	}
	for _, alias := range aliases {
		if len(alias.Value.Items) == 0 && (alias.Value.Kind == yamldoc.List || alias.Value.Kind == yamldoc.Null) {
			problems.Add(alias.Key, "the alias %s has no models; list them like [PROVIDER/MODEL, …]", alias.Key)
		}
		for _, item := range alias.Value.Items {
			if _, _, err := m.Split(item.Text); err != nil && item.Kind != yamldoc.List && item.Kind != yamldoc.Map {
				problems.Add(item, "%v", err)
			}
		}
	}
}

// CheckYAML checks that a provider has the keys of its kind. It quotes no value that may be a key.
func (p *Provider) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	keys, known := kindKeys[p.Kind]
	switch hint := yamldoc.Hint(p.Kind, slices.Sorted(maps.Keys(kindKeys))); {
	case p.Kind == "":
		problems.Add(node, `a provider needs a "kind"; %s`, hint)
		return
	case !known:
		problems.Add(node.At("kind"), "unknown kind %s; %s", node.At("kind"), hint)
		return
	case node.At(keys[0]).Kind == yamldoc.Null || node.At(keys[0]).Text == "":
		problems.Add(node.At(keys[0]), "a provider of kind %s needs a %q", p.Kind, keys[0])
	}
	for _, key := range slices.Concat(slices.Collect(maps.Values(kindKeys))...) {
		if at := node.Field(key).Key; at != nil && !slices.Contains(keys, key) {
			problems.Add(at, "a provider of kind %s has no %q; it takes %s", p.Kind, key, strings.Join(keys, ", "))
		}
	}
	if _, err := ParseBaseURL(p.BaseURL); err != nil && p.BaseURL != "" {
		problems.Add(node.At("base_url"), "base_url %v", err)
	}
	if p.APIKeyEnv != "" && (!variablePattern.MatchString(p.APIKeyEnv) || randomPattern.MatchString(p.APIKeyEnv)) {
		problems.Add(node.At("api_key_env"), `api_key_env takes a variable's name, like OPENAI_API_KEY, with no "$"; the key itself goes in that variable`)
	}
	checkTimeouts(node, problems)
}

// ParseBaseURL reads the address at which a provider's API starts. Its error continues a sentence
// that begins with the setting's name, and does not repeat the address, which may hold a secret.
func ParseBaseURL(text string) (*url.URL, error) {
	base, err := url.Parse(text)
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Hostname() == "" {
		return nil, errors.New("is not an http or https URL; write it like http://127.0.0.1:8080/v1")
	}
	if _, err := strconv.ParseUint(cmp.Or(base.Port(), "0"), 10, 16); err != nil {
		return nil, errors.New("has a port over 65535")
	}
	if base.User != nil {
		return nil, errors.New("holds a user or a password; a key goes in the provider's key variable")
	}
	for _, route := range []string{"/chat/completions", "/v1/messages"} {
		if strings.HasSuffix(strings.TrimRight(base.Path, "/"), route) {
			return nil, fmt.Errorf("ends in %s, which runmesh adds; leave that out", route)
		}
	}
	return base, nil
}

// checkTimeouts refuses a zero, which would be taken for a key that is not set.
func checkTimeouts(node *yamldoc.Node, problems *yamldoc.Problems) {
	for _, key := range []string{"header_timeout", "silence_timeout"} {
		var timeout units.Duration
		if at := node.Field(key).Value; at != nil && timeout.UnmarshalText([]byte(at.Text)) == nil && timeout == 0 {
			problems.Add(at, "%s must be more than 0", key)
		}
	}
}

// entries returns the entries of the map at a key.
func entries(node *yamldoc.Node, key string) []yamldoc.Field {
	if value := node.Field(key).Value; value != nil {
		return value.Fields
	}
	return nil
}
