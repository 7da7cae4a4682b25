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

	"golang.org/x/net/http/httpguts"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// Provider is one source of models.
type Provider struct {
	// Kind is the wire format.
	Kind string `yaml:"kind"`
	// BaseURL is where the provider's API starts.
	BaseURL string `yaml:"base_url"`
	// APIKeyEnv names the variable that holds the key. Without it no key is sent.
	APIKeyEnv string `yaml:"api_key_env"`
	// Server says whose variant of an OpenAI format is spoken. Without it the address decides.
	Server string `yaml:"server" oneof:"openai azure ollama vllm llamacpp openrouter deepseek"`
	// Headers go with every request.
	Headers map[string]string `yaml:"headers"`
	// Body is a map of fields for every request. A field that the adapter sets itself stays its own.
	Body *yamldoc.Node `yaml:"body"`
	// File holds the turns of a script provider.
	File string `yaml:"file"`
	Bounds
	Rates
}

// Bounds say how far a call to a provider may go. A zero field is one that is not set.
type Bounds struct {
	// HeaderTimeout is how long a provider may take to start its response. The default, 5m, lets
	// a local server load a model.
	HeaderTimeout units.Duration `yaml:"header_timeout"`
	// SilenceTimeout is how long it may then send nothing. The default, 5m, lets a model think.
	SilenceTimeout units.Duration `yaml:"silence_timeout"`
	// CallTimeout is how long it may take in all. The default is 1h.
	CallTimeout units.Duration `yaml:"call_timeout"`
	// ResponseLimit bounds one response as it is on the wire, where a streamed token takes a few
	// hundred bytes. The default is 128MiB.
	ResponseLimit units.Size `yaml:"response_limit"`
	// DefaultOutputTokens is the output limit of a call that names none and needs one, for its
	// budget or its API. The default is 8192.
	DefaultOutputTokens int32 `yaml:"default_output_tokens" min:"1"`
}

// Rates bound what all gateways together ask of a provider. A zero field is no bound.
type Rates struct {
	RequestsPerMinute int64 `yaml:"requests_per_minute" min:"1"`
	// TokensPerMinute counts input and output.
	TokensPerMinute int64 `yaml:"tokens_per_minute" min:"1"`
	// Concurrency is how many calls may be in flight.
	Concurrency int64 `yaml:"concurrency" min:"1"`
}

// The kinds of provider.
const (
	KindOpenAI          = "openai"
	KindOpenAIResponses = "openai-responses"
	KindAnthropic       = "anthropic"
	KindGemini          = "gemini"
	KindScript          = "script"
)

var (
	httpKeys   = slices.Concat([]string{"base_url", "api_key_env", "headers", "body"}, yamldoc.Keys(&Bounds{}), yamldoc.Keys(&Rates{}))
	openAIKeys = append(slices.Clip(httpKeys), "server")
	// kindKeys lists the keys that each kind takes beside "kind". The first is required.
	kindKeys = map[string][]string{
		KindOpenAI: openAIKeys, KindOpenAIResponses: openAIKeys, KindAnthropic: httpKeys, KindGemini: httpKeys,
		KindScript: append([]string{"file"}, yamldoc.Keys(&Rates{})...),
	}

	candidatesPattern = regexp.MustCompile(`"candidate(C|_c)ount":`)
	variablePattern   = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	// Some keys would pass for a variable's name, were it not for their long run of random characters.
	randomPattern = regexp.MustCompile(`[A-Za-z0-9]{24}`)
)

// BoundsOf returns a provider's bounds with every field set.
func (m *Models) BoundsOf(provider string) Bounds {
	own := m.Providers[provider].Bounds
	return Bounds{
		HeaderTimeout:       cmp.Or(own.HeaderTimeout, m.HeaderTimeout, units.Duration(5*time.Minute)),
		SilenceTimeout:      cmp.Or(own.SilenceTimeout, m.SilenceTimeout, units.Duration(5*time.Minute)),
		CallTimeout:         cmp.Or(own.CallTimeout, m.CallTimeout, units.Duration(time.Hour)),
		ResponseLimit:       cmp.Or(own.ResponseLimit, m.ResponseLimit, 128*units.MiB),
		DefaultOutputTokens: cmp.Or(own.DefaultOutputTokens, m.DefaultOutputTokens, 8192),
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
	for _, key := range yamldoc.Keys(p) {
		if at := node.Field(key).Key; at != nil && key != "kind" && !slices.Contains(keys, key) {
			problems.Add(at, "a provider of kind %s has no %q", p.Kind, key)
		}
	}
	if _, err := ParseBaseURL(p.BaseURL); err != nil && p.BaseURL != "" {
		problems.Add(node.At("base_url"), "base_url %v", err)
	}
	if p.APIKeyEnv != "" && (!variablePattern.MatchString(p.APIKeyEnv) || randomPattern.MatchString(p.APIKeyEnv)) {
		problems.Add(node.At("api_key_env"), `api_key_env takes a variable's name, like OPENAI_API_KEY, with no "$"; the key itself goes in that variable`)
	}
	checkTimeouts(node, problems)
	p.checkExtras(node, problems)
}

func (p *Provider) checkExtras(node *yamldoc.Node, problems *yamldoc.Problems) {
	if p.Body != nil && p.Body.Kind != yamldoc.Map {
		problems.Add(p.Body, "body must be a map of the fields to add to each request")
	}
	if p.Body != nil && candidatesPattern.MatchString(p.Body.JSON()) {
		problems.Add(p.Body, "only one candidate is read, and more would pass a call's output limit; leave candidateCount out")
	}
	for _, header := range node.Entries("headers") {
		if !httpguts.ValidHeaderFieldName(header.Key.Text) || !httpguts.ValidHeaderFieldValue(header.Value.Text) {
			problems.Add(header.Key, "%s has a name or a value that no HTTP header can have", header.Key)
		}
	}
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
	for _, route := range []string{"/chat/completions", "/responses", "/v1/messages"} {
		if strings.HasSuffix(strings.TrimRight(base.Path, "/"), route) {
			return nil, fmt.Errorf("ends in %s, which runmesh adds; leave that out", route)
		}
	}
	return base, nil
}

// checkTimeouts refuses a zero, which would be taken for a key that is not set.
func checkTimeouts(node *yamldoc.Node, problems *yamldoc.Problems) {
	for _, key := range []string{"header_timeout", "silence_timeout", "call_timeout", "cooldown"} {
		var timeout units.Duration
		if at := node.Field(key).Value; at != nil && timeout.UnmarshalText([]byte(at.Text)) == nil && timeout == 0 {
			problems.Add(at, "%s must be more than 0", key)
		}
	}
}
