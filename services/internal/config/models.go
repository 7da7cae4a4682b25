package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/pattern"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// Models configures the model-gateway.
type Models struct {
	// Providers are the providers by name, beside the built-in ones. One that has a built-in
	// provider's name replaces it.
	Providers map[string]Provider `yaml:"providers"`
	// Aliases give a name to a list of PROVIDER/MODEL, which are tried in order.
	Aliases map[string][]string `yaml:"aliases"`
	// Prices are by PROVIDER/MODEL, in which * stands for any text.
	Prices map[string]Price `yaml:"prices"`
	// Capabilities correct what adapters assume of models. They are keyed like Prices.
	Capabilities map[string]map[string]bool `yaml:"capabilities"`
	Breaker      Breaker                    `yaml:"breaker"`
	// Bounds apply to every provider that does not set its own.
	Bounds
}

// Breaker says when aliases stop trying a failing model first.
type Breaker struct {
	// Failures is how many passing failures in a row open the breaker.
	Failures int `yaml:"failures" min:"1"`
	// Cooldown is how long it then stays open before one call tries the model again.
	Cooldown units.Duration `yaml:"cooldown"`
}

// CheckYAML refuses a breaker that would never stay open.
func (*Breaker) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	checkTimeouts(node, problems)
}

func defaultModels() Models {
	return Models{Breaker: Breaker{Failures: 5, Cooldown: units.Duration(30 * time.Second)}}
}

// The providers that need no config.
const (
	ProviderOpenAI    = "openai"
	ProviderAnthropic = "anthropic"
	ProviderGemini    = "gemini"
	ProviderOllama    = "ollama"
)

var modelNamePattern = regexp.MustCompile(`^[A-Za-z0-9][\w.-]*$`)

// Split takes PROVIDER/MODEL apart, and refuses one whose provider is not known. The model may
// hold further slashes.
func (m *Models) Split(reference string) (provider, model string, err error) {
	known := slices.AppendSeq([]string{ProviderOpenAI, ProviderAnthropic, ProviderGemini, ProviderOllama}, maps.Keys(m.Providers))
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

// matching returns the values whose keys match a PROVIDER/MODEL. The most exact comes last.
func matching[V any](table map[string]V, reference string) []V {
	var keys []string
	for key := range table {
		if pattern.Match(key, reference) {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, pattern.ByExactness)
	values := make([]V, len(keys))
	for i, key := range keys {
		values[i] = table[key]
	}
	return values
}

// CheckYAML checks the names of providers and aliases, and every reference to a model.
func (m *Models) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	checkTimeouts(node, problems)
	aliases := node.Entries("aliases")
	for _, named := range slices.Concat(node.Entries("providers"), aliases) {
		if !modelNamePattern.MatchString(named.Key.Text) {
			problems.Add(named.Key, `%s cannot be a name; use letters, digits, ".", "_" and "-"`, named.Key)
		}
	}
	var references []*yamldoc.Node
	for _, alias := range aliases {
		if len(alias.Value.Items) == 0 && (alias.Value.Kind == yamldoc.List || alias.Value.Kind == yamldoc.Null) {
			problems.Add(alias.Key, "the alias %s has no models; list them like [PROVIDER/MODEL, …]", alias.Key)
		}
		references = append(references, alias.Value.Items...)
	}
	for _, entry := range slices.Concat(node.Entries("prices"), node.Entries("capabilities")) {
		if !strings.HasPrefix(entry.Key.Text, "*") {
			references = append(references, entry.Key)
		}
	}
	for _, reference := range references {
		if _, _, err := m.Split(reference.Text); err != nil && reference.Kind != yamldoc.List && reference.Kind != yamldoc.Map {
			problems.Add(reference, "%v", err)
		}
	}
	checkCapabilities(node.Entries("capabilities"), problems)
}
